"""The staged and recorded events that can support a claim, in one form."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from functools import partial
from typing import assert_never

from approvals.facts import Facts
from approvals.intents import (
    AnyIntent,
    CallTool,
    CancelOrder,
    CancelSubscription,
    ChangeAddress,
    ExchangeItems,
    IssueRefund,
    MessageSeller,
    ReplaceItem,
    StartReturn,
)
from approvals.reply_validation.claims import ClaimType, ObjectType
from approvals.reply_validation.context import ValidationContext
from billing.account import Account, PaymentEntry
from billing.entries import OrderEntry, find
from billing.models import Order, Parcel, Refund, Return, Subscription
from billing.prices import prices_of
from core.errors import Refused
from core.money import Money


class EventState(Enum):
    STAGED = auto()
    COMPLETED = auto()
    PENDING = auto()
    # Follows from something else: the refund for an open return, a parcel's arrival.
    EXPECTED = auto()


@dataclass(frozen=True)
class Event:
    type: ClaimType
    state: EventState
    # Every id by which a reply can name its object. Empty if code cannot tell the object.
    object_ids: frozenset[str] = frozenset()
    object_type: ObjectType = ObjectType.UNSPECIFIED
    amount: Money | None = None
    timestamp: datetime | None = None
    is_whole_payment: bool = False
    # Whether a reply that names none of `object_ids` could as well be about another record.
    is_ambiguous: bool = False


_RETURN_CLAIM_TYPES = {
    Return.Kind.REFUND: [ClaimType.RETURN],
    Return.Kind.REPLACEMENT: [ClaimType.REPLACEMENT],
    Return.Kind.EXCHANGE: [ClaimType.RETURN, ClaimType.REPLACEMENT],
}


def list_events(context: ValidationContext) -> list[Event]:
    if (account := context.facts.account) is None:
        return []
    events = [
        *_iter_refund_events(context, account),
        *_iter_cancellation_events(account),
        *(event for order in account.orders for event in _iter_order_events(account, order)),
    ]
    for intent in context.intents:
        # An intent that the current records no longer allow supports nothing further.
        with suppress(Refused):
            events.extend(_iter_staged_events(context, account, intent))
    return events


def get_record_ids(account: Account) -> set[str]:
    """Return the ids of all records that a claim can be about."""
    return {
        *(record_id for order in account.orders for record_id in _get_order_ids(order)),
        *(record_id for row in account.payments for record_id in _get_payment_ids(account, row)),
        *(subscription.external_id for subscription in account.subscriptions),
    }


def _iter_staged_events(
    context: ValidationContext, account: Account, intent: AnyIntent
) -> Iterator[Event]:
    facts, staged = context.facts, EventState.STAGED
    order = find(account.orders, intent.target)
    ids = _get_order_ids(order) if order else frozenset()
    match intent:
        case IssueRefund():
            payment = account.payment(intent.payment_id)
            yield _build_refund_event(context, payment, staged, intent.amount, facts.now)
        case CancelSubscription():
            ids = frozenset({intent.subscription_id})
            yield Event(ClaimType.CANCELLATION, staged, ids, ObjectType.SUBSCRIPTION)
        case CancelOrder():
            yield Event(ClaimType.CANCELLATION, staged, ids, ObjectType.ORDER)
        case ChangeAddress():
            yield Event(ClaimType.ADDRESS_CHANGE, staged, ids)
        case MessageSeller():
            yield Event(ClaimType.ESCALATION, staged, ids)
        case CallTool():
            # Code cannot tell what the tool does, and a person always approves it.
            yield Event(ClaimType.ESCALATION, staged)
            yield Event(ClaimType.CANCELLATION, staged)
            yield Event(ClaimType.ADDRESS_CHANGE, staged)
        case StartReturn() | ReplaceItem() | ExchangeItems():
            for claim_type in _RETURN_CLAIM_TYPES[intent.return_kind]:
                yield Event(claim_type, staged, ids)
            order = account.order(intent.order_id)
            difference = (
                intent.difference(facts, order).minor if isinstance(intent, ExchangeItems) else 0
            )
            units = intent.units(facts, order)
            yield from _iter_expected_refunds(order, intent.return_kind, units, difference)
        case _:
            assert_never(intent)


def _iter_refund_events(context: ValidationContext, account: Account) -> Iterator[Event]:
    for payment in account.payments:
        unlisted = payment.refunded
        for refund in payment.refund_entries:
            if refund.counts:
                is_paid = refund.state == Refund.State.SUCCEEDED
                state = EventState.COMPLETED if is_paid else EventState.PENDING
                yield _build_refund_event(context, payment, state, refund.amount, refund.created_at)
                unlisted -= refund.amount
        if unlisted.minor > 0:
            yield _build_refund_event(context, payment, EventState.COMPLETED, unlisted, None)


def _build_refund_event(
    context: ValidationContext,
    payment: PaymentEntry,
    state: EventState,
    amount: Money,
    timestamp: datetime | None,
) -> Event:
    staged_minor = sum(
        refund.amount.minor
        for refund in context.staged_refunds
        if refund.payment_id == payment.external_id
    )
    return Event(
        ClaimType.REFUND,
        state,
        _get_refund_object_ids(context.facts, payment),
        amount=amount,
        timestamp=timestamp,
        is_whole_payment=staged_minor >= payment.left.minor,
    )


def _iter_cancellation_events(account: Account) -> Iterator[Event]:
    has_active_subscription = any(subscription.may_renew for subscription in account.subscriptions)
    for subscription in account.subscriptions:
        if not subscription.may_renew:
            is_ending = subscription.status != Subscription.Status.CANCELLED
            for state in [EventState.COMPLETED, *[EventState.PENDING] * is_ending]:
                yield Event(
                    ClaimType.CANCELLATION,
                    state,
                    frozenset({subscription.external_id}),
                    ObjectType.SUBSCRIPTION,
                    is_ambiguous=has_active_subscription,
                )
    for order in account.orders:
        if order.status == Order.Status.CANCELLED:
            yield Event(
                ClaimType.CANCELLATION,
                EventState.COMPLETED,
                _get_order_ids(order),
                ObjectType.ORDER,
                is_ambiguous=has_active_subscription or order is not account.orders[-1],
            )


def _iter_order_events(account: Account, order: OrderEntry) -> Iterator[Event]:
    ids, completed = _get_order_ids(order), EventState.COMPLETED
    build_event = partial(Event, object_ids=ids, is_ambiguous=order is not account.orders[-1])
    if order.parcel_entries or order.status in {Order.Status.DISPATCHED, Order.Status.DELIVERED}:
        yield build_event(ClaimType.SHIPMENT, completed)
    if order.status == Order.Status.DELIVERED:
        yield build_event(ClaimType.DELIVERY, completed, timestamp=order.delivered_at)
    for parcel in order.parcel_entries:
        if parcel.status == Parcel.Status.DELIVERED:
            yield build_event(ClaimType.DELIVERY, completed, timestamp=parcel.updated_at)
        elif parcel.status == Parcel.Status.IN_TRANSIT and parcel.expected_at:
            yield Event(ClaimType.DELIVERY, EventState.EXPECTED, ids, timestamp=parcel.expected_at)
    for entry in order.return_entries:
        for claim_type in _RETURN_CLAIM_TYPES[entry.kind]:
            yield build_event(claim_type, completed)
            if entry.status != Return.Status.EXPIRED:
                yield build_event(claim_type, EventState.PENDING)
        if entry.status == Return.Status.REQUESTED:
            yield from _iter_expected_refunds(order, entry.kind, entry.units, entry.difference)


def _iter_expected_refunds(
    order: OrderEntry, kind: Return.Kind, units: tuple[str, ...], difference_minor: int
) -> Iterator[Event]:
    prices = prices_of(order)
    amounts = [prices.of([unit]) for unit in units] if kind == Return.Kind.REFUND else []
    if difference_minor < 0:
        amounts.append(Money(-difference_minor, prices.currency))
    is_whole_order = len(units) == sum(item.quantity for item in order.items)
    for amount in amounts:
        yield Event(
            ClaimType.REFUND,
            EventState.EXPECTED,
            _get_order_ids(order),
            amount=amount,
            is_whole_payment=is_whole_order and kind == Return.Kind.REFUND,
        )


def _get_order_ids(order: OrderEntry) -> frozenset[str]:
    entries = (order, *order.parcel_entries, *order.return_entries)
    return frozenset(entry.external_id for entry in entries)


def _get_payment_ids(account: Account, payment: PaymentEntry) -> frozenset[str]:
    invoice, order = account.invoice_of(payment), account.order_of(payment)
    ids = {payment.external_id, payment.invoice_ref, payment.order_ref, payment.subscription_ref}
    ids |= {refund.external_id for refund in payment.refund_entries}
    ids |= {invoice.label} if invoice else set()
    ids |= _get_order_ids(order) if order else set()
    return frozenset(ids - {""})


def _get_refund_object_ids(facts: Facts, payment: PaymentEntry) -> frozenset[str]:
    """A reply may name a duplicate by its original: "the second charge for INV-2"."""
    originals = [
        finding.original
        for finding in facts.findings
        if finding.original and finding.payment.pk == payment.pk
    ]
    account = facts.require_account()
    return frozenset().union(*(_get_payment_ids(account, row) for row in [payment, *originals]))
