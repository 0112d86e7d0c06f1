"""Carries out a ticket's approved proposal, one committed step at a time. It may die anywhere."""

from dataclasses import replace
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals.intents import AnyIntent, read_intent
from approvals.jobs import EXECUTE
from approvals.models import Action, Proposal, Task
from approvals.models.proposals import actions_of, live_proposal_of, proposal_with_id
from approvals.rejudging import changes_since_reservation, refetch
from approvals.reserving import reserve
from approvals.settling import ask_to_check, correct_late_news, late_news, settle, stop
from billing.processors import Outcome, Result
from core.compiled import first
from core.db import release_connection
from core.jobs import TryLater
from core.leases import Lease
from tickets.services.transitions import lock_ticket

# An hour is also well within the day for which Stripe keeps an idempotency key.
PATIENCE = {Result.UNKNOWN: timedelta(hours=1), Result.PENDING: timedelta(days=3)}
MOST_FAILURES = 2
SOONEST, LATEST = timedelta(seconds=2), timedelta(hours=1)


def execute(lease: Lease) -> None:
    ticket_id = int(lease.subject)
    if late_news(ticket_id):
        with transaction.atomic():
            correct_late_news(lock_ticket(ticket_id))
    never_sent = False
    proposal = first(live_proposal_of(ticket_id))
    if proposal and proposal.status == Proposal.Status.APPROVED:
        refetch(proposal.verdict)
        never_sent = reserve(proposal.pk, lease)
    while action := _next_action(ticket_id):
        outcome, doubt = _attempt(action, never_sent=never_sent)
        if not _record(action, outcome, doubt, lease):
            return


@transaction.atomic
def give_up(lease: Lease, reason: str) -> None:
    ticket = lock_ticket(lease.subject)
    lease.check()
    if proposal := ticket.proposals.filter(status=Proposal.Status.APPROVED).first():
        stop(proposal, f"The records could not be checked: {reason}")
    elif action := _next_action(ticket.pk):
        action.proposal.ticket = ticket
        ask_to_check(action, reason)


def _next_action(ticket_id: int) -> Action | None:
    actions = [
        action for proposal in live_proposal_of(ticket_id) for action in actions_of(proposal)
    ]
    action = next((action for action in actions if action.status in Action.UNDER_WAY), None)
    if (
        action
        and action.status == Action.Status.AWAITING_PAYOUT
        and _has_task(action, Task.Kind.BY_HAND)
    ):
        return None
    return action


def _has_task(action: Action, kind: str) -> bool:
    return action.tasks.filter(kind=kind).exists()


def _attempt(action: Action, *, never_sent: bool) -> tuple[Outcome, str]:
    """The outcome, and why a person must look, if one must."""
    intent = read_intent(action.intent)
    if not intent.repeatable:
        return _attempt_once(action, intent)
    try:
        release_connection()
        if not never_sent:
            if found := intent.look_up(action):
                return found, ""
            if doubt := _get_resend_error(action):
                return Outcome(Result.UNKNOWN), doubt
            release_connection()
        outcome = intent.perform(action)
    except TryLater as error:
        return Outcome(Result.UNKNOWN, detail=str(error)), ""
    action.failures += outcome.result == Result.UNKNOWN
    return outcome, ""


def _attempt_once(action: Action, intent: AnyIntent) -> tuple[Outcome, str]:
    """It is marked before it is sent, so that neither a crash nor a second worker repeats it."""
    unsent = Action.objects.filter(pk=action.pk, status=Action.Status.RESERVED)
    outcome = Outcome(Result.UNKNOWN)
    if unsent.update(status=Action.Status.UNKNOWN):
        release_connection()
        outcome = intent.perform(action)
    return outcome, "It may have been carried out, and is never sent again."


def _get_resend_error(action: Action) -> str | None:
    if action.failures >= MOST_FAILURES:
        return "The processor failed twice, and has no trace of it so far."
    if _age(action) > PATIENCE[Result.UNKNOWN] or _has_task(action, Task.Kind.CHECK):
        return "The processor has no trace of it, and it is too late to send it again."
    refetch(action.proposal.verdict)
    return changes_since_reservation(action)


@transaction.atomic(durable=True)
def _record(attempted: Action, outcome: Outcome, doubt: str, lease: Lease) -> bool:
    """Whether there is a next action to go on to."""
    ticket = lock_ticket(lease.subject)
    lease.check()
    action = actions_of(proposal_with_id(attempted.proposal_id)[0])[attempted.position]
    if action.status not in Action.UNDER_WAY:
        return True  # A person settled it meanwhile.
    action.proposal.ticket, action.failures = ticket, attempted.failures
    if outcome.result == Result.UNKNOWN and action.status == Action.Status.AWAITING_PAYOUT:
        outcome = replace(outcome, result=Result.PENDING)  # We know that it was accepted.
    settle(action, outcome)
    if action.status in Action.UNDER_WAY and outcome.result in PATIENCE:
        wait, patience = min(_age(action), LATEST), PATIENCE[outcome.result] - _age(action)
        if doubt or patience <= timedelta():
            ask_to_check(action, doubt or f"It has been too long. {outcome.detail}")
        else:
            wait = min(wait, patience)
        EXECUTE.enqueue(ticket.pk, at=timezone.now() + max(wait, SOONEST))
    return (
        action.status == Action.Status.DONE and action.proposal.status == Proposal.Status.EXECUTING
    )


def _age(action: Action) -> timedelta:
    return timezone.now() - (action.started_at or timezone.now())
