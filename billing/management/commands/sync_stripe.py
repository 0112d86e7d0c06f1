from argparse import ArgumentParser
from itertools import groupby
from typing import Any

from billing.stripe.guests import describe_unmatched_payments
from billing.stripe.sync import sync
from core import commands
from core.errors import Refused
from core.jobs import TryLater


class Command(commands.Command):
    help = "Copies customers, subscriptions, invoices, payments, refunds and disputes from Stripe."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--restart", action="store_true", help="do not resume a stopped sync")

    def handle(self, *, restart: bool, **options: Any) -> None:
        try:
            for resource, pages in groupby(sync(restart=restart), lambda page: page.resource):
                stored = 0
                with self.progress() as progress:
                    bar = progress.add_task(resource, total=None)
                    for page in pages:
                        stored += page.stored
                        progress.advance(bar, page.stored)
                        for problem in page.left_out:
                            self.stderr.write(f"Left out {problem}")
                self.stdout.write(f"{resource.replace('_', ' ')}: {stored:,}")
        except TryLater as error:
            raise Refused(f"{error}\nRun sync_stripe again to resume.") from error
        if unmatched := describe_unmatched_payments():
            self.stderr.write(unmatched)
