"""What the API takes and gives."""

from typing import Annotated, Any, Literal

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import QuerySet
from ninja import Header, Schema
from pydantic import AfterValidator, Base64Bytes, ConfigDict, Field

from core.text import clean, one_line
from tickets.files import File


def _address(text: str) -> str:
    try:
        validate_email(text)
    except ValidationError:
        raise ValueError("it is not a mail address") from None
    return text.lower()


def _not_blank(text: str) -> str:
    if not clean(text).strip():
        raise ValueError("it is blank")
    return clean(text)


Line = Annotated[str, Field(max_length=255), AfterValidator(one_line)]
Text = Annotated[str, Field(min_length=1, max_length=100_000), AfterValidator(_not_blank)]
Address = Annotated[
    str, Field(max_length=254, examples=["pat@buyer.example"]), AfterValidator(_address)
]
IDEMPOTENCY_KEY: Any = Header(None, alias="Idempotency-Key", max_length=255)  # type: ignore[type-arg]


class Strict(Schema):
    model_config = ConfigDict(extra="forbid")


class AttachmentIn(Strict):
    name: Line
    content: Base64Bytes


class Written(Strict):
    text: Text
    verified: bool = Field(False, description="You vouch that the customer wrote this.")
    attachments: list[AttachmentIn] = Field([], max_length=20)

    @property
    def files(self) -> tuple[File, ...]:
        return tuple(File(one.name, one.content) for one in self.attachments)


class TicketIn(Written):
    subject: Line = ""
    email: Address | None = None
    customer_id: Line | None = Field(None, description="In the ledger. Else found by `email`.")
    external_id: Line | None = Field(None, description="The ticket's id in your helpdesk.")


class MessageIn(Written):
    author: Literal["customer", "staff", "note"] = "customer"
    resolve: bool = Field(False, description="With a staff reply.")


class DecisionIn(Strict):
    decision: Literal["approve", "reject", "send_back"]
    note: Annotated[str, Field(max_length=2000), AfterValidator(clean)] = ""


class MessageOut(Schema):
    direction: str
    text: str
    quoted_text: str | None = None
    sender: str | None = Field(None, alias="from")
    verified: bool | None = None
    to: str | None = None
    delivery: str | None = None


class ProposalOut(Schema):
    id: int
    ticket_id: int
    status: str
    headline: str
    drafted_by: str
    verdict: str
    rule: str
    evidence: list[str]
    draft: str
    outcome: str


class RefundOut(Schema):
    id: str
    payment_id: str
    amount: str
    currency: str
    status: str


class TicketSummary(Schema):
    id: int
    status: str
    subject: str
    customer: str | None
    external_id: str | None


class TicketOut(TicketSummary):
    messages: list[MessageOut]
    proposals: list[ProposalOut]
    refunds: list[RefundOut]
    usage: dict[str, int | float]


class Paging(Schema):
    after: int = Field(0, ge=0, description="The `next` of the page before.")
    limit: int = Field(50, ge=1, le=200)

    def page(self, rows: QuerySet[Any], show: Any) -> dict[str, Any]:
        found = list(rows.filter(pk__gt=self.after).order_by("pk")[: self.limit + 1])
        more = len(found) > self.limit
        items = [show(row) for row in found[: self.limit]]
        return {"items": items, "next": found[-2].pk if more else None}


class Tickets(Schema):
    items: list[TicketSummary]
    next: int | None


class Proposals(Schema):
    items: list[ProposalOut]
    next: int | None


class Problem(Schema):
    detail: str | list[dict[str, Any]]


PROBLEMS = frozenset({400, 401, 403, 404, 409, 422, 429})
