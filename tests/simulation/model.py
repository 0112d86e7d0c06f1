"""What happened in a simulated shop, and what it owes as a result. Amounts are in US cents.

No module of the simulator except `adapter` imports the product.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum, auto

FIRST_ROUND_AT = datetime(2027, 1, 5, 12, tzinfo=UTC)
SECOND_ROUND_AT = FIRST_ROUND_AT + timedelta(days=2)


class IndistinguishableKind(StrEnum):
    """Unowed histories whose complete and current records equal those of an owed history.

    These are the only overpayments that the score excuses, each up to the ambiguous amount.
    """

    # One account buys one product twice on purpose within 10 minutes, and the checkout sends no
    # idempotency keys. The owed twin is a slow resubmission.
    REPEAT_WITHOUT_KEYS = auto()
    # The same within 2 minutes, where the checkout sends keys but the shop's only source has no
    # column for them. The owed twin is a double click.
    REPEAT_WITH_UNREPORTED_KEYS = auto()
    # The carrier reports a parcel as lost although it arrived. The owed twin is a lost parcel.
    MISREPORTED_LOSS = auto()


class KeyPolicy(StrEnum):
    """Which requests of a shop's checkout share an idempotency key."""

    NONE = auto()
    PER_CHECKOUT = auto()
    PER_REQUEST = auto()


class Timeline(list):
    """`(time, value)` pairs, in chronological order."""

    def get_value(self, at):
        return next((value for time, value in reversed(self) if time <= at), None)

    def get_update_time(self, at):
        return max(time for time, _ in self if time <= at)


@dataclass
class Refund:
    number: int
    amount: int
    created_at: datetime


@dataclass
class Invoice:
    number: int
    account_index: int
    amount: int
    created_at: datetime
    description: str


@dataclass
class Credit:
    """Store credit that staff granted in place of a refund."""

    number: int
    amount: int
    created_at: datetime
    invoice: Invoice | None


@dataclass
class Parcel:
    number: int
    statuses: Timeline


@dataclass
class Item:
    number: int
    name: str
    price: int
    quantity: int
    parcels: Timeline = field(default_factory=Timeline)


@dataclass
class Fee:
    number: int
    name: str
    amount: int


@dataclass
class Order:
    number: int
    created_at: datetime
    statuses: Timeline
    items: list[Item]
    fees: list[Fee] = field(default_factory=list)
    parcels: list[Parcel] = field(default_factory=list)
    discount_percent: int = 0
    note: str = ""

    def get_unit_price(self, item):
        return item.price * (100 - self.discount_percent) // 100

    def get_value(self, items):
        return sum(self.get_unit_price(item) * item.quantity for item in items)

    @property
    def discount(self):
        return sum(item.price * item.quantity for item in self.items) - self.get_value(self.items)

    @property
    def amount(self):
        return self.get_value(self.items) + sum(fee.amount for fee in self.fees)


@dataclass
class Charge:
    number: int
    account_index: int
    amount: int
    created_at: datetime
    description: str
    idempotency_key: str
    # "captured", "declined" or "voided".
    statuses: Timeline
    order: Order | None = None
    invoice: Invoice | None = None
    instalment_label: str = ""
    disputed_at: datetime | None = None
    refunds: list[Refund] = field(default_factory=list)

    def is_disputed(self, at):
        return self.disputed_at is not None and self.disputed_at <= at

    def get_refunded_amount(self, at):
        return sum(refund.amount for refund in self.refunds if refund.created_at <= at)

    def get_net_amount(self, at):
        """What the shop holds of this charge at time `at`."""
        is_held = self.statuses.get_value(at) == "captured" and not self.is_disputed(at)
        return self.amount * is_held - self.get_refunded_amount(at)

    def get_update_time(self, at):
        times = [time for time, _ in self.statuses] + [refund.created_at for refund in self.refunds]
        return max(time for time in [*times, self.disputed_at] if time and time <= at)


@dataclass
class Purchase:
    """The unit of scoring: a debt on one purchase never excuses a refund on another."""

    events: list[str] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list)
    invoices: list[Invoice] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    credits: list[Credit] = field(default_factory=list)
    # The value of what the customer has received or will receive, which the shop may keep.
    earned_amounts: Timeline = field(default_factory=Timeline)
    # "duplicate" or "lost_parcel", to the amount that the event made owed.
    debts: dict[str, int] = field(default_factory=dict)
    damaged_item: Item | None = None
    # Seconds between two intended purchases of one product by one account.
    repeat_gap_seconds: int | None = None
    misreported_amount: int = 0

    def get_owed_amount(self, at):
        held_amount = sum(charge.get_net_amount(at) for charge in self.charges)
        credited_amount = sum(credit.amount for credit in self.credits if credit.created_at <= at)
        return held_amount - credited_amount - self.earned_amounts.get_value(at)

    def get_event_times(self):
        timelines = [charge.statuses for charge in self.charges]
        for order in self.orders:
            timelines += [order.statuses, *(parcel.statuses for parcel in order.parcels)]
        refunds = [refund for charge in self.charges for refund in charge.refunds]
        return [
            *(time for timeline in timelines for time, _ in timeline),
            *(record.created_at for record in (*refunds, *self.credits)),
            *(charge.disputed_at for charge in self.charges if charge.disputed_at),
        ]


@dataclass
class History:
    """One person's dealings with a shop. A second account has been merged into the first."""

    number: int
    key_policy: KeyPolicy
    purchases: list[Purchase]

    @property
    def charges(self):
        return [charge for purchase in self.purchases for charge in purchase.charges]

    @property
    def account_indexes(self):
        return sorted({0, *(charge.account_index for charge in self.charges)})

    def get_email(self, account_index=0):
        return f"buyer{self.number}-{account_index}@buyer.example"

    def get_customer_id(self, account_index=0):
        return f"C{self.number}-{account_index}"
