"""Deliveries that are being retried or have failed: their alerts, and manual retries."""

import re
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Max, Min, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from core.alerts import AlertType, raise_alert
from core.jobs import Kind
from core.models import Alert, Job

ALERT_DELAY = timedelta(minutes=2)
FAILED_JOB_RETENTION = timedelta(days=30)

_IS_FAILED = Q(due_at=None, leased_until=None)


def get_undelivered_jobs() -> QuerySet[Job]:
    return Job.objects.exclude(destination="")


def get_retrying_jobs() -> QuerySet[Job]:
    return get_undelivered_jobs().exclude(_IS_FAILED)


def get_failed_jobs() -> QuerySet[Job]:
    return get_undelivered_jobs().filter(_IS_FAILED)


def summarize_jobs(jobs: QuerySet[Job]) -> list[Any]:
    """Return `job_count`, `since` and one `error` for each `destination` among `jobs`."""
    return list(
        jobs.values("destination")
        .annotate(job_count=Count("pk"), since=Min("failing_since"), error=Max("last_error"))
        .order_by("destination")
    )


@transaction.atomic
def retry_jobs(jobs: QuerySet[Job]) -> int:
    """Make `jobs` due now and return their count. A failed job starts a new retry period."""
    job_ids = list(jobs.values_list("pk", flat=True))
    selected = Job.objects.filter(pk__in=job_ids)
    selected.filter(_IS_FAILED).update(failing_since=timezone.now())
    return selected.update(due_at=timezone.now())  # The sweeper dispatches them.


@transaction.atomic
def discard_failed_jobs(jobs: QuerySet[Job]) -> int:
    """Delete those of `jobs` that have failed, with their payloads, and return their count."""
    failed_jobs = list(jobs.filter(_IS_FAILED).select_for_update())
    for job in failed_jobs:
        Kind.known[job.kind].delete_payload(job.subject)
        job.delete()
    return len(failed_jobs)


def discard_expired_jobs() -> None:
    cutoff = timezone.now() - FAILED_JOB_RETENTION
    discard_failed_jobs(get_failed_jobs().filter(failing_since__lt=cutoff))


def update_delivery_alerts() -> None:
    """Keep one alert for each destination, from its first error until its last job is gone."""
    _update_alerts(AlertType.DELIVERY_OUTAGE, get_retrying_jobs(), delay=ALERT_DELAY)
    _update_alerts(AlertType.DELIVERY_FAILURE, get_failed_jobs(), delay=timedelta())


def _update_alerts(alert_type: AlertType, jobs: QuerySet[Job], *, delay: timedelta) -> None:
    episodes = summarize_jobs(jobs)
    destinations = [episode["destination"] for episode in episodes]
    Alert.objects.filter(name=alert_type).exclude(key__in=destinations).delete()
    for episode in episodes:
        if episode["since"] <= timezone.now() - delay:
            # A response can quote a customer's address, and alerts go to a third party's webhook.
            error = re.sub(r"\S+@\S+", "(address)", episode["error"])
            raise_alert(
                alert_type,
                f"{episode['destination']}: {error} "
                f"({episode['job_count']} undelivered).\n"
                f"Outbox: {settings.PUBLIC_URL}{reverse('outbox')}\n"
                f"Runbook: {settings.PUBLIC_URL}{reverse('runbook')}#{alert_type.runbook_anchor}",
                key=episode["destination"],
            )
