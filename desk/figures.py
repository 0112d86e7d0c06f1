"""The dashboard's figures. Each comes from one query over the period."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import Aggregate, Count, DurationField, F, FloatField, Min, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone

from agent.models import Run
from approvals.models import Proposal
from billing.models import Reason, Refund, Source
from core.formats import midnight
from core.money import Money
from evals.backtest import agents_drafts, agreement
from tickets.models import Ticket

ALONE = Q(status=Ticket.Status.RESOLVED, touched=False, replied_at__isnull=False)


class Percentile(Aggregate):
    template = "percentile_cont(%(share)s) WITHIN GROUP (ORDER BY %(expressions)s)"


@dataclass(frozen=True)
class Day:
    on: date
    tickets: int
    alone: int
    cents: float


def tickets_between(start: datetime, end: datetime) -> QuerySet[Ticket]:
    return Ticket.objects.filter(created_at__range=(start, end), merged_into=None).exclude(
        origin=Ticket.Origin.IMPORTED
    )


def our_refunds() -> QuerySet[Refund]:
    return Refund.objects.filter(source=Source.INTERLOCK)


def oldest_waiting() -> datetime | None:
    waiting = Ticket.objects.filter(
        status__in=[Ticket.Status.WAITING_APPROVAL, Ticket.Status.WITH_STAFF]
    )
    oldest: datetime | None = waiting.exclude(snoozed_until__gt=timezone.now()).aggregate(
        first=Min("waiting_since")
    )["first"]
    return oldest


def figures(days: int) -> dict[str, Any]:
    now = timezone.now()
    start = midnight(now) - timedelta(days=days - 1)
    tickets, runs = tickets_between(start, now), Run.objects.filter(started_at__gte=start)
    totals = tickets.aggregate(
        all=Count("pk"),
        answered=Count("replied_at"),
        alone=Count("pk", filter=ALONE),
        reopened=Count("pk", filter=Q(reopened__gt=0)),
        to_reply=_median(F("replied_at") - F("created_at")),
        samples=Count("pk", filter=Q(origin=Ticket.Origin.SAMPLE)),
    )
    used = runs.aggregate(
        conversations=Count("ticket", distinct=True),
        **{
            f"all_{name}": Sum(name, default=0)
            for name in ("microdollars", "input_tokens", "cached_tokens")
        },
    )
    decided = Proposal.objects.filter(
        created_at__gte=start, decided_by__isnull=False, is_an_edit=False
    )
    return {
        **totals,
        **decided.aggregate(
            decisions=Count("pk"), to_decide=_median(F("decided_at") - F("created_at"))
        ),
        "alone_share": _share(totals["alone"], totals["all"]),
        "reopen_share": _share(totals["reopened"], totals["answered"]),
        "cents_each": _share(used["all_microdollars"] / 10_000, used["conversations"]),
        "cache_share": _share(used["all_cached_tokens"], used["all_input_tokens"]),
        "agreement": agreement(agents_drafts(), over=now - start),
        "oldest": oldest_waiting(),
        "days": _by_day(tickets, runs, start.date(), days),
        "refunds": _refunds_by_reason(start),
    }


def cost_at_p95(since: datetime) -> tuple[int, float]:
    """How many conversations there were, and what the dearest but a twentieth cost, in cents."""
    each = (
        Run.objects.filter(started_at__gte=since)
        .values("ticket")
        .annotate(cost=Sum("microdollars"))
    )
    found = each.aggregate(
        all=Count("ticket"), p95=Percentile("cost", share=0.95, output_field=FloatField())
    )
    return found["all"], (found["p95"] or 0) / 10_000


def _median(duration: Any) -> Percentile:
    return Percentile(duration, share=0.5, output_field=DurationField())


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _by_day(tickets: QuerySet[Ticket], runs: QuerySet[Run], first: date, days: int) -> list[Day]:
    volume = tickets.values_list(TruncDate("created_at")).annotate(
        all=Count("pk"), alone=Count("pk", filter=ALONE)
    )
    spend = (
        runs.order_by()
        .values_list(TruncDate("started_at"))
        .annotate(each=Sum("microdollars") / Count("ticket", distinct=True))
    )
    counts, costs = {on: (total, alone) for on, total, alone in volume}, dict(spend)
    period = (first + timedelta(days=number) for number in range(days))
    return [Day(on, *counts.get(on, (0, 0)), costs.get(on, 0) / 10_000) for on in period]


def _refunds_by_reason(start: datetime) -> list[dict[str, Any]]:
    made = our_refunds().filter(created_at__gte=start, state=Refund.State.SUCCEEDED)
    sums = (
        made.values_list("reason", "currency")
        .annotate(all=Count("pk"), total=Sum("minor"))
        .order_by("-all")
    )
    return [
        {"reason": Reason(reason).label, "count": number, "total": Money(total, currency)}
        for reason, currency, number, total in sums
    ]
