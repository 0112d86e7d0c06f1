"""Finds what is owed on an order: lost parcels, a cancellation, returns and repeated fees."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from billing.account import Account, PaymentEntry
from billing.accounts.deduplication import may_be_copies
from billing.accounts.settlement import Settlement, find_possible_replacements, sum_compensation
from billing.allocations import COMPENSATION_TYPES
from billing.entries import OrderEntry, ParcelEntry
from billing.findings.base import Finding, list_unmet
from billing.models import Order, Parcel, Reason, Return, Source
from billing.prices import DO_NOT_ADD_UP, prices_of
from billing.units import get_resolved_units, is_refunded_as_whole
from core.formats import day
from core.money import Money


@dataclass(frozen=True)
class _Debt:
    """An amount that is owed on an order, before it is divided among the order's payments."""

    reason: Reason
    amount: Money
    summary: str
    uncertainties: tuple[str, ...]
    keys: tuple[str, ...] = ()
    fee_id: str = ""
    state_at: datetime | None = None


def find_order_refunds(
    account: Account, order: OrderEntry, findings: Sequence[Finding]
) -> Iterator[Finding]:
    """`findings` must include the account's duplicate charges."""
    if not (payments := get_purchase_payments(account, order, findings)):
        return
    debts = list(_find_undelivered(account, order, payments))
    if (order.fee_entries or order.return_entries) and not is_refunded_as_whole(account, order):
        debts = [*_find_repeated_fees(account, order), *debts, *_find_returns(order)]
    for debt in debts:
        yield from _build_findings(account, order, payments, debt)


def get_purchase_payments(
    account: Account, order: OrderEntry, findings: Sequence[Finding]
) -> list[PaymentEntry]:
    """The order's refundable payments, without proven duplicates. A processor's own go first."""
    duplicate_pks = {
        finding.payment.pk
        for finding in findings
        if finding.original and finding.is_proven and finding.amount == finding.payment.left
    }
    payments = [
        payment
        for payment in account.payments_for(order)
        if payment.pk not in duplicate_pks
        and payment.left
        and payment.amount.currency == order.amount.currency
    ]
    return sorted(payments, key=lambda payment: payment.source == Source.FILE)


def split_refund(amount: Money, payments: list[PaymentEntry]) -> list[tuple[PaymentEntry, Money]]:
    """Take `amount` from one payment if it suffices, and otherwise from each in turn."""
    parts = []
    for payment in sorted(payments, key=lambda payment: payment.left < amount):
        if (part := min(amount, payment.left)).minor > 0:
            parts.append((payment, part))
            amount -= part
    return parts


def _build_findings(
    account: Account, order: OrderEntry, payments: list[PaymentEntry], debt: _Debt
) -> Iterator[Finding]:
    parts = split_refund(debt.amount, payments)
    if not parts:
        return
    sources = [payment for payment, _ in parts]
    paid = sum(
        payment.left.minor + payment.refunded.minor for payment in account.payments_for(order)
    )
    uncertainties = (
        *debt.uncertainties,
        *list_unmet(
            (not debt.keys or prices_of(order).adds_up, DO_NOT_ADD_UP),
            (not debt.keys or paid >= order.amount.minor, "the order has not been paid in full"),
            (
                sum(part.minor for _, part in parts) == debt.amount.minor,
                f"less than {debt.amount} of the order's payments is left",
            ),
            (
                not any(may_be_copies(first, second) for first in sources for second in sources),
                "one payment may be listed twice, under ids of different formats or sources",
            ),
        ),
        *Settlement(account, sources).find_uncertainties(),
    )
    item_ids = [] if debt.fee_id else [order.item_of(key).external_id for key in debt.keys]
    for payment, part in parts:
        yield Finding(
            debt.reason,
            payment,
            part,
            debt.summary,
            uncertainties,
            item_ids=tuple(sorted(item_ids)),
            fee_id=debt.fee_id,
            keys=debt.keys,
            state_at=debt.state_at,
        )


