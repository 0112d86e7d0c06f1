"""Processes that run trials, each in a scratch home with a database of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from django.conf import settings

from core.errors import Refused
from evals.trial import Trial

type Worker = subprocess.Popen[str]


def run_trials(
    requests: Sequence[dict[str, Any]], *, processes: int, model: str
) -> Iterator[Trial]:
    """In the order of the requests."""
    idle: SimpleQueue[Worker] = SimpleQueue()

    def run(request: dict[str, Any]) -> Trial:
        worker = idle.get()
        assert worker.stdin
        assert worker.stdout
        try:
            print(json.dumps(request), file=worker.stdin, flush=True)
            if answer := worker.stdout.readline():
                return Trial.model_validate_json(answer)
            raise Refused("A process that runs cases has stopped.")
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        processes = max(min(processes, len(requests)), 1)
        for _ in range(processes):
            idle.put(stack.enter_context(_worker(model)))
        threads = ThreadPoolExecutor(processes)
        stack.callback(threads.shutdown, cancel_futures=True)
        yield from threads.map(run, requests)


@contextmanager
def _worker(model: str) -> Iterator[Worker]:
    with tempfile.TemporaryDirectory(prefix="interlock-eval-") as home:
        # The marker also hides the database, mail, Stripe and shop variables from it.
        (Path(home) / "scratch").touch()
        with subprocess.Popen(
            [sys.executable, "-m", "config", "run_trials", model],
            env=os.environ | {"INTERLOCK_HOME": home},
            cwd=settings.BASE_DIR,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as worker:
            yield worker
