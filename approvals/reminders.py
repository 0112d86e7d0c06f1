"""Reminds those on duty of what has waited too long. Waiting never approves anything."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Min, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from approvals.models import Proposal, Rules, Task
from core.db import lock_name
from core.formats import age, count
from core.notices import notify

REPEAT_AFTER = timedelta(hours=4)


def overdue_before() -> datetime:
    return timezone.now() - timedelta(minutes=Rules.current().remind_after_minutes)


@transaction.atomic
def send_reminders() -> None:
    lock_name("reminders")
    undecided = Proposal.objects.filter(status__in=Proposal.UNDECIDED)
    for_leads = Q(judgement__needs_lead=True)
    _remind(undecided.exclude(for_leads), "approval", "queue", "approvals.decide_proposal")
    _remind(undecided.filter(for_leads), "large refund", "queue", "approvals.decide_large_proposal")
    _remind(Task.objects.filter(closed_at=None), "task", "tasks", "approvals.decide_proposal")


def _remind(waiting: QuerySet[Proposal] | QuerySet[Task], noun: str, page: str, right: str) -> None:
    now = timezone.now()
    overdue = waiting.filter(created_at__lte=overdue_before())
    if not overdue.filter(Q(reminded_at=None) | Q(reminded_at__lte=now - REPEAT_AFTER)).exists():
        return
    oldest = overdue.aggregate(oldest=Min("created_at"))["oldest"]
    notify(
        permission=right,
        subject=f"Interlock: {count(overdue.update(reminded_at=now), noun)} overdue",
        text=f"The oldest has waited {age(oldest)}.\n{settings.PUBLIC_URL}{reverse(page)}",
    )
