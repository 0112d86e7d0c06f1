"""Wakes whatever was dropped or has come due, and starts the chores that recur."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection
from django.db.models import F
from django.utils.module_loading import import_string

from core import jobs, pulse

logger = logging.getLogger(__name__)

NAME = "sweeper"
BATCH = 200
# Each is quick, and harmless to run on several hosts. The number is the seconds between runs.
CHORES = {
    "tickets.mail.imap.poll_all": settings.POLL_SECONDS,
    "approvals.reminders.send_reminders": 60,
    "tickets.reminders.send_ticket_reminders": 600,
    "agent.retention.forget_old_laps": 60,
    "desk.alerts.check_alerts": 300,
    "core.outages.update_delivery_alerts": 15,
    "core.outages.discard_expired_jobs": 3600,
    "tickets.services.filtered_mail.delete_expired_mail": 3600,
    "approvals.returns.expire_returns": 3600,
    "agent.ladder.resume_after_outage": 30,
    "memory.vectors.embed_if_needed": 30,
    "memory.help_centres.read_those_due": 600,
    "approvals.remote.refresh_all": 3600,
    "desk.api.access.forget_old_answers": 3600,
    "desk.sign_in.forget_old_sessions": 3600,
}


def sweep() -> None:
    for queue in jobs.Queue:
        due = jobs.claimable().filter(queue=queue).order_by(F("due_at").asc(nulls_first=True))
        oldest = list(due.values_list("pk", flat=True)[:BATCH])
        # Only as many as Redis lacks: waking a job twice wastes a worker that is already behind.
        for job_id in oldest[: max(len(oldest) - pulse.backlog(queue), 0)]:
            jobs.wake(job_id, queue)
    pulse.beat(NAME)


@contextmanager
def sweeping() -> Iterator[None]:
    """Stops on leaving, or it would connect again to a database that is shutting down."""
    stopped = threading.Event()
    thread = threading.Thread(target=_sweep_until, args=[stopped], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join(timeout=1)  # A chore that waits on a mail server is left behind.


def _sweep_until(stopped: threading.Event) -> None:
    next_run = dict.fromkeys(CHORES, 0.0)
    while not stopped.is_set():
        _try(sweep)
        for chore, seconds in CHORES.items():
            if time.monotonic() >= next_run[chore] and not stopped.is_set():
                next_run[chore] = time.monotonic() + seconds
                _try(import_string(chore))
        stopped.wait(pulse.INTERVAL_SECONDS)


def _try(chore: Callable[[], None]) -> None:
    try:
        chore()
    except Exception as error:  # Postgres or Redis may be back by the next round.
        logger.warning("%s failed: %r", chore.__name__, error)
    finally:
        connection.close()
