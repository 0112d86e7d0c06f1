"""What follows from an action's outcome. The caller has locked `proposal.ticket`."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals.intents import read_intent
from approvals.models import Action, Proposal, Task
from approvals.models.proposals import actions_of
from approvals.reviews import sample_for_review
from approvals.services.restores import apply_restore_warning
from approvals.services.return_settlements import update_return_settlements
from billing.models import Refund
from billing.processors import Outcome, Result
from core.audit import record
from core.compiled import compiled
from core.models import User
from memory.memories import get_ticket_source, remember, remember_claim
from tickets.models import Ticket, Voice
from tickets.replying import has_recipient, send_reply
from tickets.services.account_tickets import get_or_create_account_ticket
from tickets.services.transitions import (
    add_note,
    escalate_ticket,
    leave_with_staff,
    lock_surviving_ticket,
    mark_answered,
    mark_answered_by_agent,
    mark_needed_staff,
    schedule_acknowledgment,
)

Status = Action.Status

DECISION = ["status", "decided_by", "decided_at"]
NO_RECIPIENT_NOTE = "The customer was not told: the ticket has no address to reply to."
STATUSES = {
    Result.DONE: Status.DONE,
    Result.FAILED: Status.FAILED,
    Result.UNKNOWN: Status.UNKNOWN,
    Result.PENDING: Status.AWAITING_PAYOUT,
    Result.BY_HAND: Status.AWAITING_PAYOUT,
}


def settle(action: Action, outcome: Outcome, *, by: User | None = None) -> None:
    """Record the outcome, and finish the proposal if that was its last action or a failure."""
    intent, proposal = read_intent(action.intent), action.proposal
    outcome = intent.record(action, outcome)
    _set_status(action, STATUSES[outcome.result], by=by)
    if outcome.result == Result.BY_HAND:
        task = action.tasks.create(kind=Task.Kind.BY_HAND, title=intent.instruction(action))
        apply_restore_warning(task)
    if by:
        mark_needed_staff(proposal.ticket)
    if action.status == Status.AWAITING_PAYOUT:
        schedule_acknowledgment(proposal.ticket)
    if action.status in Action.UNDER_WAY:
        return
    action.tasks.filter(closed_at=None).update(closed_at=timezone.now())
    is_alone = len(proposal.verdict.checks) == 1
    actions = [action] if is_alone else actions_of(proposal)
    remaining = [other for other in actions if other.status in Action.UNDER_WAY]
    if action.status == Status.FAILED:
        for other in remaining:
            read_intent(other.intent).record(other, Outcome(Result.FAILED))
            _set_status(other, Status.FAILED)
        _fail(proposal, actions, f"Not done: {intent.instruction(action)}. {outcome.detail}")
        return
    _note_done(action)
    if remaining:
        remaining[0].started_at = timezone.now()
        remaining[0].save()
    else:
        finish(proposal, actions)


def finish(proposal: Proposal, actions: list[Action]) -> None:
    """Everything succeeded, so the reply goes out, unless staff took over an automatic one."""
    ticket = proposal.ticket
    proposal.status = Proposal.Status.DONE
    proposal.save(update_fields=DECISION)
    update_return_settlements(proposal)
    if proposal.minor and proposal.decided_by_id is None:
        sample_for_review(proposal)
    is_taken_over = ticket.agent_silenced and proposal.decided_by_id is None
    if is_taken_over or not proposal.answers_messages:
        _tell_customer(proposal, actions, reply="" if proposal.answers_messages else proposal.reply)
        if ticket.status == Ticket.Status.WITH_STAFF:
            leave_with_staff(ticket)
        else:
            mark_answered(ticket, ticket.answered_revision)
    elif not has_recipient(ticket):
        escalate_ticket(ticket, f"Done: {proposal.headline}. {NO_RECIPIENT_NOTE}")
    else:
        unread = proposal.drafted_by == Proposal.Author.MODEL and proposal.decided_by_id is None
        footer = Voice.current().disclosure if unread else ""
        _tell_customer(proposal, actions, reply=proposal.reply, footer=footer)
        if proposal.keeps_ticket_with_staff:
            leave_with_staff(ticket, answered_revision=proposal.revision)
        elif proposal.reply and proposal.drafted_by != Proposal.Author.STAFF:
            mark_answered_by_agent(ticket, proposal.revision)
        else:
            mark_answered(ticket, proposal.revision)
        if proposal.customer_id:
            source = get_ticket_source(ticket.pk)
            for claim in proposal.annex.claims:
                remember_claim(customer_pk=proposal.customer_id, claim=claim, source=source)


def stop(proposal: Proposal, why: str) -> None:
    """End a proposal of which nothing was reserved."""
    proposal.status, proposal.outcome = Proposal.Status.STOPPED, f"No money moved. {why}"
    proposal.save()
    update_return_settlements(proposal)
    record("proposal.stopped", proposal)
    note = f"Stopped: {proposal.headline}. {proposal.outcome}"
    escalate_ticket(proposal.ticket, note, owner=proposal.decided_by)


def ask_to_check(action: Action, why: str) -> None:
    """Put an action of unknown outcome to a person. Its amount stays reserved."""
    instruction = read_intent(action.intent).instruction(action)
    title = f"Find out whether this happened: {instruction}"
    _, new = action.tasks.get_or_create(kind=Task.Kind.CHECK, defaults={"title": title})
    if new:
        ticket = action.proposal.ticket
        _tell_customer(action.proposal, list(action.proposal.actions.all()))
        escalate_ticket(ticket, f"The outcome is unknown: {instruction}. {why}")


@compiled
def late_news(ticket_id: int) -> QuerySet[Action]:
    """Settled actions whose refund the processor has since reported otherwise."""
    return Action.objects.filter(
        Q(status=Status.DONE, refund__state=Refund.State.FAILED)
        | Q(status=Status.FAILED, refund__state=Refund.State.SUCCEEDED),
        proposal__ticket=ticket_id,
    )


def correct_late_news(ticket: Ticket) -> None:
    for action in late_news(ticket.pk):
        account_ticket = get_or_create_account_ticket(ticket, action.owner_id)
        if ticket.merged_into_id:
            ticket = lock_surviving_ticket(ticket.merged_into_id)
        instruction = read_intent(action.intent).instruction(action)
        if action.status == Status.DONE:
            _set_status(action, Status.FAILED)
            action.tasks.filter(closed_at=None).update(closed_at=timezone.now())
            note = f"This failed after it was made, so the money did not arrive: {instruction}."
            _remember_outcome(action, note)
        else:
            _set_status(action, Status.DONE)
            _note_done(action)
            _tell_customer(action.proposal, [action], ticket=account_ticket)
            note = f"This was made after all, though it was marked as failed: {instruction}."
        escalate_ticket(account_ticket, note, resets_wait=True)


def _set_status(action: Action, status: str, *, by: User | None = None) -> None:
    changed, action.status = action.status != status, status
    action.save(update_fields=["status", "failures"])
    if changed:
        refund = action.refund
        details = {"refund": refund.external_id, "amount": str(refund.amount)} if refund else {}
        record(f"action.{status}", action, by=by, proposal=action.proposal_id, **details)


def _note_done(action: Action) -> None:
    if action.follow_up:
        task = Task(action=action, kind=Task.Kind.FOLLOW_UP, title=action.follow_up)
        Task.objects.bulk_create([task], ignore_conflicts=True)
    _remember_outcome(action, *read_intent(action.intent).memory(action))


def _remember_outcome(action: Action, text: str, reason: str = "") -> None:
    if owner_id := action.owner_id:
        source = get_ticket_source(action.proposal.ticket_id)
        remember(customer_pk=owner_id, text=text, reason=reason, source=source)


def _fail(proposal: Proposal, actions: list[Action], why: str) -> None:
    proposal.status, proposal.outcome = Proposal.Status.FAILED, why.strip()
    proposal.save()
    update_return_settlements(proposal)
    _tell_customer(proposal, actions)
    escalate_ticket(proposal.ticket, proposal.outcome, owner=proposal.decided_by)


def _tell_customer(
    proposal: Proposal,
    actions: list[Action],
    *,
    reply: str = "",
    footer: str = "",
    ticket: Ticket | None = None,
) -> None:
    """Send the reply, if any, with a receipt for each thing done that has had none.

    It goes on `ticket`, by default one of the account that `proposal` is about.
    This runs in the transaction that records an outcome, so a missing recipient must not raise.
    """
    untold = [one for one in actions if one.status == Status.DONE and not one.receipt_sent]
    receipts = [read_intent(action.intent).receipt(action) for action in untold]
    if not (text := "\n\n".join(filter(None, [reply, *receipts, footer]))):
        return
    ticket = ticket or get_or_create_account_ticket(proposal.ticket, proposal.customer_id)
    if has_recipient(ticket):
        send_reply(
            ticket,
            text,
            has_account_data=proposal.customer_id is not None,
            is_approved=proposal.decided_by_id is not None,
        )
        Action.objects.filter(pk__in=[action.pk for action in untold]).update(receipt_sent=True)
    else:
        add_note(ticket, NO_RECIPIENT_NOTE)
