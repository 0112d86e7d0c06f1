"""One customer's records as a value. What the agent reads and the gate judges derives from it."""

from collections.abc import Iterable
from datetime import datetime

from billing.allocations import PRICE_TYPES, AllocationType
from billing.entries import Entry, OrderEntry, SellerEntry, find, require
from billing.models import Payment, Refund, Source, Subscription
from core.formats import day, moment
from core.money import Money
from core.values import Value


class RefundEntry(Entry):
    amount: Money
    state: Refund.State
    created_at: datetime | None
    reason: str = ""
    processor_ref: str = ""
    bank_ref: str = ""
    allocation_keys: tuple[str, ...] = ()
    automatic: bool = False
    on_word: bool = False

    @property
    def is_ours(self) -> bool:
        return self.source == Source.INTERLOCK

    @property
    def counts(self) -> bool:
        return self.state != Refund.State.FAILED


class PaymentEntry(Entry):
    amount: Money
    captured_at: datetime
    customer_id: int | None = None
    status: Payment.Status = Payment.Status.CAPTURED
    has_time: bool = True
    description: str = ""
    processor: str = "manual"
    invoice_ref: str = ""
    order_ref: str = ""
    subscription_ref: str = ""
    intent_ref: str = ""
    idempotency_key: str | None = None
    is_key_expired: bool = False
    failure: str = ""
    connect_type: str = ""
    disputed: bool = False
    refunded_elsewhere: int = 0
    refund_entries: tuple[RefundEntry, ...] = ()

    @property
    def refunded(self) -> Money:
        standing = [refund for refund in self.refund_entries if refund.counts]
        ours = sum(refund.amount.minor for refund in standing if refund.is_ours)
        listed = sum(refund.amount.minor for refund in standing if not refund.is_ours)
        return Money(ours + max(listed, self.refunded_elsewhere), self.amount.currency)

    @property
    def left(self) -> Money:
        nothing = Money(0, self.amount.currency)
        captured = self.amount if self.status == Payment.Status.CAPTURED else nothing
        return max(captured - self.refunded, nothing)

    @property
    def net_paid(self) -> Money:
        """What stands as payment for the purchase. Refunds of its price do not reduce it."""
        return self.left + self.sum_refunds(*PRICE_TYPES)

    @property
    def unattributed_refunds(self) -> Money:
        """The refunds that are not known to settle a line, the purchase or a duplicate."""
        return self.refunded - self.sum_refunds(*PRICE_TYPES, AllocationType.DUPLICATE)

    @property
    def allocation_keys(self) -> set[str]:
        refunds = (refund for refund in self.refund_entries if refund.counts)
        return {key for refund in refunds for key in refund.allocation_keys}

    def sum_refunds(self, *allocation_types: AllocationType) -> Money:
        total = sum(
            refund.amount.minor
            for refund in self.refund_entries
            if refund.counts
            and refund.allocation_keys
            and AllocationType.from_key(refund.allocation_keys[0]) in allocation_types
        )
        return Money(total, self.amount.currency)

    @property
    def when(self) -> str:
        return moment(self.captured_at) if self.has_time else day(self.captured_at)


class InvoiceEntry(Entry):
    amount: Money
    issued_at: datetime
    status: str = ""
    description: str = ""
    number: str = ""
    url: str = ""
    overpayment_credit: int = 0
    credit_note_total: int = 0
    applied_credit: int = 0

    @property
    def label(self) -> str:
        return self.number or self.external_id


class SubscriptionEntry(Entry):
    status: Subscription.Status
    description: str = ""
    processor: str = "manual"
    started_at: datetime | None = None
    period_start: datetime | None = None
    period_end: datetime | None = None
    cancel_at: datetime | None = None
    price: Money | None = None
    billing_interval: str = ""

    @property
    def ends_with_period(self) -> bool:
        if self.cancel_at and self.period_end and self.cancel_at <= self.period_end:
            return True
        return self.status == Subscription.Status.ENDING

    @property
    def may_renew(self) -> bool:
        return self.status != Subscription.Status.CANCELLED and not self.ends_with_period


class Account(Value):
    """Lists are oldest first."""

    customer_pks: tuple[int, ...]
    external_id: str
    name: str
    address: str = ""
    since: datetime | None = None
    invoice_count: int = 0
    dispute_count: int = 0
    payments: tuple[PaymentEntry, ...] = ()
    invoices: tuple[InvoiceEntry, ...] = ()
    orders: tuple[OrderEntry, ...] = ()
    subscriptions: tuple[SubscriptionEntry, ...] = ()
    sellers: tuple[SellerEntry, ...] = ()
    credit_balances: tuple[Money, ...] = ()
    # False when records that bear on the loaded ones did not fit. Nothing is automatic then.
    complete: bool = True
    # Whether the account has customers that this sender may not see, and their refunds.
    has_hidden_holders: bool = False
    hidden_refunds: tuple[RefundEntry, ...] = ()

    @property
    def memory_customer_pks(self) -> tuple[int, ...]:
        """Whose memories the sender may see. Any memory may mention a hidden holder's records."""
        return () if self.has_hidden_holders else self.customer_pks

    @property
    def refunds_against_limits(self) -> list[RefundEntry]:
        return [*self.refunds, *self.hidden_refunds]

    @property
    def refunds(self) -> list[RefundEntry]:
        return [refund for payment in self.payments for refund in payment.refund_entries]

    def is_already_refunded(self, allocation_keys: Iterable[str]) -> bool:
        keys = set(allocation_keys)
        refunded_payments = (payment for payment in self.payments if payment.refund_entries)
        return any(keys & payment.allocation_keys for payment in refunded_payments)

    def payments_for(self, order: OrderEntry) -> list[PaymentEntry]:
        return [payment for payment in self.payments if payment.order_ref == order.external_id]

    def payment(self, payment_id: str) -> PaymentEntry:
        return require(self.payments, payment_id, "payment")

    def order(self, order_id: str) -> OrderEntry:
        return require(self.orders, order_id, "order")

    def subscription(self, subscription_id: str) -> SubscriptionEntry:
        return require(self.subscriptions, subscription_id, "subscription")

    def invoice_of(self, payment: PaymentEntry) -> InvoiceEntry | None:
        return find(self.invoices, payment.invoice_ref)

    def order_of(self, payment: PaymentEntry) -> OrderEntry | None:
        return find(self.orders, payment.order_ref)

    def label(self, payment: PaymentEntry) -> str:
        """What the customer would call this payment."""
        if invoice := self.invoice_of(payment):
            return f"invoice {invoice.label}"
        if payment.order_ref:
            return f"order {payment.order_ref}"
        return f"payment {payment.external_id}"
