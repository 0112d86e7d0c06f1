"""Every change to a ticket's state. The caller must hold the ticket's row lock."""

from datetime import datetime, timedelta

from django.db.models import Max, QuerySet
from django.utils import timezone

from core.audit import record
from core.compiled import compiled, first
from core.errors import Refused
from core.models import User
from core.text import storable
from tickets import signals
from tickets.jobs import HOLD
from tickets.models import Message, Ticket, Voice
from tickets.services.status_events import enqueue_status_events
from tickets.signals import ProposalEffect

Status = Ticket.Status

WAITING_STATUSES = {Status.WAITING_APPROVAL, Status.WAITING_REFUND, Status.WITH_STAFF}


@compiled
def _select_locked(ticket_id: int) -> QuerySet[Ticket]:
    # FOR NO KEY UPDATE, so that rows which merely refer to the ticket need not wait.
    return Ticket.objects.select_for_update(no_key=True).filter(pk=ticket_id)


def lock_ticket(ticket_id: int | str) -> Ticket:
    ticket = first(_select_locked(int(ticket_id)))
    if ticket is None:
        raise Refused(f"There is no ticket {ticket_id}.")
    return ticket


def lock_surviving_ticket(ticket_id: int | str) -> Ticket:
    """Lock the ticket that holds the thread of `ticket_id`, after any number of merges."""
    ticket = lock_ticket(ticket_id)
    while ticket.merged_into_id:
        ticket = lock_ticket(ticket.merged_into_id)
    return ticket


def add_note(ticket: Ticket, text: str, *, by: User | None = None, for_agent: bool = False) -> None:
    ticket.messages.create(
        direction=Message.Direction.NOTE,
        customer_id=ticket.customer_id,
        revision=ticket.revision,
        text=storable(text),
        author=by,
        for_agent=for_agent,
    )


# Customer events


def open_new_ticket(ticket: Ticket) -> None:
    """Insert the unsaved `ticket`, for the agent to answer."""
    ticket.revision = 1
    _set_status(ticket, Status.OPEN)


def register_customer_message(ticket: Ticket) -> int:
    """Return the revision under which the caller stores a new inbound message."""
    if ticket.status == Status.RESOLVED:
        ticket.waiting_since, ticket.holding_sent = timezone.now(), False
        ticket.reopened += 1
    ticket.snoozed_until = None
    _increment_revision(ticket, _get_unanswered_status(ticket), reason="the customer wrote again")
    return ticket.revision


def register_courtesy_message(ticket: Ticket) -> int:
    """`register_customer_message` for thanks or a reaction on a ticket in `WAITING_STATUSES`.

    It shares the revision of the message before it, so that one reply answers both.
    """
    revision: int | None = ticket.unanswered().aggregate(last=Max("revision"))["last"]
    ticket.snoozed_until = None
    if revision is None and ticket.status == Status.WITH_STAFF:
        # It may be the answer to a question from staff.
        reason = "the customer wrote again"
        _increment_revision(ticket, Status.WITH_STAFF, reason=reason, effect=ProposalEffect.KEEP)
        return ticket.revision
    ticket.save()
    return revision or ticket.answered_revision


def register_participant_message(ticket: Ticket) -> int:
    """As `register_customer_message`, for someone in copy, who must not undo the customer's work.

    A run that answers a participant cannot read the account, so an unresolved ticket goes to staff.
    """
    if ticket.status == Status.RESOLVED:
        return register_customer_message(ticket)
    escalate_ticket(ticket, "Someone in copy wrote while the customer was waiting.")
    return ticket.revision


def register_sender_verification(ticket: Ticket, *, resumes_agent: bool) -> None:
    if resumes_agent and ticket.owner_id is None:
        ticket.agent_silenced = False
    status = _get_unanswered_status(ticket)
    _increment_revision(ticket, status, reason="the customer confirmed who they are")


# Agent and proposal events


def create_resolved_ticket(ticket: Ticket) -> Ticket:
    """Insert the unsaved `ticket`, which has no request and only carries an outgoing message."""
    ticket.touched = True  # It must not count as a request that the agent resolved.
    _set_status(ticket, Status.RESOLVED)
    return ticket


def wait_for_approval(ticket: Ticket) -> None:
    _set_status(ticket, Status.WAITING_APPROVAL)


