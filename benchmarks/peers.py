"""CPU for ticket 4187, from accepted to replied, beside LangGraph and DBOS; and a kill trial."""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

import psutil

from benchmarks.rig import rig, spread

ROUNDS, BATCH, AT_ONCE = 7, 64, 8
PEERS = ("langgraph", "dbos")


def main():
    with rig() as shop:
        from django.db import connection

        commands, workers, ways = {}, {}, {}
        for name in (*PEERS, "plain"):
            connection.cursor().execute(f"CREATE DATABASE {name}")
            url = f"postgresql://interlock@/{name}?host={shop.home.sockets}"
            commands[name] = [sys.executable, "-m", "benchmarks.peer", name, url]
            workers[name] = subprocess.Popen(
                commands[name],
                env=os.environ | shop.up.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            ways[name] = partial(by_peer, workers[name]), [workers[name].pid]
        ours = [os.getpid(), shop.up.process.pid, server_pid(shop, "redis-server")]
        ways |= {
            "ours": (partial(by_us, shop, ""), ours),
            "ours, seven calls": (partial(by_us, shop, " steps=6"), ours),
        }
        costs, postgres = defaultdict(list), server_pid(shop, "postgres")
        for _ in range(ROUNDS + 1):
            for name, (work, pids) in ways.items():
                tickets = shop.customers(BATCH)
                before = cpu([*pids, postgres])
                work(tickets)
                costs[name].append(1000 * (cpu([*pids, postgres]) - before) / BATCH)
                wait_for_mail(shop, tickets)
        for worker in workers.values():
            worker.communicate()
        report({name: measured[1:] for name, measured in costs.items()})
        shop.up.press_ctrl_c()
        kill_trials(shop, commands)


def report(costs):
    better = [min(pair) for pair in zip(*(costs[name] for name in PEERS), strict=True)]
    for name, measured in costs.items():
        ratios = [one / other for one, other in zip(measured, better, strict=True)]
        print(
            f"{name}: {spread(measured, '{:.0f}')} ms a ticket, {spread(ratios)} of the better peer"
        )


def by_peer(worker, tickets):
    print(
        json.dumps([(address, f"{text} steps=7") for address, text in tickets]),
        file=worker.stdin,
        flush=True,
    )
    assert worker.stdout.readline()


def by_us(shop, steps, tickets):
    from approvals.deciding import approve
    from approvals.models import Proposal
    from tests.support.shop import mail
    from tickets.mail.accepting import accept_mail

    for start in range(0, len(tickets), AT_ONCE):
        batch = tickets[start : start + AT_ONCE]
        for address, text in batch:
            accept_mail(mail(address, text + steps), verified=True)
        left = len(batch)
        while left:
            time.sleep(0.1)
            for pk in Proposal.objects.filter(status="pending").values_list("pk", flat=True):
                approve(proposal_id=pk, by=shop.lead)
                left -= 1
    wait_for_mail(shop, tickets)


def wait_for_mail(shop, tickets):
    from tests.support.shop import until

    until(lambda: all(shop.mails[address] for address, _ in tickets))


def server_pid(shop, name):
    processes = psutil.process_iter(["name", "cmdline"])
    return next(
        one.pid
        for one in processes
        if one.info["name"] == name and str(shop.home.sockets) in " ".join(one.info["cmdline"])
    )


def cpu(pids):
    """Seconds used by these processes and, except for this one's, their descendants."""
    seconds = 0
    for root in map(psutil.Process, pids):
        for process in (
            [root] if root.pid == os.getpid() else [root, *root.children(recursive=True)]
        ):
            with suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:4])
    return seconds


def kill_trials(shop, commands):
    from tests.support.shop import mail
    from tests.support.stripe import Stripe
    from tickets.mail.accepting import accept_mail

    with Stripe() as stripe:
        shop.up.uses(stripe=stripe)
        environment = os.environ | shop.up.environment | {"INTERLOCK_LEASE_SECONDS": "2"}
        customer = stripe.customer("killed@buyer.example")
        ours = stripe.charge_twice(customer, 4000)[1]["id"]
        shop.up.run("sync_stripe")
        charges = {"ours": ours}
        for name in PEERS:
            command = commands[name]
            charges[name] = stripe.charge(None, 4000)["id"]
            for attempt in ("first", "second"):
                subprocess.run(
                    [*command, charges[name], attempt], env=environment, stderr=subprocess.DEVNULL
                )
        accept_mail(mail(customer["email"], f"Twice pay={ours} amount=10.00"), verified=True)
        assert (
            subprocess.run([sys.executable, "-c", DIES_AFTER_REFUNDING], env=environment).returncode
            == -9
        )
        shop.up.serve("up")
        wait_for_mail(shop, [(customer["email"], "")])
        for name, charge in charges.items():
            print(
                f"{name}, killed after refunding: {sum(one == charge for one, _ in stripe.refunded)} refunds"
            )


DIES_AFTER_REFUNDING = """
import os, config.wsgi
from billing.stripe.processor import Stripe
from core import jobs
refund = Stripe.refund
Stripe.refund = lambda *arguments: (refund(*arguments), os.kill(os.getpid(), 9))
for kind in ("answer", "execute"):
    jobs.perform(jobs.claimable().get(kind=kind).pk)
"""

if __name__ == "__main__":
    main()
