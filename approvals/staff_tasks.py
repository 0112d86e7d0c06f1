"""Tasks for people: payouts by hand, checks at the processor, invoices to void."""

from django.db import transaction
from django.utils import timezone

from approvals.jobs import EXECUTE
from approvals.models import Task
from approvals.rejudging import changes_since_reservation
from approvals.services.restores import resume_manual_task
from approvals.settling import settle
from billing.processors import Outcome, Result
from core.audit import record
from core.errors import Refused
from core.models import User
from tickets.services.transitions import lock_ticket


def claim_task(*, task_id: int, by: User) -> None:
    """Take a task. A payout that the records no longer support is cancelled instead."""
    with transaction.atomic():
        task = _lock_open(task_id)
        if task.claimed_by not in {None, by}:
            raise Refused(f"{task.claimed_by} has already claimed this task.")
        is_new_payout = task.kind == Task.Kind.BY_HAND and task.claimed_by is None
        changes = changes_since_reservation(task.action) if is_new_payout else None
        if changes:
            settle(task.action, Outcome(Result.FAILED, detail=changes), by=by)
        else:
            task.claimed_by = by
            task.save()
            record("task.claimed", task, by=by)
    if changes:
        raise Refused(f"Do not pay this: it has been cancelled. {changes}")


@transaction.atomic
def release_task(*, task_id: int, by: User) -> None:
    task = _lock_open(task_id)
    if task.claimed_by != by and not by.has_perm("approvals.decide_large_proposal"):
        raise Refused("Only whoever claimed a task, or a lead, can release it.")
    task.claimed_by = None
    task.save()
    record("task.released", task, by=by)


@transaction.atomic
def close_task(*, task_id: int, happened: bool, by: User) -> None:
    task = _lock_open(task_id)
    # Only a payout or a check can go wrong by being done twice.
    if task.claimed_by != by and task.kind != Task.Kind.FOLLOW_UP:
        raise Refused("Claim the task first, so that nobody else does it too.")
    task.claimed_by, task.closed_at = by, timezone.now()
    task.save()
    record("task.closed", task, by=by, happened=happened)
    if not happened and resume_manual_task(task):
        return
    if task.kind != Task.Kind.FOLLOW_UP:
        failure = Outcome(Result.FAILED, detail=f"{by} marked it as not done.")
        settle(task.action, Outcome(Result.DONE) if happened else failure, by=by)
        EXECUTE.enqueue(task.action.proposal.ticket_id)


def _lock_open(task_id: int) -> Task:
    tasks = Task.objects.filter(pk=task_id)
    ticket_id = tasks.values_list("action__proposal__ticket", flat=True).first()
    if ticket_id is None:
        raise Refused(f"There is no task {task_id}.")
    ticket = lock_ticket(ticket_id)
    task = tasks.select_related("action__proposal", "claimed_by").get()
    if task.closed_at:
        raise Refused("This task is already closed.")
    task.action.proposal.ticket = ticket
    return task
