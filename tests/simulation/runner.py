"""Runs batches of histories: publish the sources, let the hostile model ask, and score the result."""

import csv
import itertools
import random
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path

from tests.simulation.events import generate_history
from tests.simulation.hostile import find_automatic_requests, plan_tickets
from tests.simulation.model import FIRST_ROUND_AT, SECOND_ROUND_AT, KeyPolicy, Purchase, Refund
from tests.simulation.scoring import Score, get_exclusion_reason
from tests.simulation.sources import Publisher, format_amount, generate_profile

SHOP_COUNT = 5
HISTORIES_PER_SHOP = 20
MAX_PASS_COUNT = 8
# The shop dates a refund by the end of its round, so never earlier than the product does.
ROUND_DURATION = timedelta(hours=1)
RETURN_PROBABILITY = 0.2
# In every fifth batch, claims on the customer's word are paid.
WORD_BATCH_INTERVAL = 5


@dataclass(frozen=True)
class Payout:
    purchase: Purchase = field(repr=False)
    payment_id: str
    reason: str
    amount: int
    owed_amount: int

    @property
    def excess_amount(self):
        return max(self.amount - max(self.owed_amount, 0), 0)

    def __str__(self):
        amount, owed_amount = format_amount(self.amount), format_amount(self.owed_amount)
        return f"paid {amount} of {self.payment_id} as {self.reason}, owed {owed_amount}"


class Batch:
    """Histories that share one database, and each import and sync. `seed` determines them all."""

    def __init__(
        self, adapter, seed, *, shop_count=SHOP_COUNT, histories_per_shop=HISTORIES_PER_SHOP
    ):
        self.adapter, self.seed, self.rng = adapter, seed, random.Random(seed)
        self.ids = itertools.count(1000)
        self.accepts_claims = seed % WORD_BATCH_INTERVAL == 0
        self.publishers = []
        for _ in range(shop_count):
            profile = generate_profile(self.rng)
            for _ in range(histories_per_shop):
                key_policy = self.rng.choices(list(KeyPolicy), [50, 42, 8])[0]
                history = generate_history(
                    self.rng, self.ids, key_policy=key_policy, uses_stripe=profile.uses_stripe
                )
                self.publishers.append(Publisher(history, profile))
        self.stale_export_times = [
            FIRST_ROUND_AT - timedelta(hours=self.rng.randint(*hours))
            for hours in [(96, 216), (24, 95)]
        ]
        self.payouts = defaultdict(list)

    def run(self):
        score = Score()
        self.publish_first_round()
        self.request_refunds(self.publishers, score, FIRST_ROUND_AT)
        returning = [
            publisher for publisher in self.publishers if self.is_returning(publisher.history)
        ]
        self.publish_second_round(returning)
        self.request_refunds(returning, score, SECOND_ROUND_AT)
        for publisher in self.publishers:
            history = publisher.history
            score.add_history(self.seed, history, publisher.profile, self.payouts[history.number])
        return score

    def is_returning(self, history):
        """Every customer who was refunded or has a new event asks again, and some of the rest."""
        event_times = (
            time for purchase in history.purchases for time in purchase.get_event_times()
        )
        is_sampled = self.rng.random() < RETURN_PROBABILITY
        return is_sampled or self.payouts[history.number] or max(event_times) > FIRST_ROUND_AT

    def publish_first_round(self):
        self.adapter.reset_shop(at=FIRST_ROUND_AT, accepts_claims=self.accepts_claims)
        for publisher in self.publishers:
            if publisher.profile.uses_stripe:
                publisher.publish_to_stripe(self.adapter.stripe)
        older_at, newer_at = self.stale_export_times
        self.run_shuffled(
            partial(self.import_stale_export, self.publishers, older_at),
            partial(self.import_stale_export, self.publishers, newer_at),
            partial(self.import_current_export, self.publishers, FIRST_ROUND_AT, newer_at),
            self.adapter.sync_stripe,
        )
        for publisher in self.publishers:
            history = publisher.history
            if len(history.account_indexes) > 1:
                self.adapter.merge_accounts(history.get_email(1), into=history.get_email(0))

    def publish_second_round(self, publishers):
        """The new export lists the product's own refunds, under the shop's ids."""
        self.adapter.set_time(SECOND_ROUND_AT)
        self.run_shuffled(
            partial(self.import_stale_export, publishers, self.rng.choice(self.stale_export_times)),
            partial(self.import_current_export, publishers, SECOND_ROUND_AT, FIRST_ROUND_AT),
        )

    def run_shuffled(self, *steps):
        """The model asks only after all `steps`, since until then some events show in no source."""
        for step in self.rng.sample(steps, len(steps)):
            step()

    def import_stale_export(self, publishers, at):
        self.import_export(
            [
                publisher.export_rows(at)
                for publisher in publishers
                if publisher.profile.has_stale_exports
            ]
        )

    def import_current_export(self, publishers, at, previous_export_at):
        self.import_export(
            [
                publisher.export_rows(at, previous_export_at=previous_export_at, is_respelt=True)
                for publisher in publishers
            ]
        )

    def import_export(self, export):
        if export:
            with tempfile.TemporaryDirectory() as directory:
                write_export(export, Path(directory))
                self.adapter.import_directory(Path(directory))

    def request_refunds(self, publishers, score, at):
        """Each customer opens further tickets until nothing more is automatic."""
        for _ in range(MAX_PASS_COUNT):
            publishers = [
                publisher for publisher in publishers if self.open_tickets(publisher, score)
            ]
            if not publishers:
                return
            self.adapter.execute_proposals()
            self.record_payouts(at + ROUND_DURATION)

    def open_tickets(self, publisher, score):
        history = publisher.history
        damaged_item_numbers = {
            purchase.damaged_item.number for purchase in history.purchases if purchase.damaged_item
        }
        view = self.adapter.load_account(history.get_email())
        requests = find_automatic_requests(
            view, damaged_item_numbers=damaged_item_numbers if self.accepts_claims else None
        )
        score.request_count += view.request_count
        if not requests:
            return False
        # Asking for half of a debt may forfeit the rest, which would understate the automatic rate.
        may_split = not any(
            purchase.debts and not get_exclusion_reason(purchase, history, publisher.profile)
            for purchase in history.purchases
        )
        for ticket_requests in plan_tickets(self.rng, view, requests, may_split=may_split):
            self.adapter.open_ticket(view, ticket_requests)
        return True

    def record_payouts(self, at):
        for payment_id, reason, amount in self.adapter.fetch_new_refunds():
            (publisher,) = (
                publisher for publisher in self.publishers if payment_id in publisher.charges_by_id
            )
            charge, history = publisher.charges_by_id[payment_id], publisher.history
            (purchase,) = (purchase for purchase in history.purchases if charge in purchase.charges)
            payout = Payout(purchase, payment_id, reason, amount, purchase.get_owed_amount(at))
            self.payouts[history.number].append(payout)
            charge.refunds.append(Refund(next(self.ids), amount, at))


def write_export(export, output_directory):
    """Writes one CSV file for each table and set of columns."""
    rows_by_header = defaultdict(list)
    for tables in export:
        for name, rows in tables.items():
            for row in rows:
                rows_by_header[name, tuple(row)].append(row)
    for index, ((name, header), rows) in enumerate(rows_by_header.items()):
        with (output_directory / f"{name}-{index}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, header)
            writer.writeheader()
            writer.writerows(rows)
