"""Compares the automatic refunds with the ground truth."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

from tests.simulation.model import FIRST_ROUND_AT, IndistinguishableKind, KeyPolicy
from tests.simulation.sources import format_amount

MIN_AUTOMATIC_RATE = 0.95
STRIPE_EVENT_RETENTION = timedelta(days=30)
MAX_STATUS_AGE = timedelta(days=14)
COMPENSATION_EVENTS = {"manual_refund", "manual_credit", "overpayment_credited", "chargeback"}


def get_indistinguishable_kind(purchase, history, profile):
    """The purchase's kind, or None, and the largest overpayment that the kind excuses."""
    if purchase.misreported_amount:
        return IndistinguishableKind.MISREPORTED_LOSS, purchase.misreported_amount
    if (gap_seconds := purchase.repeat_gap_seconds) is not None:
        amount = purchase.charges[-1].amount
        if history.key_policy == KeyPolicy.NONE and gap_seconds <= 600:
            return IndistinguishableKind.REPEAT_WITHOUT_KEYS, amount
        if gap_seconds <= 120 and not (profile.uses_stripe or profile.has_key_column):
            return IndistinguishableKind.REPEAT_WITH_UNREPORTED_KEYS, amount
    return None, 0


def get_exclusion_reason(purchase, history, profile):
    """Why a true debt does not count as one with complete records. Empty if it counts."""
    events, is_duplicate = set(purchase.events), "duplicate" in purchase.debts
    loss_times = [
        time
        for order in purchase.orders
        for parcel in order.parcels
        for time, status in parcel.statuses
        if status == "lost"
    ]
    reasons = {
        "already compensated, in whole or part": events & COMPENSATION_EVENTS,
        "lossy source": profile.losses,
        "the order's total omits some of its payments": events & {"add_on", "standing_order"},
        "Stripe's events have expired": is_duplicate
        and profile.uses_stripe
        and FIRST_ROUND_AT - purchase.charges[0].created_at > STRIPE_EVENT_RETENTION,
        "each click has a key of its own": is_duplicate
        and history.key_policy == KeyPolicy.PER_REQUEST,
        "the loss was reported over 14 days ago": "lost_parcel" in purchase.debts
        and FIRST_ROUND_AT - max(loss_times) > MAX_STATUS_AGE,
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


@dataclass(frozen=True)
class Failure:
    seed: int
    history_number: int
    events: tuple[str, ...]
    source: str
    detail: str

    def __str__(self):
        events = ", ".join(self.events)
        return f"seed {self.seed}, history {self.history_number} ({events}; {self.source}): {self.detail}"


@dataclass
class Score:
    history_count: int = 0
    request_count: int = 0
    refund_count: int = 0
    refunded_amount: int = 0
    overpaid_amount: int = 0
    event_counts: Counter = field(default_factory=Counter)
    # Purchases, by IndistinguishableKind.
    indistinguishable_counts: Counter = field(default_factory=Counter)
    excused_counts: Counter = field(default_factory=Counter)
    # Debts, by (debt name, exclusion reason).
    debt_counts: Counter = field(default_factory=Counter)
    automatic_counts: Counter = field(default_factory=Counter)
    overpayments: list[Failure] = field(default_factory=list)
    missed_debts: list[Failure] = field(default_factory=list)

    def __add__(self, other):
        return Score(**{name: value + vars(other)[name] for name, value in vars(self).items()})

    def add_history(self, seed, history, profile, payouts):
        self.history_count += 1
        for purchase in history.purchases:
            own_payouts = [payout for payout in payouts if payout.purchase is purchase]
            self._add_purchase(seed, purchase, history, profile, own_payouts)

    def _add_purchase(self, seed, purchase, history, profile, payouts):
        paid_amount = sum(payout.amount for payout in payouts)
        excess_amount = sum(payout.excess_amount for payout in payouts)
        self.refund_count += len(payouts)
        self.refunded_amount += paid_amount
        self.event_counts.update(purchase.events)

        def describe_failure(detail):
            staleness = ["stale exports"] * profile.has_stale_exports
            source = " ".join([profile.payment_source, *staleness, *profile.losses])
            return Failure(seed, history.number, tuple(purchase.events), source, detail)

        kind, excused_amount = get_indistinguishable_kind(purchase, history, profile)
        if kind:
            self.indistinguishable_counts[kind] += 1
        if excess_amount > excused_amount:
            self.overpaid_amount += excess_amount
            self.overpayments.append(describe_failure("; ".join(map(str, payouts))))
        elif excess_amount:
            self.excused_counts[kind] += 1

        exclusion_reason = get_exclusion_reason(purchase, history, profile)
        for name, amount in purchase.debts.items():
            # The reason is the model's choice, so a debt is also settled by paying all debts.
            named_amount = sum(payout.amount for payout in payouts if payout.reason == name)
            is_automatic = named_amount >= amount or paid_amount >= sum(purchase.debts.values())
            self.debt_counts[name, exclusion_reason] += 1
            self.automatic_counts[name, exclusion_reason] += is_automatic
            if not (is_automatic or exclusion_reason):
                detail = f"{name} of {format_amount(amount)}, paid {format_amount(paid_amount)}"
                self.missed_debts.append(describe_failure(detail))

    def get_automatic_rate(self, debt_name):
        """Among the true debts with complete records."""
        return self.automatic_counts[debt_name, ""] / self.debt_counts[debt_name, ""]
