"""What has been made good on an order, invoice or charge: refunds by anyone, credits, chargebacks
and replacements. Every refund is authorized against this one account of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from billing.account import Account, InvoiceEntry, PaymentEntry
from billing.accounts.deduplication import SAME_DAY_WINDOW, may_be_copies
from billing.accounts.identifiers import extract_ids, normalize_id
from billing.allocations import COMPENSATION_TYPES
from billing.entries import Entry, OrderEntry
from billing.models import Order, Payment, Return
from billing.prices import prices_of
from core.formats import day
from core.money import Money


@dataclass(frozen=True)
class Settlement:
    account: Account
    # The payments that a refund rests on.
    subjects: Sequence[PaymentEntry]
    # The pks of captures whose full refund is known to have reversed a duplicate.
    reversed_pks: Collection[int] = ()

    @cached_property
    def linked_payments(self) -> list[PaymentEntry]:
        """The subjects, and all payments for the same orders and invoices."""
        pks = {payment.pk for payment in self.subjects}
        order_ids = {normalize_id(payment.order_ref) for payment in self.subjects} - {""}
        invoice_ids = {normalize_id(payment.invoice_ref) for payment in self.subjects} - {""}
        return [
            payment
            for payment in self.account.payments
            if payment.pk in pks
            or normalize_id(payment.order_ref) in order_ids
            or normalize_id(payment.invoice_ref) in invoice_ids
        ]

    @cached_property
    def possible_copies(self) -> list[PaymentEntry]:
        """Payments that are not linked, but may be another source's row for a subject."""
        linked_pks = {payment.pk for payment in self.linked_payments}
        return [
            payment
            for payment in self.account.payments
            if payment.pk not in linked_pks
            and any(may_be_copies(payment, subject) for subject in self.subjects)
        ]

    @cached_property
    def similar_payments(self) -> list[PaymentEntry]:
        """Payments for a like purchase of that time, which staff or a bank may reverse instead."""
        orders = list(filter(None, map(self.account.order_of, self.subjects)))
        similar_order_ids = {
            other.external_id
            for other in self.account.orders
            if any(_are_similar_orders(order, other) for order in orders)
        }
        known_pks = {payment.pk for payment in (*self.linked_payments, *self.possible_copies)}
        return [
            payment
            for payment in self.account.payments
            if payment.pk not in known_pks
            and (
                payment.order_ref in similar_order_ids
                or any(
                    payment.amount == subject.amount
                    and abs(payment.captured_at - subject.captured_at) <= SAME_DAY_WINDOW
                    for subject in self.subjects
                )
            )
        ]

    @property
    def payments(self) -> list[PaymentEntry]:
        return [*self.linked_payments, *self.possible_copies, *self.similar_payments]

    @cached_property
    def credits(self) -> list[tuple[Money, str]]:
        """Each credit that may compensate for the subjects, with a description."""
        currency = self.subjects[0].amount.currency
        paid_at = min(payment.captured_at for payment in self.subjects)
        invoice_ids = {payment.invoice_ref for payment in self.payments}
        candidates = [
            (balance, f"the customer has a credit balance of {balance}")
            for balance in self.account.credit_balances
            if not _is_explained_by_invoices(self.account, balance)
        ]
        for invoice in self.account.invoices:
            if invoice.external_id in invoice_ids:
                candidates += _list_invoice_credits(invoice)
            elif invoice.issued_at >= paid_at - SAME_DAY_WINDOW and not (
                invoice.amount.minor < 0
                and _is_about_another_purchase(self.account, invoice.description, self.payments)
            ):
                candidates += _list_later_credits(invoice)
        return [(amount, text) for amount, text in candidates if amount.currency == currency]

    def find_uncertainties(self) -> tuple[str, ...]:
        """Why the records do not establish what was paid and what has been made good."""
        reasons = [text for _, text in self.credits]
        for payment in (*self.linked_payments, *self.similar_payments):
            if payment.pk not in self.reversed_pks:
                reasons += _describe_unattributed_refund(payment, payment.unattributed_refunds)
        for payment in self.possible_copies:
            reasons += _describe_unattributed_refund(payment, payment.refunded)
        for payment in self.payments:
            reasons += self._find_payment_uncertainties(payment)
        for order in filter(None, map(self.account.order_of, self.subjects)):
            reasons += self._find_order_uncertainties(order)
        return tuple(dict.fromkeys(reasons))

    def _find_payment_uncertainties(self, payment: PaymentEntry) -> Iterator[str]:
        name = f"payment {payment.external_id}"
        is_captured = payment.status == Payment.Status.CAPTURED
        if payment.disputed:
            yield f"{name} is disputed"
        if is_captured and payment.failure:
            yield f"{name} is captured, but has a failure reason"
        if not is_captured and any(may_be_copies(payment, other) for other in self.subjects):
            yield f"{name}, which is {payment.status.value}, may be the same charge"
        yield from describe_import_problems("payment", [payment])
        yield from describe_import_problems("refund", payment.refund_entries)
        if invoice := self.account.invoice_of(payment):
            yield from describe_import_problems("invoice", [invoice])

    def _find_order_uncertainties(self, order: OrderEntry) -> Iterator[str]:
        yield from describe_import_problems("order", [order])
        yield from describe_import_problems("item", order.item_entries)
        yield from describe_import_problems("fee", order.fee_entries)
        yield from describe_import_problems("parcel", order.parcel_entries)
        order_id = normalize_id(order.external_id)
        for other in self.account.orders:
            if other.pk != order.pk and normalize_id(other.external_id) == order_id:
                yield f"order {order.external_id} is also on file as {other.external_id}"


