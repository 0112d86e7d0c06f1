"""A ticket as JSON, and as text for a terminal."""

from collections.abc import Iterator
from textwrap import indent
from typing import Any

from django.db.models import QuerySet

from agent.compact import as_json
from agent.models import Lap
from approvals.deciding import what_happened
from approvals.models import Action, Proposal
from core.compiled import compiled
from core.errors import Refused
from core.formats import moment
from tickets.models import Message, Ticket


def find_ticket(ticket_id: int) -> Ticket:
    ticket = Ticket.objects.select_related("customer").filter(pk=ticket_id).first()
    if ticket is None:
        raise Refused(f"There is no ticket {ticket_id}.")
    return ticket


def ticket_summary(ticket: Ticket) -> dict[str, Any]:
    return {
        "id": ticket.pk,
        "status": ticket.status,
        "subject": ticket.subject,
        "customer": ticket.customer.external_id if ticket.customer else None,
        "external_id": ticket.external_id or None,
    }


def ticket_json(ticket: Ticket) -> dict[str, Any]:
    return {
        **ticket_summary(ticket),
        "messages": [_message_json(message) for message in _messages(ticket.pk)],
        "proposals": [proposal_json(one) for one in _proposals(ticket.pk)],
        "refunds": refunds_json(ticket),
        "usage": usage(_laps(ticket.pk)),
    }


def proposal_json(proposal: Proposal) -> dict[str, Any]:
    return {
        "id": proposal.pk,
        "ticket_id": proposal.ticket_id,
        "status": proposal.status,
        "headline": proposal.headline,
        "drafted_by": proposal.drafted_by,
        "verdict": proposal.verdict.tier,
        "rule": proposal.verdict.rule,
        "evidence": [f"{label}: {line}" for label, line in proposal.evidence],
        "draft": proposal.reply,
        "outcome": what_happened(proposal),
    }


def refunds_json(ticket: Ticket) -> list[dict[str, str]]:
    return [
        {
            "id": refund.external_id,
            "payment_id": refund.payment.external_id,
            "amount": refund.amount.plain,
            "currency": refund.currency,
            "status": action.status,
        }
        for action in _actions(ticket.pk)
        if (refund := action.refund)
    ]


def usage(laps: list[Lap]) -> dict[str, float]:
    return {
        "calls": sum(bool(lap.model) for lap in laps),
        "tokens": sum(lap.tokens for lap in laps),
        "cost_cents": sum(lap.microdollars for lap in laps) / 10_000,
    }


@compiled
def _messages(ticket_id: int) -> QuerySet[Message]:
    return Message.objects.filter(ticket=ticket_id)


@compiled
def _proposals(ticket_id: int) -> QuerySet[Proposal]:
    return Proposal.objects.filter(ticket=ticket_id).select_related("decided_by")


@compiled
def _actions(ticket_id: int) -> QuerySet[Action]:
    actions = Action.objects.filter(proposal__ticket=ticket_id)
    return actions.select_related("refund__payment").order_by("refund")


@compiled
def _laps(ticket_id: int) -> QuerySet[Lap]:
    return Lap.objects.filter(run__ticket=ticket_id).defer("content", "results")


def _message_json(message: Message) -> dict[str, Any]:
    shown: dict[str, Any] = {"direction": message.direction, "text": message.shown_text}
    if message.direction == Message.Direction.OUT:
        shown |= {"to": message.address, "delivery": message.delivery}
    if message.direction == Message.Direction.IN:
        shown |= {"from": message.address, "verified": message.verified}
    if message.quoted_text or (message.direction == Message.Direction.IN and message.mail_id):
        shown["quoted_text"] = message.quoted_text
    return shown


def headline(ticket: Ticket) -> str:
    waiting = [one for one in ticket.proposals.all() if one.is_undecided]
    proposal = "".join(f" (proposal {one.pk}: {one.headline})" for one in waiting)
    return f"{ticket}: {ticket.subject or '(no subject)'}. {ticket.get_status_display()}{proposal}"


def trace(ticket: Ticket) -> Iterator[str]:
    yield headline(ticket)
    customer = ticket.customer
    yield f"Customer: {customer.external_id}, {customer}" if customer else "Customer: unknown"
    for message in ticket.messages.all():
        about = {
            "in": f"From {message.address}, {'verified' if message.verified else 'unverified'}",
            "out": f"To {message.address}. {message.get_delivery_display()}",
            "note": "Note",
        }[message.direction]
        yield f"\n[{moment(message.created_at)}] {about}\n{indent(message.shown_text, '  ')}"
    for run in ticket.runs.defer("brief").prefetch_related("laps"):
        ending = run.get_ending_display() or "under way"
        yield f"\n{run} by {run.model or 'playbook rules'}: {ending}"
        for lap in run.laps.all():
            cost = f": {lap.tokens:,} tokens, {lap.cents:.2f} cents, {lap.milliseconds:,} ms"
            yield f"  {lap.number}. {lap.get_purpose_display()}{cost if lap.model else ''}"
            if lap.text:
                yield indent(lap.text, "     ")
            for call, result in lap.exchanges:
                yield f"     {call['name']} {as_json(call['input'])}"
                yield f"       -> {result.get('content', 'not run')}"
    for proposal in ticket.proposals.all():
        yield f"\n{proposal}: {proposal.headline}. {proposal.get_status_display()}"
        yield f"  {proposal.verdict.rule} {what_happened(proposal)}".rstrip()
        yield from (f"  {label + ':':<10}{line}" for label, line in proposal.evidence)
        yield from (f"  Cites:    {source.label}" for source in proposal.annex.sources)
    for refund in refunds_json(ticket):
        yield "\nRefund {id}: {amount} {currency} of payment {payment_id}, {status}".format(
            **refund
        )
