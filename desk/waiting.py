"""Waits until nothing is left to do for some tickets. Where no worker runs, it does the work."""

import time
from collections.abc import Collection

from django.utils import timezone

from agent.jobs import ANSWER
from approvals.jobs import EXECUTE
from approvals.models import Action, Task
from core import jobs, pulse
from core.errors import Refused
from core.models import Job, Restore
from core.outages import ALERT_DELAY
from tickets.jobs import DELIVER

PATIENCE_SECONDS = 600


def wait_for(ticket_ids: Collection[int]) -> None:
    if Restore.objects.filter(reconciled_at=None).exists():
        raise Refused(
            "Nothing is carried out after a restore until `interlock reconcile` has ended."
        )
    deadline = time.monotonic() + PATIENCE_SECONDS
    while pending := _pending(ticket_ids):
        if time.monotonic() > deadline:
            raise Refused(f"Ticket {pending[0].subject} is still being worked on. It is not lost.")
        unattended = {
            queue for queue in {job.queue for job in pending} if not pulse.is_alive(queue)
        }
        mine = jobs.claimable().filter(pk__in=[job.pk for job in pending], queue__in=unattended)
        job_ids = list(mine.order_by("pk").values_list("pk", flat=True))
        for job_id in job_ids:
            jobs.perform(job_id)
        if not job_ids:
            time.sleep(0.05)


def _pending(ticket_ids: Collection[int]) -> list[Job]:
    found = list(
        Job.objects.filter(
            kind__in=[ANSWER.name, EXECUTE.name, DELIVER.name],
            subject__in=[str(ticket_id) for ticket_id in ticket_ids],
            # A delivery that is failing may be retried for days.
        ).exclude(failing_since__lt=timezone.now() - ALERT_DELAY)
    )
    polling = [job for job in found if job.kind == EXECUTE.name and not job.leased_until]
    if not polling:
        return found
    # A refund that the processor or a person now has is only looked in on, perhaps for days.
    actions = Action.objects.filter(proposal__ticket__in=[int(job.subject) for job in polling])
    parked = actions.filter(status=Action.Status.AWAITING_PAYOUT) | actions.filter(
        tasks__kind=Task.Kind.CHECK, status__in=Action.UNDER_WAY
    )
    subjects = {str(ticket_id) for ticket_id in parked.values_list("proposal__ticket", flat=True)}
    due = set(jobs.claimable().filter(pk__in=[job.pk for job in polling]))
    return [job for job in found if job not in polling or job in due or job.subject not in subjects]
