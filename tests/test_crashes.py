"""Exactly once, with real worker processes that die, and servers that restart under them."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from django.db import connection
from django.utils import timezone

from config.home import Home
from config.servers import Postgres
from core import jobs, pulse
from core.models import Job
from desk.sweeper import sweep, sweeping
from tests.support.claude import follow_the_brief
from tests.support.installation import ROOT
from tests.support.shop import ago, until


@pytest.fixture
def plan(shop, claude, stripe, smtp, installation, tmp_path):
    """Runs a worker. Write a step's number to this file to have it killed there."""
    shop.clock.move_to(real_now())
    installation.uses(claude=claude, stripe=stripe, smtp=smtp)
    environment = installation.environment | {"INTERLOCK_LEASE_SECONDS": "1"}
    del environment["INTERLOCK_HOME"]
    command = [sys.executable, "-m", "tests.support.dying_worker", tmp_path / "plan"]
    with subprocess.Popen(
        command, env=os.environ | environment, cwd=ROOT, start_new_session=True
    ) as worker:
        try:
            until(lambda: pulse.is_alive("live"))
            yield tmp_path / "plan"
        finally:
            os.killpg(worker.pid, signal.SIGKILL)


def real_now():
    with connection.cursor() as cursor:
        return cursor.execute("SELECT now()").fetchone()[0]


def charged_twice(shop, stripe):
    buyer = shop.customer()
    buyer.charges = [stripe.charge(None, 40_00) for _ in range(2)]
    for index, charge in enumerate(buyer.charges):
        buyer.pays("40.00", id=charge["id"], processor="stripe", at=ago(days=2, seconds=-index * 5))
    return buyer


def sweep_until_idle():
    def idle():
        sweep()
        return not Job.objects.exclude(kind="embed").exists()

    until(idle)


def assert_one_refund_and_one_reply(ticket, stripe, smtp):
    first, second = (charge["id"] for charge in ticket.buyer.charges)
    assert [one for one in stripe.refunded if one[0] in {first, second}] == [(second, 40_00)]
    assert (ticket.status, ticket.refunds) == ("resolved", [("40.00", "done")])
    assert len(ticket.replies) == 1
    sent = [mail["Message-ID"] for mail in smtp.mails if mail.recipients == [ticket.buyer.address]]
    assert len(set(sent)) == 1
    return len(sent)


def test_the_worker_is_killed_at_each_step(shop, stripe, smtp, plan):
    copies = []
    for step in itertools.count(1):
        buyer = charged_twice(shop, stripe)
        plan.with_suffix(".new").write_text(str(step))
        plan.with_suffix(".new").rename(plan)
        ticket = buyer.writes(work=False)

        # The sweeper is held back until the death, as its wake-ups would count as steps.
        until(lambda: not plan.exists() or not Job.objects.exclude(kind="embed").exists())
        sweep_until_idle()

        copies.append(assert_one_refund_and_one_reply(ticket, stripe, smtp))
        time.sleep(0.1)
        if plan.exists():
            break

    assert step > 24
    # Only death between the mail server's yes and our note of it repeats the one mail.
    assert sum(copies) - len(copies) <= 1


def test_redis_is_flushed_before_every_step(shop, stripe, smtp, plan, claude, monkeypatch):
    def flush(*arguments):
        pulse.broker().flushall()

    stripe.is_down, claude.otherwise = flush, lambda request: flush() or follow_the_brief(request)
    with monkeypatch.context() as lost:
        lost.setattr(jobs, "wake", flush)
        ticket = charged_twice(shop, stripe).writes(work=False)

    sweep_until_idle()

    assert assert_one_refund_and_one_reply(ticket, stripe, smtp) == 1


def test_the_sweeper_wakes_a_waiting_job_once(shop):
    for _ in range(3):
        shop.customer().writes(work=False)
    pulse.broker().flushall()

    for _ in range(5):
        sweep()

    assert pulse.backlog("bulk") == jobs.claimable().filter(queue="bulk").count() >= 3


def test_the_sweeper_stops_with_the_server(shop, monkeypatch):
    monkeypatch.setattr("desk.sweeper.CHORES", {})
    before = set(threading.enumerate())

    with sweeping():
        (thread,) = [one for one in set(threading.enumerate()) - before if "sweep" in one.name]
        until(lambda: pulse.is_alive("sweeper"))

    until(lambda: not thread.is_alive())


def test_every_task_is_delivered_many_times(shop, stripe, smtp, plan):
    tickets = [charged_twice(shop, stripe).writes(work=False) for _ in range(5)]

    def idle():
        pending = list(Job.objects.exclude(kind="embed"))
        for job in pending:
            jobs.wake(job.pk, job.queue)
            jobs.perform(job.pk)  # A second worker, racing the first.
        return not pending

    until(idle)

    assert [assert_one_refund_and_one_reply(one, stripe, smtp) for one in tickets] == [1] * 5


@pytest.mark.parametrize("moment", ["during the lap", "during the refund"])
def test_postgres_crashes(shop, stripe, smtp, plan, claude, moment):
    postgres, crashes = Postgres(Home.from_environment()), []

    def crash_once():
        if not crashes:
            postgres.run("pg_ctl", "stop", "-D", f"{postgres.data}/data", "--mode=immediate")
            crashes.append(timezone.now())

    if moment == "during the lap":
        claude.otherwise = lambda request: crash_once() or follow_the_brief(request)
    else:
        stripe.is_down = lambda method, path: method == "POST" and crash_once()
    ticket = charged_twice(shop, stripe).writes(work=False)
    connection.close()

    until(lambda: crashes)
    until(postgres.is_listening)  # The entry point's watcher starts it again.
    sweep_until_idle()

    assert assert_one_refund_and_one_reply(ticket, stripe, smtp) == 1
