"""Leased work. A job is a row; Celery only wakes a worker to claim it."""

import logging
import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import ClassVar

from celery import current_app
from django.db import connection, transaction
from django.db.models import F, Model, Q, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string
from kombu.exceptions import OperationalError as BrokerError
from redis import RedisError

from core import leases, logs
from core.errors import Refused
from core.leases import Lease, LeaseLost
from core.models import Job

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 8
DELIVERY_RETRY_PERIOD = timedelta(days=3)
MAX_DELIVERY_BACKOFF_SECONDS = 900
MAX_REASON_LENGTH = 300


class Queue(StrEnum):
    MONEY = "money"
    # Whatever someone is waiting for at this moment.
    LIVE = "live"
    # Runs on mail, where a backlog can form, and chores.
    BULK = "bulk"


class TryLater(Refused):
    """An outside service is down or busy. The job runs again, and the attempt counts."""

    def __init__(self, reason: str, *, seconds: float = 0) -> None:
        super().__init__(reason)
        self.seconds = seconds


class DeliveryError(Refused):
    """`destination` did not accept a mail or webhook. `reason` quotes its response."""

    def __init__(self, destination: str, reason: str) -> None:
        self.destination = destination
        self.reason = " ".join(reason.replace("\0", "").split())[:MAX_REASON_LENGTH].rstrip(".")
        super().__init__(f"{destination}: {self.reason}")


class DestinationUnavailableError(DeliveryError):
    """The job is retried for DELIVERY_RETRY_PERIOD, however many attempts that takes."""


class DeliveryRejectedError(DeliveryError):
    """Sending the same payload again cannot succeed, so the job is not retried."""


@dataclass(frozen=True)
class Kind:
    """A kind of job. Its functions are named, so that enqueuing imports no SDK.

    `handler(lease)` may run any number of times. `gives_up(lease, reason)` runs in its place
    after MAX_ATTEMPTS failures, after DELIVERY_RETRY_PERIOD, or at once for a permanent error:
    any `Refused` but TryLater and DestinationUnavailableError. A kind with a `payload_model`
    keeps its job for a manual retry instead. A kind with neither is retried indefinitely.
    """

    name: str
    queue: Queue
    handler: str
    gives_up: str | None = None
    # What its subject is called in the log.
    subject: str = "subject"
    # The model whose row, with the subject as its primary key, is the payload to deliver.
    payload_model: type[Model] | None = None

    known: ClassVar[dict[str, Kind]] = {}

    def __post_init__(self) -> None:
        self.known[self.name] = self

    def delete_payload(self, subject: str) -> None:
        assert self.payload_model
        self.payload_model._default_manager.filter(pk=subject).delete()

    def enqueue(
        self, subject: int | str, *, at: datetime | None = None, queue: Queue | None = None
    ) -> None:
        """Ask for this work, now or `at` a later time. If it is running, it runs once more."""
        queue = queue or self.queue
        with connection.cursor() as cursor:
            cursor.execute(
                """
                INSERT INTO core_job (kind, subject, queue, due_at, fence, attempts)
                VALUES (%s, %s, %s, %s, 0, 0)
                ON CONFLICT (subject, kind)
                DO UPDATE SET due_at = LEAST(core_job.due_at, excluded.due_at)
                RETURNING id
                """,
                [self.name, str(subject), queue.value, at or timezone.now()],
            )
            (job_id,) = cursor.fetchone()
        if at is None:
            transaction.on_commit(partial(wake, job_id, queue), robust=True)


def wake(job_id: int, queue: str) -> None:
    try:
        current_app.send_task("perform", [job_id], queue=queue, ignore_result=True)
    except (BrokerError, RedisError) as error:
        logger.warning("Job %s waits for the sweeper: Redis is away (%s)", job_id, error)


def claimable() -> QuerySet[Job]:
    now = timezone.now()
    return Job.objects.filter(Q(leased_until=None, due_at__lte=now) | Q(leased_until__lte=now))


