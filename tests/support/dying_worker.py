"""A real Celery worker that kills itself at a chosen step, and is then replaced at once.

The steps are the moments just before and just after each commit. The file named by the first
argument holds the number of the step to die at, and is removed on dying.
"""

import itertools
import os
import signal
import sys
import threading
from importlib import import_module
from pathlib import Path

import django
import psycopg

from config.celery import app

plan = Path(sys.argv[1])
steps = {}


def step():
    if not threading.current_thread().name.startswith("ThreadPool") or not plan.exists():
        return
    last = int(plan.read_text())
    if next(steps.setdefault(last, itertools.count(1))) == last:
        plan.unlink()
        os.kill(os.getpid(), signal.SIGKILL)


def with_steps(method, commits):
    def stepped(self, *arguments, **options):
        if not commits(self, *arguments):
            return method(self, *arguments, **options)
        step()
        result = method(self, *arguments, **options)
        step()
        return result

    return stepped


def writes_at_once(cursor, query, *parameters):
    return cursor.connection.autocommit and str(query).lstrip()[:6] in {
        "INSERT",
        "UPDATE",
        "DELETE",
    }


psycopg.Connection.commit = with_steps(psycopg.Connection.commit, lambda connection: True)
psycopg.Cursor.execute = with_steps(psycopg.Cursor.execute, writes_at_once)

django.setup()
for module in ("agent.runs", "agent.claude", "approvals.executor", "billing.stripe.processor"):
    import_module(module)
sys.modules["agent.claude"].price({"input_tokens": 1, "output_tokens": 1}, "claude-haiku-5-5")

# Each replacement would spend a second on loading the embedding model.
import_module("memory.vectors").embed_some = lambda lease: None

while os.fork():
    os.wait()
app.worker_main(["--quiet", "worker", "--pool=threads", "-c1", "--queues=live,money,bulk"])