def wait_for_execution(ticket: Ticket) -> None:
    _set_status(ticket, Status.WAITING_REFUND)


def mark_answered(ticket: Ticket, revision: int) -> None:
    """Resolve the ticket, unless it has a message that is later than `revision`."""
    ticket.answered_revision = max(ticket.answered_revision, revision)
    has_more = ticket.revision > revision and ticket.unanswered().exists()
    _set_status(ticket, _get_unanswered_status(ticket) if has_more else Status.RESOLVED)


def mark_answered_by_agent(ticket: Ticket, revision: int) -> None:
    """Sending the agent's reply ends a referral that nobody took, so the agent reads the answer."""
    if ticket.owner_id is None:
        ticket.agent_silenced = False
    mark_answered(ticket, revision)


def resolve_without_reply(ticket: Ticket) -> None:
    """The messages need no answer, so they do not count as reopening the ticket."""
    ticket.reopened = max(ticket.reopened - 1, 0)
    mark_answered(ticket, ticket.revision)


def leave_with_staff(ticket: Ticket, *, answered_revision: int = 0) -> None:
    """A proposal has completed on a ticket that staff hold."""
    ticket.answered_revision = max(ticket.answered_revision, answered_revision)
    _set_status(ticket, Status.WITH_STAFF)


def escalate_ticket(
    ticket: Ticket, note: str, *, owner: User | None = None, resets_wait: bool = False
) -> None:
    """Put the ticket in the staff's list. The agent is paused until it is handed back."""
    ticket.owner = owner or ticket.owner
    ticket.agent_silenced, ticket.snoozed_until = True, None
    if resets_wait:
        ticket.waiting_since = timezone.now()
    effect = ProposalEffect.KEEP_WITH_STAFF
    _increment_revision(ticket, Status.WITH_STAFF, reason="a person took the ticket", effect=effect)
    add_note(ticket, note)
    record("ticket.handed_to_staff", ticket, by=owner)


def flag_delivery_failure(ticket: Ticket, note: str, *, is_acknowledgment: bool = False) -> None:
    """Tell staff that a message did not arrive.

    A failed acknowledgment leaves only `note`: the answer that it announced is still to come.
    """
    if is_acknowledgment:
        add_note(ticket, note)
    else:
        escalate_ticket(ticket, note)


def flag_injection(ticket: Ticket) -> None:
    ticket.flagged = True
    ticket.save(update_fields=["flagged"])


def mark_needed_staff(ticket: Ticket) -> None:
    ticket.touched = True
    ticket.save(update_fields=["touched"])


def mark_replied(ticket: Ticket, replied_at: datetime) -> None:
    """Saved by the status transition that follows every reply."""
    ticket.replied_at = ticket.replied_at or replied_at


def mark_acknowledged(ticket: Ticket) -> None:
    ticket.holding_sent = True
    ticket.save(update_fields=["holding_sent"])


def schedule_acknowledgment(ticket: Ticket) -> None:
    if ticket.holding_sent:
        return
    if ticket.medium == Ticket.Medium.CHAT:
        HOLD.enqueue(ticket.pk)
    else:
        delay = timedelta(minutes=Voice.current().holding_after_minutes)
        HOLD.enqueue(ticket.pk, at=timezone.now() + delay)


# Staff actions


def assign_to_staff(ticket: Ticket, owner: User, *, reason: str) -> None:
    ticket.owner = owner
    if ticket.status == Status.WITH_STAFF:
        ticket.save(update_fields=["owner"])
    else:
        ticket.agent_silenced = True
        _increment_revision(ticket, Status.WITH_STAFF, reason=reason, effect=ProposalEffect.KEEP)


def assign_to_agent(ticket: Ticket, *, reason: str) -> None:
    """The agent gets a new budget."""
    ticket.owner, ticket.agent_silenced, ticket.budget_from = None, False, timezone.now()
    ticket.snoozed_until = None
    status = Status.OPEN if ticket.unanswered().exists() else Status.RESOLVED
    _increment_revision(ticket, status, reason=reason, effect=ProposalEffect.REDRAFT)


def request_redraft(ticket: Ticket, *, by: User, stays_with_staff: bool) -> None:
    if not stays_with_staff:
        ticket.agent_silenced, ticket.owner, ticket.snoozed_until = False, None, None
    status = Status.WITH_STAFF if stays_with_staff else Status.OPEN
    _increment_revision(ticket, status, reason=f"{by} sent it back")