def perform(job_id: int) -> None:
    """Do a job if it is due and free. Waking it twice, or early, does nothing."""
    lease = leases.claim(job_id)
    if lease is None:
        return
    kind = Kind.known[lease.kind]
    with leases.kept_alive(lease), logs.about(job=kind.name, **{kind.subject: lease.subject}):
        try:
            _handle(kind, lease)
        except LeaseLost:
            logger.warning("%s %s was taken over by another worker", kind.name, lease.subject)
        except DeliveryError as error:
            # The reason can include a recipient's address, so it is not logged.
            logger.warning("%s %s was not delivered", kind.name, lease.subject)
            _record_delivery_error(lease, error)
        except TryLater as error:
            logger.warning("%s %s will be tried again: %s", kind.name, lease.subject, error)
            _postpone(lease, seconds=error.seconds)
        except Exception:
            logger.exception("%s %s crashed, and will be tried again", kind.name, lease.subject)
            _postpone(lease)
        else:
            _finish(lease)


def _handle(kind: Kind, lease: Lease) -> None:
    if not (kind.gives_up or kind.payload_model):
        import_string(kind.handler)(lease)
        return
    failure = Refused("it kept failing; the worker's log says why")
    # Attempts are counted on claiming, so a job that kills its worker also comes to an end.
    if lease.attempts <= MAX_ATTEMPTS:
        try:
            import_string(kind.handler)(lease)
        except Refused as error:
            if _is_retryable(lease, error):
                raise
            failure = error
        else:
            return
    if kind.gives_up:
        import_string(kind.gives_up)(lease, str(failure))
    elif isinstance(failure, DeliveryError):
        raise DeliveryRejectedError(failure.destination, failure.reason)
    else:
        raise DeliveryRejectedError("The worker", str(failure))


def _is_retryable(lease: Lease, error: Refused) -> bool:
    if isinstance(error, DestinationUnavailableError):
        return _get_failing_duration(lease) < DELIVERY_RETRY_PERIOD
    return isinstance(error, TryLater) and lease.attempts < MAX_ATTEMPTS


def _get_failing_duration(lease: Lease) -> timedelta:
    return timezone.now() - lease.failing_since if lease.failing_since else timedelta()


def _record_delivery_error(lease: Lease, error: DeliveryError) -> None:
    """Schedule the next attempt, or leave `due_at` empty if there is none."""
    due_at = None
    if isinstance(error, DestinationUnavailableError):
        # The backoff grows with the duration, because `attempts` counts only consecutive crashes.
        seconds = _get_failing_duration(lease).total_seconds() / 2
        backoff = min(max(seconds, 2), MAX_DELIVERY_BACKOFF_SECONDS) * random.uniform(1, 1.5)
        due_at = timezone.now() + timedelta(seconds=backoff)
    lease.row().update(
        leased_until=None,
        due_at=due_at,
        attempts=0,
        destination=error.destination,
        last_error=error.reason,
        failing_since=lease.failing_since or timezone.now(),
    )


def _postpone(lease: Lease, *, seconds: float = 0) -> None:
    backoff = min(2 ** min(lease.attempts, 12), 3600) * random.uniform(1, 1.5)
    due_at = timezone.now() + timedelta(seconds=max(seconds, backoff))
    connection.close()  # The failure may have been this connection's.
    lease.row().update(leased_until=None, due_at=due_at)


def _finish(lease: Lease) -> None:
    with connection.cursor() as cursor:
        finished = "DELETE FROM core_job WHERE id = %s AND fence = %s AND due_at IS NULL"
        cursor.execute(finished, [lease.job_id, lease.fence])
        deleted = cursor.rowcount
    if not deleted and lease.row().update(
        leased_until=None,
        attempts=0,
        fence=F("fence") + 1,
        destination="",
        last_error="",
        failing_since=None,
    ):
        wake(lease.job_id, lease.queue)
