"""What a Celery worker loads."""

import os
import threading
import time
from typing import Any

from celery import current_app, shared_task, signals
from django.db import connection

from core import jobs, leases, pulse

SECONDS_TO_FINISH = 7


@shared_task(name="perform")
def perform(job_id: int) -> None:
    try:
        jobs.perform(job_id)
    finally:
        connection.close()


@signals.worker_ready.connect
def start_pulse(**kwargs: Any) -> None:
    queues = list(current_app.amqp.queues.consume_from)

    def beat_for_ever() -> None:
        while True:
            for queue in queues:
                pulse.beat(queue)
            time.sleep(pulse.INTERVAL_SECONDS)

    threading.Thread(target=beat_for_ever, daemon=True).start()


@signals.worker_shutting_down.connect
def finish_or_release(**kwargs: Any) -> None:
    def release_and_exit() -> None:
        try:
            leases.release_held()
        finally:
            os._exit(0)  # Threads that wait on a model cannot be interrupted.

    timer = threading.Timer(SECONDS_TO_FINISH, release_and_exit)
    timer.daemon = True
    timer.start()