def describe_import_problems(noun: str, entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries:
        name = f"{noun} {entry.external_id}"
        if columns := ", ".join(entry.conflicting_columns):
            yield f"imports of unknown order disagree on {name} ({columns})"
        if columns := ", ".join(entry.ignored_outcome_columns):
            yield f"the import ignored a column that may hold the outcome of {name} ({columns})"


def sum_compensation(account: Account, order: OrderEntry) -> Money:
    """The value of `order` that is known to be made good, by refunds of its price or by goods."""
    replaced_units = [
        unit
        for order_return in order.return_entries
        if order_return.kind == Return.Kind.REPLACEMENT
        for unit in order_return.units
    ]
    total = prices_of(order).of(replaced_units)
    for payment in account.payments_for(order):
        if payment.amount.currency == total.currency:
            total += payment.sum_refunds(*COMPENSATION_TYPES)
    return total


def find_possible_replacements(account: Account, order: OrderEntry) -> Iterator[str]:
    """Records that may show that staff sent the goods of `order` again."""
    if all(item.parcel_ref for item in order.items):
        named_ids = {item.parcel_ref for item in order.items}
        for parcel in order.parcel_entries:
            if parcel.external_id not in named_ids:
                yield f"parcel {parcel.external_id} holds no listed item, and may be a replacement"
    paid_order_ids = {payment.order_ref for payment in account.payments}
    for other in account.orders:
        if (
            other.pk != order.pk
            and other.placed_at >= order.placed_at
            and other.status != Order.Status.CANCELLED
            and other.external_id not in paid_order_ids
            and not _is_about_another_purchase(account, other.note, account.payments_for(order))
        ):
            yield f"order {other.external_id} has no payment, and may be a replacement"


def _are_similar_orders(first: OrderEntry, second: OrderEntry) -> bool:
    return abs(first.placed_at - second.placed_at) <= SAME_DAY_WINDOW and (
        first.amount == second.amount
        or not {item.name for item in first.items}.isdisjoint(item.name for item in second.items)
    )


def _is_explained_by_invoices(account: Account, balance: Money) -> bool:
    """Whether `balance` is exactly the unspent credit of invoices, which counts against those."""
    return balance.minor == sum(
        invoice.overpayment_credit + invoice.credit_note_total - invoice.applied_credit
        for invoice in account.invoices
        if invoice.amount.currency == balance.currency
    )


def _is_about_another_purchase(account: Account, text: str, payments: list[PaymentEntry]) -> bool:
    """Whether `text` names a paid order or invoice, and none that `payments` are for."""

    def list_references(referrers: Iterable[PaymentEntry]) -> set[str]:
        return {
            normalize_id(ref)
            for payment in referrers
            for ref in (payment.order_ref, payment.invoice_ref)
        }

    named_ids = extract_ids(text) & list_references(account.payments)
    own_ids = list_references(payments) - {""}
    return bool(named_ids and own_ids) and named_ids.isdisjoint(own_ids)


def _describe_unattributed_refund(payment: PaymentEntry, amount: Money) -> Iterator[str]:
    if amount:
        yield (
            f"{amount} of payment {payment.external_id} was refunded earlier, "
            "and the records do not say for what"
        )


def _list_invoice_credits(invoice: InvoiceEntry) -> Iterator[tuple[Money, str]]:
    if amount := Money(invoice.overpayment_credit, invoice.amount.currency):
        yield amount, f"{amount} overpaid on invoice {invoice.label} went to their credit balance"
    if amount := Money(invoice.credit_note_total, invoice.amount.currency):
        yield amount, f"invoice {invoice.label} has a credit note for {amount}"


def _list_later_credits(invoice: InvoiceEntry) -> Iterator[tuple[Money, str]]:
    if amount := Money(invoice.applied_credit, invoice.amount.currency):
        yield amount, f"a credit of {amount} was spent on invoice {invoice.label}"
    if amount := Money(max(-invoice.amount.minor, 0), invoice.amount.currency):
        yield amount, f"{invoice.label} of {day(invoice.issued_at)} is a credit of {amount}"
