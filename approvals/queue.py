"""What the approver's pages read."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals.models import Proposal, Task
from core.models import User


def waiting() -> QuerySet[Proposal]:
    """Oldest ticket first, with one-click approvals ahead of what was referred to staff."""
    undecided = Proposal.objects.filter(status__in=Proposal.UNDECIDED)
    return undecided.select_related("ticket__customer").order_by(
        "status", "ticket__waiting_since", "pk"
    )


def next_after(proposal: Proposal) -> Proposal | None:
    later = waiting().filter(
        status=Proposal.Status.PENDING, ticket__waiting_since__gt=proposal.ticket.waiting_since
    )
    return later.first() or waiting().first()


def recent_decisions(user: User) -> QuerySet[Proposal]:
    mine = Proposal.objects.filter(
        decided_by=user, decided_at__gt=timezone.now() - timedelta(hours=8)
    )
    return mine.exclude(status=Proposal.Status.REPLACED).order_by("-decided_at")[:5]


def open_tasks() -> QuerySet[Task]:
    """Payouts and checks, for which a customer waits, come before follow-ups."""
    tasks = (
        Task.objects.filter(closed_at=None)
        .alias(is_follow_up=Q(kind=Task.Kind.FOLLOW_UP))
        .order_by("is_follow_up", "pk")
    )
    return tasks.select_related(
        "claimed_by", "action__proposal__ticket", "action__proposal__customer"
    )
