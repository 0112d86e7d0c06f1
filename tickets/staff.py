"""What people do to a ticket."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from core.audit import record
from core.errors import Refused
from core.models import User
from core.text import storable
from tickets.files import File
from tickets.models import Message, Ticket
from tickets.replying import send_reply
from tickets.services.transitions import (
    Status,
    add_note,
    assign_to_agent,
    assign_to_staff,
    lock_surviving_ticket,
    mark_replied,
    register_staff_reply,
    resolve_ticket,
    snooze_ticket,
)


def lock_as_seen(ticket_id: int, revision: int) -> Ticket:
    """Lock a ticket, provided that it is still as its page showed it."""
    ticket = lock_surviving_ticket(ticket_id)
    if ticket.revision != revision:
        raise Refused(
            "The ticket changed while you were working. Read what is new, then try again."
        )
    return ticket


@transaction.atomic
def take_over(*, ticket_id: int, by: User, to: User | None = None) -> None:
    """Take the ticket, or assign it `to` a colleague."""
    ticket = lock_surviving_ticket(ticket_id)
    assign_to_staff(ticket, to or by, reason=f"{by} took the ticket")
    record("ticket.taken", ticket, by=by, owner=ticket.owner_id)


@transaction.atomic
def snooze(*, ticket_id: int, revision: int, until: datetime | None, by: User) -> None:
    """Keep it out of the list until then, or until the customer writes."""
    ticket = lock_as_seen(ticket_id, revision)
    if ticket.status != Status.WITH_STAFF:
        raise Refused("Only a ticket that is with staff can be snoozed. Take it over first.")
    snooze_ticket(ticket, until)
    record("ticket.snoozed", ticket, by=by)


@transaction.atomic
def reply(
    *,
    ticket_id: int,
    revision: int,
    text: str,
    resolve: bool,
    by: User,
    files: tuple[File, ...] = (),
    keeps_proposal: bool = False,
) -> Message:
    """With `keeps_proposal`, `resolve` takes effect once a waiting proposal has completed."""
    ticket = lock_as_seen(ticket_id, revision)
    message = send_reply(ticket, text, by=by, files=files)
    _answered(ticket, resolve=resolve, keeps_proposal=keeps_proposal, by=by)
    return message


@transaction.atomic
def note_reply_sent_elsewhere(*, ticket_id: int, text: str, resolve: bool, by: User) -> None:
    """Staff have answered in the shop's own helpdesk, which has delivered it."""
    ticket = lock_surviving_ticket(ticket_id)
    ticket.messages.create(
        direction=Message.Direction.OUT,
        customer_id=ticket.sender_customer_id,
        kind=Message.Kind.REPLY,
        revision=ticket.revision,
        text=storable(text),
        address=ticket.contact,
        author=by,
        delivery=Message.Delivery.SENT,
    )
    mark_replied(ticket, timezone.now())
    _answered(ticket, resolve=resolve, keeps_proposal=True, by=by)


def _answered(ticket: Ticket, *, resolve: bool, keeps_proposal: bool, by: User) -> None:
    register_staff_reply(ticket, by=by, resolves=resolve, keeps_proposal=keeps_proposal)
    record("ticket.answered", ticket, by=by)


@transaction.atomic
def write_note(*, ticket_id: int, text: str, by: User) -> None:
    add_note(lock_surviving_ticket(ticket_id), text, by=by)


@transaction.atomic
def resolve(*, ticket_id: int, revision: int, by: User) -> None:
    ticket = lock_as_seen(ticket_id, revision)
    resolve_ticket(ticket, reason=f"{by} resolved the ticket")
    if ticket.status != Status.RESOLVED:
        raise Refused(f"{ticket} has a refund under way. Finish or cancel that first.")
    record("ticket.resolved", ticket, by=by)


@transaction.atomic
def hand_back(*, ticket_id: int, by: User) -> Ticket:
    ticket = lock_surviving_ticket(ticket_id)
    if not ticket.agent_silenced:
        raise Refused("The agent already has this ticket.")
    assign_to_agent(ticket, reason=f"{by} handed the ticket back")
    if ticket.status == Status.WITH_STAFF:
        raise Refused(
            f"{ticket} has a proposal that the agent would not draft again. "
            "Approve or reject it first."
        )
    record("ticket.handed_back", ticket, by=by)
    return ticket
