"""What a run does when the model fails. A wait is a job that is due later, and holds no worker."""

import random
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, F, Q
from django.utils import timezone

from agent.jobs import ANSWER, schedule_model_probe
from agent.models import Ending, Lap, Run
from agent.spending import is_spend_cap_reached
from agent.stops import ModelTrouble, NoAccess, RateLimited, Stop
from core.alerts import AlertType, clear_alert, raise_alert
from core.formats import midnight
from core.models import Alert, Levers
from tickets.models import Message
from tickets.services.transitions import Status, add_note, assign_to_agent, lock_ticket

RATE_LIMIT_PATIENCE = timedelta(hours=1)
# A ticket that fails while others succeed is not brought back for ever.
MOST_RUNS_TO_RESUME = 6


def step_down(run: Run, trouble: ModelTrouble, *, step: int) -> Stop | None:
    """How the run ends, or None if it will be taken up again."""
    if isinstance(trouble, NoAccess):
        advice = "Tickets go to staff until it works again. `interlock doctor` says what to fix."
        raise_alert(AlertType.MODEL_ACCESS_ERROR, f"{trouble}\n{advice}")
        schedule_model_probe()
    elif isinstance(trouble, RateLimited):
        if timezone.now() - run.started_at < RATE_LIMIT_PATIENCE:
            _come_back(run, trouble.seconds or 30)
            return None
    elif run.retried_step != step:
        Run.objects.filter(pk=run.pk).update(retried_step=step)
        _come_back(run, trouble.seconds or 2)
        return None
    elif not run.fallback:
        return Stop(Ending.FELL_BACK)
    return Stop(Ending.UNAVAILABLE, str(trouble))


def resume_after_outage(*, working_since: datetime | None = None) -> None:
    """Once the model can be used again, take back the tickets that no person has touched.

    `working_since` is the time of a successful probe. By default it is that of the last answer.
    """
    answered = Lap.objects.filter(purpose=Lap.Purpose.WORK, run__fallback=False).order_by("-pk")
    working_since = working_since or answered.values_list("run__started_at", flat=True).first()
    alerts = Alert.objects.filter(name=AlertType.MODEL_ACCESS_ERROR)
    if working_since and alerts.filter(since__lt=working_since).exists():
        clear_alert(AlertType.MODEL_ACCESS_ERROR)
    levers = Levers.current()
    usable_since = max(filter(None, [working_since, _get_cap_renewal_time(levers)]), default=None)
    if usable_since is None or is_spend_cap_reached(levers):
        return
    for ticket_id, revision in _list_stranded_tickets(usable_since):
        with transaction.atomic():
            ticket = lock_ticket(ticket_id)
            if ticket.revision == revision and not ticket.owner_id:
                assign_to_agent(ticket, reason="the model works again")
                add_note(ticket, "The model works again, so the agent has taken this back.")


def _get_cap_renewal_time(levers: Levers) -> datetime | None:
    """When the daily spend cap last changed or started a new day. None if there was never one."""
    previous = Levers.objects.exclude(daily_dollars=levers.daily_dollars).order_by("pk").last()
    times = [] if levers.daily_dollars is None else [midnight(timezone.now())]
    if previous:
        times.append(Levers.objects.filter(pk__gt=previous.pk).earliest("pk").created_at)
    return max(times, default=None)


def _list_stranded_tickets(usable_since: datetime) -> list[tuple[int, int]]:
    """Return (id, revision) of tickets that only the customer has changed since a failed run."""
    # The run's escalation is one revision. Each later one must be that of an inbound message.
    later_messages = Q(
        ticket__messages__direction=Message.Direction.IN,
        ticket__messages__revision__gt=F("revision") + 1,
    )
    failed_runs = Q(ticket__runs__ending__in=[Ending.UNAVAILABLE, Ending.FELL_BACK]) | Q(
        ticket__runs__fallback=True
    )
    runs = Run.objects.filter(
        Q(ending=Ending.UNAVAILABLE) | Q(fallback=True, ending=Ending.HANDED_OFF),
        started_at__range=(usable_since - timedelta(days=3), usable_since),
        ticket__status=Status.WITH_STAFF,
        ticket__owner=None,
    ).alias(
        message_count=Count("ticket__messages__revision", filter=later_messages, distinct=True),
        failed_run_count=Count("ticket__runs", filter=failed_runs, distinct=True),
    )
    runs = runs.filter(
        message_count=F("ticket__revision") - F("revision") - 1,
        failed_run_count__lte=MOST_RUNS_TO_RESUME,
    )
    rows = runs.values_list("pk", "ticket", "ticket__revision")[:200]
    return [(ticket_id, revision) for _, ticket_id, revision in rows]


def _come_back(run: Run, seconds: float) -> None:
    # Spread out, so that a burst does not come back as one.
    wait = timedelta(seconds=seconds + random.uniform(0, min(seconds, 10)))
    ANSWER.enqueue(run.ticket_id, at=timezone.now() + wait)
