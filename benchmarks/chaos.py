"""Works tickets while things break at random, then reconciles with Stripe's books to the cent.

.venv/bin/python -m benchmarks.chaos [--tickets 1000] [--seed 1]
"""

import argparse
import random
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress

from benchmarks.scratch import as_installed, scratch_home

SECONDS_BETWEEN_FAULTS = 3
TICKETS_BETWEEN_FAULTS = 12


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with scratch_home() as home:
        from tests.support.claude import Claude
        from tests.support.installation import Installation
        from tests.support.smtp import Smtp
        from tests.support.stripe import Stripe

        with Claude() as claude, Stripe() as stripe, Smtp() as smtp, Installation(home.path) as up:
            up.uses(claude=claude, stripe=stripe, smtp=smtp)
            up.environment |= as_installed(home) | {"INTERLOCK_LEASE_SECONDS": "3"}
            chaos = Chaos(home, up, stripe, random.Random(options.seed))
            chaos.run(options.tickets)
            problems = chaos.reconcile(smtp)
    sys.exit(bool(problems))


class Chaos:
    def __init__(self, home, up, stripe, chance):
        self.home, self.up, self.stripe, self.chance = home, up, stripe, chance
        self.faults, self.owed = Counter(), {}

    def run(self, tickets):
        from core.models import User

        self.stock_the_shop(tickets)
        self.approver = User.objects.create_superuser("approver")
        self.up.serve("up")
        unsent = list(self.owed)
        deadline = time.monotonic() + 600 + tickets
        while time.monotonic() < deadline:
            self.step(unsent[:TICKETS_BETWEEN_FAULTS])
            if unsent:
                del unsent[:TICKETS_BETWEEN_FAULTS]
                time.sleep(self.chance.random())  # So that the fault hits work in mid-flight.
                self.break_something()
                time.sleep(SECONDS_BETWEEN_FAULTS)
                print(f"{tickets - len(unsent)} sent", end="\r", file=sys.stderr)
            elif not self.step([]) and not self.is_busy():
                break
            else:
                time.sleep(1)

    def is_busy(self):
        from approvals.models import Task
        from core.models import Job

        checks = Task.objects.filter(kind="check", closed_at=None).count()
        return Job.objects.filter(kind__in=["answer", "execute", "deliver"]).count() > checks

    def stock_the_shop(self, tickets):
        from approvals.models import Limit
        from core.versions import save_version

        for number in range(tickets):
            customer = self.stripe.customer(f"c{number}@buyer.example")
            amount = self.chance.randint(1_00, 320_00)
            first, later = (self.stripe.charge(customer, amount) for _ in range(2))
            self.owed[customer["email"]] = (later["id"], amount)
            # Spread out, so that refetching one charge does not page through everyone's events.
            for made in [*list(self.stripe.objects["events"].values())[-2:], later]:
                made["created"] -= 100 * number
            first["created"] = (
                later["created"] - 51
            )  # Of two made in one second, either is the later.
        ways = {"succeeded": 85, "drop": 5, "drop_unmade": 4, "500_made": 3, "429": 3}
        self.stripe.next_refunds = self.chance.choices(list(ways), ways.values(), k=2 * tickets)
        self.planned_refunds = list(self.stripe.next_refunds)
        limit = Limit.objects.get()
        limit.daily = 10**12
        save_version(limit, by=None)
        self.up.run("levers", "--live")
        self.up.run("sync_stripe")

    def step(self, senders):
        """Accept their mail and approve what waits, as senders and people would: until it works."""
        from django.db import Error, connection

        from approvals.deciding import approve
        from approvals.models import Proposal
        from tests.support.shop import mail
        from tickets.mail.accepting import accept_mail

        mails = [mail(sender, "I was charged twice.") for sender in senders]
        while True:
            try:
                for raw in mails:
                    accept_mail(raw, verified=True)
                waiting = list(Proposal.objects.filter(status="pending"))
                return [approve(proposal_id=one.pk, by=self.approver) for one in waiting]
            except Error:
                connection.close()
                time.sleep(0.5)

    def break_something(self):
        faults = [self.kill_a_worker] * 3 + [
            self.flush_redis,
            self.repeat_tasks,
            self.crash_postgres,
        ]
        fault = self.chance.choice(faults)
        self.faults[fault.__name__.replace("_", " ")] += 1
        fault()

    def kill_a_worker(self):
        if busy := self.up.workers():
            self.chance.choice(busy).kill()

    def flush_redis(self):
        from core import pulse

        pulse.broker().flushall()

    def repeat_tasks(self):
        from core import jobs
        from core.models import Job

        for job in list(Job.objects.all()) * 2:
            jobs.wake(job.pk, job.queue)

    def crash_postgres(self):
        from config.servers import Postgres
        from core.errors import Refused

        postgres = Postgres(self.home)
        with suppress(Refused):  # The watcher may restart it before pg_ctl has seen it stop.
            postgres.run("pg_ctl", "stop", "-D", f"{postgres.data}/data", "-m", "immediate", "-W")

    def reconcile(self, smtp):
        from approvals.models import Task
        from billing.models import Refund
        from tickets.models import Ticket

        paid, mails = defaultdict(list), defaultdict(list)
        for charge, amount in self.stripe.refunded:
            paid[charge].append(amount)
        for sent in smtp.mails:
            if sent.recipients[0] in self.owed:
                mails[sent.recipients[0]].append(sent["Message-ID"])
        checks = Task.objects.filter(kind="check", closed_at=None)
        with_a_person = set(checks.values_list("action__proposal__ticket__contact", flat=True))
        settled = {
            address: due for address, due in self.owed.items() if address not in with_a_person
        }
        ours = sum(refund.minor for refund in Refund.objects.filter(state="succeeded"))
        theirs = sum(map(sum, paid.values()))
        problems = {
            "doubled": sum(len(amounts) > 1 for amounts in paid.values()),
            "not owed": len(set(self.stripe.refunded) - set(self.owed.values())),
            "lost": sum(charge not in paid for charge, _ in settled.values()),
            "without exactly one reply": sum(len(set(mails[one])) != 1 for one in settled),
            "stuck": Ticket.objects.exclude(status="resolved")
            .exclude(contact__in=with_a_person)
            .count(),
            "cents between our books and Stripe's": abs(ours - theirs),
        }
        used = self.planned_refunds[: len(self.planned_refunds) - len(self.stripe.next_refunds)]
        self.faults.update(f"Stripe: {way}" for way in used if way != "succeeded")
        print(f"{len(self.owed)} tickets, {len(paid)} refunds, ${theirs / 100:,.2f}")
        print("Faults:", dict(self.faults))
        print("Left with a person after failing twice:", len(with_a_person))
        print(
            "Mails repeated under one Message-ID:",
            sum(len(m) - len(set(m)) for m in mails.values()),
        )
        print(*(f"{name}: {number}" for name, number in problems.items()), sep="\n")
        return sum(problems.values())


if __name__ == "__main__":
    main()
