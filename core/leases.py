"""A worker's hold on a job. It is short and renewed, so a dead worker's jobs are soon free."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from django.conf import settings
from django.db import Error, connection
from django.db.models import QuerySet
from django.utils import timezone

from core.compiled import compiled
from core.models import Job

logger = logging.getLogger(__name__)

_held: set[Lease] = set()


class LeaseLost(Exception):
    """Another worker has the job now."""


@dataclass(frozen=True)
class Lease:
    job_id: int
    fence: int
    kind: str
    subject: str
    attempts: int
    queue: str
    failing_since: datetime | None = None

    def row(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job_id, fence=self.fence)

    def check(self) -> None:
        """Call under the subject's lock, before writing."""
        if not _still_held(self.job_id, self.fence):
            raise LeaseLost


@compiled
def _still_held(job_id: int, fence: int) -> QuerySet[Job, tuple[int]]:
    return Job.objects.filter(pk=job_id, fence=fence).values_list("pk")


def claim(job_id: int) -> Lease | None:
    with connection.cursor() as cursor:
        cursor.execute(
            """
            UPDATE core_job
            SET leased_until = %(until)s, due_at = NULL, fence = fence + 1, attempts = attempts + 1
            WHERE id = %(id)s
              AND (leased_until <= %(now)s OR leased_until IS NULL AND due_at <= %(now)s)
              AND NOT EXISTS (SELECT FROM core_restore WHERE reconciled_at IS NULL)
            RETURNING id, fence, kind, subject, attempts, queue, failing_since
            """,
            {"id": job_id, "now": timezone.now(), "until": _next_expiry()},
        )
        row = cursor.fetchone()
    return Lease(*row) if row else None


@contextmanager
def kept_alive(lease: Lease) -> Iterator[None]:
    _start_renewing()
    _held.add(lease)
    try:
        yield
    finally:
        _held.discard(lease)


def renew_held() -> None:
    held = _held.copy()
    if not held:
        return
    with connection.cursor() as cursor:
        # Skipping locked rows keeps this out of every deadlock. The next round gets them.
        cursor.execute(
            """
            UPDATE core_job SET leased_until = %s WHERE id IN (
                SELECT id FROM core_job
                WHERE (id, fence) IN (SELECT * FROM unnest(%s::bigint[], %s::bigint[]))
                  AND leased_until IS NOT NULL
                FOR UPDATE SKIP LOCKED
            )
            """,
            [_next_expiry(), [lease.job_id for lease in held], [lease.fence for lease in held]],
        )


def release_held() -> None:
    """For a worker that is about to stop. Its fence moves on, so it can write nothing more."""
    for lease in _held.copy():
        lease.row().update(
            leased_until=None,
            due_at=timezone.now(),
            fence=lease.fence + 1,
            attempts=lease.attempts - 1,
        )


@cache
def _start_renewing() -> None:
    def renew_for_ever() -> None:
        while True:
            time.sleep(settings.LEASE_SECONDS / 4)
            try:
                renew_held()
            except Error as error:
                logger.warning("Leases were not renewed: %s", error)
            finally:
                connection.close()

    threading.Thread(target=renew_for_ever, daemon=True).start()


def _next_expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)
