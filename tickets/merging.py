from django.db import transaction

from billing.identity import account_holders
from core.audit import record
from core.errors import Refused
from core.models import User
from tickets import signals
from tickets.models import Message, Ticket
from tickets.services.participants import update_participants
from tickets.services.transitions import Status, add_note, lock_ticket, register_merge


@transaction.atomic
def merge_tickets(*, ticket_id: int, into_id: int, by: User) -> None:
    """Move a ticket's thread to another of the same customer. Its refunds and runs stay with it.

    An undecided proposal moves too, unless the other ticket has a live one.
    """
    locked = {pk: lock_ticket(pk) for pk in sorted({ticket_id, into_id})}
    source, target = locked[ticket_id], locked[into_id]
    _require_mergeable(source, target)
    update_participants(target, list(source.participants), is_verified=False)
    target.is_identified_by_id |= source.is_identified_by_id
    target.sealed_through = max(target.sealed_through, source.sealed_through)
    # One revision for the messages that a moved proposal answers, and one for all later ones.
    revision = max(source.revision, target.revision) + 2
    responses = signals.merging.send(Ticket, source=source, target=target, revision=revision - 1)
    proposal_revision = next((int(result) for _, result in responses if result is not None), None)
    _move_messages(source, target, revision=revision, proposal_revision=proposal_revision)
    source.confirmations.update(ticket=target)
    why = f"{by} merged ticket {source.pk} into ticket {target.pk}"
    moves_proposal = proposal_revision is not None
    register_merge(source, target, revision=revision, moves_proposal=moves_proposal, reason=why)
    if source.status != Status.RESOLVED:
        raise Refused(f"{source} has a refund under way. Let that finish first.")
    for ticket in (source, target):
        add_note(ticket, f"{why}.")
    record("ticket.merged", source, by=by, into=target.pk)


def _move_messages(
    source: Ticket, target: Ticket, *, revision: int, proposal_revision: int | None
) -> None:
    """Renumber the unanswered messages, so that a proposal answers only those that it did."""
    unanswered = dict(source.unanswered().values_list("pk", "revision"))
    if proposal_revision is not None:
        target.unanswered().update(revision=revision)
    source.messages.update(ticket=target, revision=0)
    Message.objects.filter(pk__in=unanswered).update(revision=revision)
    covered_pks = [pk for pk, old in unanswered.items() if old <= (proposal_revision or 0)]
    Message.objects.filter(pk__in=covered_pks).update(revision=revision - 1)


def _require_mergeable(source: Ticket, target: Ticket) -> None:
    if source == target or source.merged_into_id or target.merged_into_id:
        raise Refused("Choose another ticket, and one that has not been merged.")
    if source.customer and target.customer:
        same = source.customer in account_holders(target.customer)
    else:
        same = source.customer == target.customer and source.contact == target.contact != ""
    if not same:
        raise Refused("Only one customer's tickets can be merged.")
    if {source.medium, target.medium} != {Ticket.Medium.MAIL}:
        raise Refused("Only tickets that are answered by mail can be merged.")
    sending = source.messages.filter(delivery=Message.Delivery.QUEUED).exists()
    if sending or source.status == Status.WAITING_REFUND:
        raise Refused(f"{source} has a refund or a reply under way. Let that finish first.")
