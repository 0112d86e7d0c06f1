"""Prometheus metrics. They are read from Postgres, so every host gives the same."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Min, Sum
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from agent.models import Run
from core import jobs
from core.models import Alert
from desk.figures import our_refunds
from tickets.models import Ticket


class Figures(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = timezone.now()
        unresolved = Ticket.objects.filter(
            status__in=set(Ticket.Status) - {Ticket.Status.RESOLVED}
        ).values_list("status")
        runs = Run.objects.filter(started_at__gte=now - timedelta(hours=1)).order_by()
        refunds = (
            our_refunds().filter(created_at__gte=now - timedelta(hours=1)).values_list("currency")
        )
        oldest = [
            (status, (now - at).total_seconds())
            for status, at in unresolved.annotate(Min("waiting_since"))
        ]
        spend = [
            (model, total / 10**6)
            for model, total in runs.values_list("model").annotate(Sum("microdollars"))
        ]
        yield _gauge("tickets", "Unresolved tickets", "status", unresolved.annotate(Count("pk")))
        yield _gauge("oldest_ticket_seconds", "The longest wait", "status", oldest)
        yield _gauge(
            "jobs_due",
            "Work that awaits a worker",
            "queue",
            jobs.claimable().values_list("queue").annotate(Count("pk")),
        )
        yield _gauge(
            "runs_last_hour", "Runs", "ending", runs.values_list("ending").annotate(Count("pk"))
        )
        yield _gauge("model_dollars_last_hour", "Spend on runs", "model", spend)
        yield _gauge(
            "refunded_last_hour", "In minor units", "currency", refunds.annotate(Sum("minor"))
        )
        yield _gauge(
            "alert",
            "Alerts that are raised",
            "name",
            Alert.objects.values_list("name").annotate(Count("pk")),
        )


@login_not_required
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        raise Http404
    if not constant_time_compare(
        request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}"
    ):
        return HttpResponse(status=401)
    return HttpResponse(generate_latest(Figures()), content_type=CONTENT_TYPE_LATEST)


def _gauge(name: str, meaning: str, label: str, values: Any) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"interlock_{name}", meaning, labels=[label])
    for key, value in values:
        gauge.add_metric([key], value)
    return gauge
