"""What another automatic limit would have done last quarter, and whether approvers agree."""

from collections import defaultdict, deque
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Min, Q, QuerySet
from django.utils import timezone

from approvals.models import Limit, Proposal, Review
from billing.loading import LIMIT_PERIOD
from core.formats import count, midnight
from core.money import Money

QUARTER = timedelta(days=91)
RAISE_ABOVE, LOWER_UNDER = 0.98, 0.9
ENOUGH_TO_RAISE, ENOUGH_TO_LOWER = 100, 20
CHANGED = (Proposal.Status.REJECTED, Proposal.Status.REPLACED, Proposal.Status.SENT_BACK)


@dataclass(frozen=True)
class Agreement:
    decisions: int
    agreed: int
    since: datetime | None

    @property
    def share(self) -> float | None:
        return self.agreed / self.decisions if self.decisions else None

    @property
    def is_too_low(self) -> bool:
        return self.decisions >= ENOUGH_TO_LOWER and (self.share or 0) < LOWER_UNDER

    def __str__(self) -> str:
        return f"People agreed with {self.share or 0:.1%} of {count(self.decisions, 'draft')}"


def agents_drafts() -> QuerySet[Proposal]:
    return Proposal.objects.filter(drafted_by=Proposal.Author.MODEL, is_an_edit=False)


def agreement(drafts: QuerySet[Proposal], *, over: timedelta) -> Agreement:
    """Drafts that were approved as they stood, in shadow mode too, and automatic ones reviewed."""
    decided = drafts.filter(decided_by__isnull=False)
    recent = Q(created_at__gte=timezone.now() - over)
    seen = decided.filter(recent).aggregate(
        all=Count("pk"), changed=Count("pk", filter=Q(status__in=CHANGED))
    )
    reviews = Review.objects.filter(proposal__in=drafts.filter(recent), agreed__isnull=False)
    reviewed = reviews.aggregate(all=Count("pk"), agreed=Count("pk", filter=Q(agreed=True)))
    return Agreement(
        decisions=seen["all"] + reviewed["all"],
        agreed=seen["all"] - seen["changed"] + reviewed["agreed"],
        since=decided.aggregate(first=Min("created_at"))["first"],
    )


def backtest(limit: Limit, trial: Money) -> str:
    """Each limit is run over the same proposals, with its own 30-day sums and daily budget."""
    proposals = (
        agents_drafts()
        .filter(currency=limit.currency, only_limits=True, created_at__gte=timezone.now() - QUARTER)
        .exclude(status=Proposal.Status.WITHDRAWN)
    )
    rows = list(
        proposals.order_by("created_at").values_list(
            "pk", "customer", "created_at", "minor", "status"
        )
    )
    now, then = (_automatic(rows, most, limit.daily) for most in (limit.automatic, trial.minor))
    more, rising = (then - now, True) if trial.minor >= limit.automatic else (now - then, False)
    total = Money(sum(minor for pk, _, _, minor, _ in rows if pk in more), limit.currency)
    if not rising:
        return (
            f"At {trial}, last quarter, {count(len(more), 'automatic refund')}, {total}, "
            "would have waited."
        )
    changed = sum(pk in more and status in CHANGED for pk, *_, status in rows)
    return (
        f"At {trial}, last quarter, {count(len(more), 'more refund')}, {total}, would have been "
        f"automatic; approvers changed {changed:,} of them."
    )


def advice(currency: str) -> str:
    seen = agreement(agents_drafts().filter(currency=currency), over=QUARTER)
    a_quarter = seen.since is not None and timezone.now() - seen.since >= QUARTER
    if seen.is_too_low:
        return f"{seen} last quarter. That is under {LOWER_UNDER:.0%}: lower the limit."
    if a_quarter and seen.decisions >= ENOUGH_TO_RAISE and (seen.share or 0) > RAISE_ABOVE:
        return f"{seen} last quarter, so the limit can rise."
    so_far = f"{seen} last quarter." if seen.decisions else "No draft has been decided yet."
    return (
        f"{so_far} Keep the limit until over {RAISE_ABOVE:.0%} agree, in {ENOUGH_TO_RAISE} "
        "decisions and a whole quarter."
    )


def _automatic(rows: list[tuple[int, int, datetime, int, str]], most: int, daily: int) -> set[int]:
    lately: dict[int | None, deque[tuple[datetime, int]]] = defaultdict(deque)
    by_day: dict[object, int] = defaultdict(int)
    chosen = set()
    for pk, customer, at, minor, _ in rows:
        theirs, day = lately[customer], midnight(at)
        while theirs and at - theirs[0][0] > LIMIT_PERIOD:
            theirs.popleft()
        if minor + sum(earlier for _, earlier in theirs) <= most and minor + by_day[day] <= daily:
            theirs.append((at, minor))
            by_day[day] += minor
            chosen.add(pk)
    return chosen
