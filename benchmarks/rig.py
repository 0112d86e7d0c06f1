"""A running installation with a stocked shop, for benchmarks to send tickets through."""

import itertools
import json
import statistics
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import contextmanager

import httpx2

from benchmarks.scratch import as_installed, scratch_home
from benchmarks.services import TEXT


def spread(values, form="{:.2f}"):
    low, middle, high = (form.format(one(values)) for one in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"


@contextmanager
def rig(*, serving=True, **environment):
    services = [sys.executable, "-m", "benchmarks.services"]
    with (
        scratch_home() as home,
        subprocess.Popen(services, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
    ):
        from tests.support.installation import Installation

        # Its input is closed first, which ends it and so frees the thread that reads its output.
        with process.stdin, Installation(home.path) as up:
            up.environment |= json.loads(process.stdout.readline()) | environment
            up.environment |= as_installed(home)
            made = Rig(home, up, process.stdout)
            if serving:
                up.serve("up")
            yield made


class Rig:
    def __init__(self, home, up, mail_log):
        from approvals.models import Limit
        from core.levers import pull_levers
        from core.models import User
        from core.versions import save_version
        from desk.models import ApiKey, Scope

        self.home, self.up, self.numbers, self.mails = (
            home,
            up,
            itertools.count(),
            defaultdict(list),
        )
        self.lead = User.objects.create_superuser("lead")
        key = ApiKey(name="benchmark", owner=self.lead, scopes=Scope.values)
        headers = {"Authorization": f"Bearer {key.new_secret()}"}
        key.save()
        self.api = httpx2.Client(base_url=f"{up.url}/api/", headers=headers, timeout=60)
        limit = Limit.objects.get()
        limit.daily = 10**12
        save_version(limit, by=None)
        pull_levers(by=None, daily_dollars=None, live=True)
        threading.Thread(target=self._note_mails, args=[mail_log], daemon=True).start()

    def customers(self, number, amount="482.60"):
        """Each like the one of ticket 4187. Gives their addresses, and what they write."""
        from billing.ledger.importing import import_records
        from billing.models import Customer
        from memory.memories import remember
        from memory.models import Memory
        from memory.vectors import embed_each

        names = [f"c{next(self.numbers)}" for _ in range(number)]
        times = [f"2026-{month:02}-12 09:14:02" for month in range(1, 6)] + ["2026-05-12 09:14:53"]
        rows = [
            {
                "id": f"{name}-{n}",
                "invoice_id": f"{name}-{n}",
                "customer_id": name,
                "date": at,
                "captured_at": at,
                "amount": amount,
                "currency": "USD",
                "description": "Team plan",
                "processor": "sandbox",
            }
            for name in names
            for n, at in enumerate(times)
        ]
        people = [{"id": name, "email": f"{name}@buyer.example", "name": name} for name in names]
        import_records({"customers": people, "invoices": rows, "payments": rows})
        for pk in Customer.objects.filter(external_id__in=names[:500]).values_list("pk", flat=True):
            remember(customer_pk=pk, text="Refunded $118.00 for a duplicate.", source="ticket 1")
        # Old memories have their vectors already, so making them is no part of what is timed.
        list(embed_each(Memory.objects.all()))
        return [(f"{name}@buyer.example", f"{TEXT} pay={name}-5 amount={amount}") for name in names]

    def post(self, address, text, api=None):
        body = {"email": address, "text": text, "verified": True}
        return (
            (api or self.api)
            .post("tickets", json=body, headers={"Idempotency-Key": address})
            .raise_for_status()
            .json()
        )

    def browser(self):
        from django.test import Client

        client = Client()
        client.force_login(self.lead)
        cookies = {
            f"interlock_session_{self.up.environment['PORT']}": client.session.session_key,
            "csrftoken": "c" * 32,
        }
        return httpx2.Client(
            base_url=self.up.url, cookies=cookies, headers={"X-CSRFToken": "c" * 32}, timeout=120
        )

    def _note_mails(self, log):
        for line in log:
            address, message_id, at = json.loads(line)
            self.mails[address].append((message_id, at))
