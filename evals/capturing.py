"""Turns a ticket into a case, with the personal details that can be recognised replaced."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml
from django.db.models import QuerySet

from agent.brief import Brief
from agent.conclusions import Conclusion
from agent.models import Run
from approvals.models import Proposal
from billing.account import Account
from core.errors import Refused
from core.money import Money
from evals.cases import CUSTOMER, Case, End, read_cases
from evals.trial import actions_done
from tickets.models import Message, Ticket

OVERRULED = (Proposal.Status.REJECTED, Proposal.Status.REPLACED)
HEADING = (
    "# Names, addresses and phone numbers that code could recognise are replaced.\n# Read "
    "it for others, and check `ends` and `actions`, before you share it.\n"
)
_PATTERNS = {
    r"[\w.+'-]{1,64}@[\w-]+(?:\.[\w-]+)+": CUSTOMER["email"],
    r"https?://\S+": "https://link.example/",
    r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?[A-Z\d]{1,3})?\b": "(account number)",
    r"(?<![\w#/.-])(?:\+|0|\(\d{3}\))(?:[ ()-]{0,2}\d){7,13}\b": "(phone number)",
    r"(?<![\w#-])\d{3}[-. ]\d{3}[-. ]\d{4}\b": "(phone number)",
}


def worth_a_case() -> QuerySet[Proposal]:
    """An approver's correction says what the agent should have done."""
    return Proposal.objects.filter(status__in=OVERRULED, drafted_by=Proposal.Author.MODEL)


def case_from(ticket: Ticket) -> str:
    runs = list(Run.objects.filter(ticket=ticket, conclusion__isnull=False))
    if not runs:
        raise Refused(f"The agent has not worked on ticket {ticket.pk}, so it makes no case.")
    brief = Brief.model_validate_json(runs[0].brief)
    facts, account = brief.facts, brief.facts.account
    conclusions = [Conclusion.model_validate(run.conclusion) for run in runs]
    theirs = ticket.messages.filter(direction=Message.Direction.IN, revision__lte=runs[-1].revision)
    end = _end(ticket, runs[-1])
    case = Case(
        id=f"ticket-{ticket.pk}",
        ledger=_ledger(account, facts.asked_at) if account else {},
        limits={
            currency: {
                name: Money(minor, currency).plain
                for name, minor in limit.model_dump(exclude={"pk"}).items()
            }
            for currency, limit in facts.limits.items()
        },
        rules=facts.rules.model_dump(exclude={"pk"}),
        policies=[passage.text for passage in brief.passages],
        memories=[memory.text for memory in facts.memories],
        verified=account is not None,
        subject=ticket.subject,
        turns=[message.text for message in theirs],
        lanes=[one.lane for one in conclusions[-1:] if one.lane],
        ends=[end],
        actions=[] if end == "person" else actions_done(ticket),
    )
    written = _anonymous(case.model_dump(exclude_defaults=True), _personal(ticket, account))
    return HEADING + yaml.safe_dump(
        [written], allow_unicode=True, sort_keys=False, width=100, default_flow_style=None
    )


def case_files_of(ticket_ids: Collection[int], folder: Path) -> list[Path]:
    names, found = {f"ticket-{pk}" for pk in ticket_ids}, []
    for file in sorted(folder.rglob("*.y*ml")):
        ids = {case.id for case in read_cases([file])}
        if ids & names and not ids <= names:
            raise Refused(f"{file} holds other cases too. Take out {min(ids & names)} by hand.")
        if ids & names:
            found.append(file)
    return found


def _end(ticket: Ticket, run: Run) -> End:
    proposal = run.proposal
    if proposal is None:
        return "person" if ticket.touched else "silence"
    if proposal.status == Proposal.Status.REJECTED or proposal.verdict.tier == "person":
        return "person"
    return "reply" if proposal.verdict.tier == "automatic" else "approval"


def _personal(ticket: Ticket, account: Account | None) -> dict[str, str]:
    name = account.name if account else str(ticket.customer or "")
    addresses = [account.address, *(order.address for order in account.orders)] if account else []
    parts = [part.strip() for address in addresses for part in (address, *address.split(","))]
    known = dict.fromkeys(parts, "(address)") | dict.fromkeys([name, *name.split()], "(name)")
    return {text: known[text] for text in sorted(known, key=len, reverse=True) if len(text) > 2}


def _anonymous(value: Any, personal: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {
            key: item if _is_structure(key) else _anonymous(item, personal)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_anonymous(item, personal) for item in value]
    if isinstance(value, str):
        for pattern, stand_in in _PATTERNS.items():
            value = re.sub(pattern, stand_in, value)
        for text, stand_in in personal.items():
            value = re.sub(rf"\b{re.escape(text)}\b", stand_in, value, flags=re.IGNORECASE)
    return value


def _is_structure(key: str) -> bool:
    return key in {
        "id",
        "status",
        "limits",
        "rules",
        "lanes",
        "ends",
        "actions",
        "policies",
    } or key.endswith("_id")


def _ledger(account: Account, then: datetime) -> dict[str, list[dict[str, str]]]:
    ledger: dict[str, list[dict[str, str]]] = {}
    for name, entry, more in _entries(account):
        cells = {"id": entry.external_id, **more}
        for field, column in _COLUMNS.items():
            value = getattr(entry, field, None)
            if isinstance(value, Money):
                cells |= {
                    "price" if name == "items" else column: value.plain,
                    "currency": value.currency,
                }
            elif isinstance(value, datetime):
                cells[column] = f"{round((value - then).total_seconds()):+}s"
            elif field in {"discount", "tax"} and value:
                cells[column] = Money(value, entry.amount.currency).plain
            elif value or (field == "idempotency_key" and value is not None):
                cells[column] = str(value)
        ledger.setdefault(name, []).append(cells)
    return ledger


_COLUMNS = {
    **{
        name: name
        for name in (
            "amount",
            "status",
            "description",
            "name",
            "quantity",
            "discount",
            "tax",
            "category",
            "disputed",
        )
    },
    **{
        name: name
        for name in (
            "captured_at",
            "placed_at",
            "updated_at",
            "delivered_at",
            "period_start",
            "period_end",
            "started_at",
        )
    },
    **{
        f"{name}_ref": f"{name}_id"
        for name in ("invoice", "order", "subscription", "seller", "parcel", "product")
    },
    "issued_at": "date",
    "idempotency_key": "idempotency_key",
    "return_days": "return_days",
}


def _entries(account: Account) -> Iterator[tuple[str, Any, dict[str, str]]]:
    yield from (
        ("payments", one, {"amount_refunded": one.refunded.plain} if one.refunded else {})
        for one in account.payments
    )
    # Ledger files have no invoice status, and fewer subscription statuses than Stripe.
    for invoice in account.invoices:
        yield "invoices", invoice.model_copy(update={"status": ""}), {}
    for subscription in account.subscriptions:
        file_status = "active" if subscription.may_renew else "cancelled"
        if subscription.ends_with_period:
            file_status = "ending"
        entry = subscription.model_copy(update={"status": file_status})
        yield "subscriptions", entry, {"period_start": "", "period_end": ""}
    yield from (("sellers", one, {"seller_name": one.name}) for one in account.sellers)
    for order in account.orders:
        yield "orders", order, {}
        parts = {
            "items": order.item_entries,
            "fees": order.fee_entries,
            "parcels": order.parcel_entries,
        }
        for name, entries in parts.items():
            yield from ((name, one, {"order_id": order.external_id}) for one in entries)