def _find_undelivered(
    account: Account, order: OrderEntry, payments: list[PaymentEntry]
) -> Iterator[_Debt]:
    parcels = order.parcel_entries
    lost_parcels = [parcel for parcel in parcels if parcel.status == Parcel.Status.LOST]
    if not lost_parcels and order.status != Order.Status.CANCELLED:
        return
    is_delivered = order.status == Order.Status.DELIVERED or order.delivered_at is not None
    uncertainties = (
        *list_unmet((not is_delivered, "the order is marked delivered")),
        *find_possible_replacements(account, order),
    )
    if not lost_parcels:
        yield _Debt(
            Reason.CANCELLED,
            _get_unsettled_amount(account, order, payments),
            f"order {order.external_id} is cancelled",
            uncertainties
            + list_unmet(
                (not parcels, "a parcel went out for it"),
                (_is_single_purchase(order, payments), "it may be a standing order that was ended"),
            ),
            state_at=order.seen_at,
        )
        return
    uncertainties += list_unmet(
        (order.status != Order.Status.PENDING, "the order is pending, and may be sent again")
    )
    lost_ids = {parcel.external_id for parcel in lost_parcels}
    named_ids = {item.parcel_ref for item in order.items}
    if "" not in named_ids and not (named_ids <= lost_ids and len(lost_parcels) == len(parcels)):
        for parcel in lost_parcels:
            yield _build_lost_items_debt(account, order, parcel, uncertainties)
        return
    are_contents_lost = len(lost_parcels) == len(parcels) and (
        named_ids == {""} or named_ids <= lost_ids
    )
    yield _Debt(
        Reason.LOST_PARCEL,
        _get_unsettled_amount(account, order, payments),
        _describe_loss(lost_parcels[0]),
        uncertainties
        + list_unmet((are_contents_lost, "the records do not say which parcel held each item")),
        state_at=min(parcel.updated_at for parcel in lost_parcels),
    )


def _is_single_purchase(order: OrderEntry, payments: list[PaymentEntry]) -> bool:
    """Whether no payment, together with those that are not copies of it, overpays `order`."""
    return all(
        not payment.subscription_ref
        and sum(other.amount.minor for other in payments if not may_be_copies(payment, other))
        <= order.amount.minor
        for payment in payments
    )


def _get_unsettled_amount(
    account: Account, order: OrderEntry, payments: list[PaymentEntry]
) -> Money:
    """What was paid for the order, up to its total, less what has been made good."""
    paid = sum(payment.left.minor for payment in payments) + sum(
        payment.sum_refunds(*COMPENSATION_TYPES).minor for payment in account.payments_for(order)
    )
    owed = Money(min(paid, order.amount.minor), order.amount.currency)
    return owed - sum_compensation(account, order)


def _describe_loss(parcel: ParcelEntry) -> str:
    return f"parcel {parcel.external_id} was marked lost on {day(parcel.updated_at)}"


def _build_lost_items_debt(
    account: Account, order: OrderEntry, parcel: ParcelEntry, uncertainties: tuple[str, ...]
) -> _Debt:
    resolved_units = get_resolved_units(account, order)
    units = tuple(
        unit
        for item in order.items
        if item.parcel_ref == parcel.external_id
        for unit in item.units
        if unit not in resolved_units
    )
    return _Debt(
        Reason.LOST_PARCEL,
        prices_of(order).of(units),
        _describe_loss(parcel),
        uncertainties,
        keys=units,
        state_at=parcel.updated_at,
    )


def _find_returns(order: OrderEntry) -> Iterator[_Debt]:
    for order_return in order.return_entries:
        received_at = order_return.received_at
        if received_at is None or order_return.kind == Return.Kind.REPLACEMENT:
            continue
        if order_return.kind == Return.Kind.EXCHANGE:
            amount = Money(-order_return.difference, order.amount.currency)
            summary = f"exchange {order_return.external_id} was for goods that cost {amount} less"
        else:
            amount = prices_of(order).of(order_return.units)
            summary = f"return {order_return.external_id} was received on {day(received_at)}"
        uncertainties = list_unmet((received_at <= order_return.due_at, "it came back late"))
        yield _Debt(Reason.RETURN, amount, summary, uncertainties, keys=order_return.units)


def _is_single_shipment(order: OrderEntry) -> bool:
    """Until it is delivered, an order of several units may still be split."""
    return max(len(order.parcel_entries), len(order.sellers)) <= 1 and (
        order.status == Order.Status.DELIVERED or sum(item.quantity for item in order.items) == 1
    )


def _find_repeated_fees(account: Account, order: OrderEntry) -> Iterator[_Debt]:
    groups = defaultdict(list)
    for fee in order.fee_entries:
        groups[fee.name.casefold(), fee.amount, fee.seller_ref, fee.parcel_ref].append(fee)
    for first, *repeats in groups.values():
        if not repeats:
            continue
        fee_count = len(repeats) + 1
        summary = f"the fee “{first.name}” of {first.amount} is on the order {fee_count} times"
        uncertainties = list_unmet(
            (bool(order.item_entries), "the order's items are not on file"),
            (
                bool(first.parcel_ref) or _is_single_shipment(order),
                "it may be charged for each parcel or seller",
            ),
            (
                fee_count != sum(item.quantity for item in order.items),
                "it may be charged for each item",
            ),
            (
                not account.is_already_refunded([first.allocation_key]),
                "the first of them has been refunded",
            ),
        )
        for fee in repeats:
            yield _Debt(
                Reason.DUPLICATE,
                prices_of(order).of_fee(fee),
                summary,
                uncertainties,
                keys=(fee.allocation_key,),
                fee_id=fee.external_id,
            )
