from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status

from core.errors import Refused
from desk.api.access import Key, caller, once, visible_tickets
from desk.api.schemas import (
    IDEMPOTENCY_KEY,
    PROBLEMS,
    Line,
    MessageIn,
    Paging,
    Problem,
    TicketIn,
    TicketOut,
    Tickets,
)
from desk.describing import ticket_json, ticket_summary
from desk.models import Scope
from tickets import pushed, staff
from tickets.models import Ticket
from tickets.services.transitions import lock_surviving_ticket

router = Router(tags=["Tickets"], by_alias=True, exclude_unset=True)
ONE = {200: TicketOut, PROBLEMS: Problem}
MADE = {201: TicketOut, PROBLEMS: Problem}


class TicketFilter(Paging):
    status: Ticket.Status | None = None
    external_id: Line | None = None


@router.get("/tickets", auth=Key(Scope.READ), response={200: Tickets, PROBLEMS: Problem})
def list_tickets(request: HttpRequest, wanted: Query[TicketFilter]) -> Any:
    filters = wanted.model_dump(include={"status", "external_id"}, exclude_none=True)
    return wanted.page(visible_tickets(request).filter(**filters), ticket_summary)


@router.get("/tickets/{int:ticket_id}", auth=Key(Scope.READ), response=ONE)
def read_ticket(request: HttpRequest, ticket_id: int) -> Any:
    return ticket_json(get_object_or_404(visible_tickets(request), pk=ticket_id))


@router.post("/tickets", auth=Key(Scope.WRITE), response=MADE)
def create_ticket(request: HttpRequest, body: TicketIn, key: str | None = IDEMPOTENCY_KEY) -> Any:
    def create() -> int:
        return pushed.open_ticket(
            helpdesk=caller(request).integration,
            external_id=body.external_id or "",
            customer_id=body.customer_id or "",
            address=body.email or "",
            subject=body.subject,
            text=body.text,
            verified=body.verified,
            files=body.files,
        ).pk

    return Status(201, _shown(request, once(request, key, create)))


@router.post("/tickets/{int:ticket_id}/messages", auth=Key(Scope.WRITE), response=MADE)
def add_message(
    request: HttpRequest, ticket_id: int, body: MessageIn, key: str | None = IDEMPOTENCY_KEY
) -> Any:
    """A staff reply silences the agent until the ticket is handed back."""
    ticket, by = get_object_or_404(visible_tickets(request), pk=ticket_id), caller(request).owner

    def add() -> int:
        if body.author == "customer":
            return pushed.add_message(
                ticket_id=ticket.pk, text=body.text, verified=body.verified, files=body.files
            ).pk
        survivor = lock_surviving_ticket(ticket.pk)
        said: dict[str, Any] = {"ticket_id": ticket.pk, "text": body.text, "by": by}
        if body.author == "staff" and ticket.medium != Ticket.Medium.HELPDESK:
            revision = survivor.revision
            # A caller cannot be asked to confirm a withdrawal, so a waiting proposal stays.
            staff.reply(
                revision=revision,
                resolve=body.resolve,
                files=body.files,
                keeps_proposal=True,
                **said,
            )
        elif body.files:
            raise Refused("Only a customer's message or a reply by mail can have attachments.")
        elif body.author == "staff":
            staff.note_reply_sent_elsewhere(resolve=body.resolve, **said)
        else:
            staff.write_note(**said)
        return survivor.pk

    return Status(201, _shown(request, once(request, key, add)))


@router.post("/tickets/{int:ticket_id}/hand-back", auth=Key(Scope.WRITE), response=ONE)
def hand_back(request: HttpRequest, ticket_id: int, key: str | None = IDEMPOTENCY_KEY) -> Any:
    ticket = get_object_or_404(visible_tickets(request), pk=ticket_id)

    def hand_back_ticket() -> int:
        return staff.hand_back(ticket_id=ticket.pk, by=caller(request).owner).pk

    return _shown(request, once(request, key, hand_back_ticket))


def _shown(request: HttpRequest, ticket_id: int) -> dict[str, Any]:
    """A key that may only write learns nothing of what is on the ticket."""
    ticket = visible_tickets(request).get(pk=ticket_id)
    if Scope.READ in caller(request).scopes:
        return ticket_json(ticket)
    lists = {name: list[Any]() for name in ("messages", "proposals", "refunds")}
    return {**ticket_summary(ticket), **lists, "subject": "", "customer": None, "usage": {}}