def snooze_ticket(ticket: Ticket, until: datetime | None) -> None:
    ticket.snoozed_until = until
    ticket.save(update_fields=["snoozed_until"])


def register_staff_reply(ticket: Ticket, *, by: User, resolves: bool, keeps_proposal: bool) -> None:
    """With `resolves` and `keeps_proposal`, a live proposal defers the resolution."""
    ticket.owner, ticket.agent_silenced, ticket.answered_revision = by, True, ticket.revision
    ticket.holding_sent = True  # The customer has heard from a person.
    if resolves:
        status = Status.RESOLVED
        effect = ProposalEffect.KEEP if keeps_proposal else ProposalEffect.WITHDRAW
    else:
        status, effect = Status.WITH_STAFF, ProposalEffect.KEEP_WITH_STAFF
    _increment_revision(ticket, status, reason=f"{by} answered", effect=effect)


def register_staff_refund(ticket: Ticket, *, by: User) -> None:
    ticket.owner, ticket.agent_silenced = by, True
    _increment_revision(ticket, Status.WITH_STAFF, reason=f"{by} made a refund of their own")


def resolve_ticket(ticket: Ticket, *, reason: str) -> None:
    """Resolve the ticket without a reply, and withdraw its proposal."""
    ticket.answered_revision = ticket.revision
    _increment_revision(ticket, Status.RESOLVED, reason=reason)


def register_customer_correction(ticket: Ticket, *, by: User) -> None:
    """The caller has changed `ticket.customer`, so drafts for the previous one are stale."""
    status = Status.RESOLVED if ticket.status == Status.RESOLVED else _get_unanswered_status(ticket)
    _increment_revision(ticket, status, reason=f"{by} corrected whose ticket it is")


def register_merge(
    source: Ticket, target: Ticket, *, revision: int, moves_proposal: bool, reason: str
) -> None:
    """Both tickets end at `revision`, so a form from either page applies to `target`."""
    unresolved = [ticket for ticket in (source, target) if ticket.status != Status.RESOLVED]
    target.flagged |= source.flagged
    target.agent_silenced |= source.agent_silenced
    target.owner_id = target.owner_id or source.owner_id
    target.waiting_since = min(ticket.waiting_since for ticket in unresolved or [target])
    if source in unresolved:
        target.snoozed_until = None
    source.revision = target.revision = revision - 1
    # Staff hold the other ticket for a reason that the proposal does not cover.
    is_held = (target if moves_proposal else source).status == Status.WITH_STAFF
    effect = ProposalEffect.KEEP_WITH_STAFF if is_held else ProposalEffect.KEEP
    status = _get_unanswered_status(target) if unresolved else Status.RESOLVED
    source.merged_into = target
    Ticket.objects.filter(merged_into=source).update(merged_into=target)
    _increment_revision(source, Status.RESOLVED, reason=reason)
    _increment_revision(target, status, reason=reason, effect=effect)


def _get_unanswered_status(ticket: Ticket) -> str:
    return Status.WITH_STAFF if ticket.agent_silenced else Status.OPEN


def _increment_revision(
    ticket: Ticket, status: str, *, reason: str, effect: ProposalEffect = ProposalEffect.WITHDRAW
) -> None:
    """Make runs and open pages stale, and set `status` unless a proposal requires another."""
    ticket.revision += 1
    responses = signals.revised.send(
        Ticket, ticket=ticket, status=status, reason=reason, effect=effect
    )
    _set_status(ticket, next((required for _, required in responses if required), status))


def _set_status(ticket: Ticket, status: str) -> None:
    is_changed = status != ticket.announced_status
    ticket.status = ticket.announced_status = status
    ticket.touched |= ticket.agent_silenced or status == Status.WAITING_APPROVAL
    ticket.save()
    if is_changed:
        enqueue_status_events(ticket)
    if status == Status.OPEN:
        signals.opened.send(Ticket, ticket=ticket)
    elif status in {Status.WAITING_APPROVAL, Status.WITH_STAFF}:
        schedule_acknowledgment(ticket)
    if status in {Status.RESOLVED, Status.WITH_STAFF}:
        signals.idle.send(Ticket, ticket=ticket)
