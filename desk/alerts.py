"""What on call is alerted to. A check returns the alert's text, or None if it does not fire."""

from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db.models import CharField, Count, Exists, OuterRef, Q
from django.db.models.functions import Cast
from django.urls import reverse
from django.utils import timezone

from agent.models import Ending, Lap, Run
from agent.spending import is_spend_cap_reached
from core import jobs
from core.alerts import AlertType, clear_alert, raise_alert
from core.models import Job, Levers
from desk.figures import cost_at_p95, our_refunds, tickets_between
from evals.backtest import agents_drafts, agreement
from tickets.jobs import DELIVER
from tickets.models import Message

WEEK, DAY = timedelta(days=7), timedelta(days=1)
STUCK_AFTER = timedelta(minutes=10)
ENOUGH = 200
ENOUGH_REFUNDS = 20


def get_escalation_rate_alert() -> str | None:
    weeks = [
        tickets_between(end - WEEK, end).aggregate(
            all=Count("pk"), escalated=Count("pk", filter=Q(touched=True))
        )
        for end in (timezone.now() - WEEK, timezone.now())
    ]
    if min(week["all"] for week in weeks) < ENOUGH:
        return None
    before, now = (100 * week["escalated"] / week["all"] for week in weeks)
    text = f"{now:.0f}% of tickets needed a person this week, and {before:.0f}% the week before."
    return text if abs(now - before) >= 5 else None


def get_refund_rate_alert() -> str | None:
    weeks = [
        (
            our_refunds().filter(created_at__range=(end - WEEK, end)).count(),
            tickets_between(end - WEEK, end).count(),
        )
        for end in (timezone.now() - WEEK, timezone.now())
    ]
    if min(tickets for _, tickets in weeks) < ENOUGH or weeks[1][0] < ENOUGH_REFUNDS:
        return None
    before, now = (1000 * refunds / tickets for refunds, tickets in weeks)
    text = f"{now:.0f} refunds per 1,000 tickets this week, and {before:.0f} the week before."
    return text if now >= 1.5 * before else None


def get_conversation_cost_alert() -> str | None:
    conversations, cents = cost_at_p95(timezone.now() - DAY)
    text = f"In the last day a conversation cost {cents:.0f} cents at p95."
    return text if conversations >= 40 and cents > 15 else None


def get_invalid_output_alert() -> str | None:
    odd = Lap.objects.filter(run=OuterRef("pk")).exclude(
        Q(model="") | Q(stop_reason__in=["tool_use", "end_turn"])
    )
    bad = Q(ending__in=[Ending.UNUSABLE, Ending.REPLY_REFUSED]) | Q(Exists(odd))
    runs = Run.objects.filter(started_at__gte=timezone.now() - DAY).aggregate(
        all=Count("pk"), bad=Count("pk", filter=bad)
    )
    if runs["all"] < 100 or runs["bad"] <= 0.02 * runs["all"]:
        return None
    return f"{runs['bad']} of the last day's {runs['all']} runs had invalid output or a refusal."


def get_approver_agreement_alert() -> str | None:
    weekly_agreement = agreement(agents_drafts(), over=WEEK)
    return f"{weekly_agreement} this week." if weekly_agreement.is_too_low else None


def get_overdue_work_alert() -> str | None:
    long_ago = timezone.now() - STUCK_AFTER
    late = jobs.claimable().filter(Q(due_at__lt=long_ago) | Q(leased_until__lt=long_ago))
    moving = Job.objects.filter(leased_until__gt=timezone.now()).values("queue")
    if late.exclude(queue__in=moving).exists():
        return "Work that was due over ten minutes ago has not been taken up."
    # A reply that has a job is covered by the check above, or by the delivery alerts.
    jobs_of_ticket = Job.objects.filter(
        kind=DELIVER.name, subject=Cast(OuterRef("ticket"), CharField())
    )
    unsent = Message.objects.filter(
        ~Exists(jobs_of_ticket), delivery=Message.Delivery.QUEUED, created_at__lt=long_ago
    )
    failed = Message.objects.filter(
        delivery=Message.Delivery.FAILED, created_at__gt=timezone.now() - timedelta(hours=1)
    )
    return "Replies are not leaving the outbox." if unsent.exists() or failed.count() >= 5 else None


def get_spend_cap_alert() -> str | None:
    levers = Levers.current()
    return (
        f"The models have cost ${levers.daily_dollars} today, so tickets go to staff."
        if is_spend_cap_reached(levers)
        else None
    )


CHECKS: dict[AlertType, Callable[[], str | None]] = {
    AlertType.ESCALATION_RATE_CHANGE: get_escalation_rate_alert,
    AlertType.REFUND_RATE_INCREASE: get_refund_rate_alert,
    AlertType.HIGH_CONVERSATION_COST: get_conversation_cost_alert,
    AlertType.INVALID_MODEL_OUTPUT: get_invalid_output_alert,
    AlertType.LOW_APPROVER_AGREEMENT: get_approver_agreement_alert,
    AlertType.OVERDUE_WORK: get_overdue_work_alert,
    AlertType.DAILY_SPEND_CAP: get_spend_cap_alert,
}


def check_alerts() -> None:
    for alert_type, check in CHECKS.items():
        if text := check():
            runbook = f"{settings.PUBLIC_URL}{reverse('runbook')}#{alert_type.runbook_anchor}"
            levers = settings.PUBLIC_URL + reverse("admin:core_levers_changelist")
            raise_alert(alert_type, f"{text}\nRunbook: {runbook}\nLevers: {levers}")
        else:
            clear_alert(alert_type)
