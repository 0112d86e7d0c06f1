"""Loads a bounded Account, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, Min, OuterRef, Q
from django.utils import timezone

from billing.account import (
    Account,
    InvoiceEntry,
    PaymentEntry,
    RefundEntry,
    SubscriptionEntry,
)
from billing.accounts.deduplication import POSSIBLE_COPY_WINDOW
from billing.accounts.visibility import select_visible_payments
from billing.entries import OrderEntry, SellerEntry
from billing.identity import get_account_scope
from billing.models import (
    Customer,
    Fee,
    Invoice,
    Item,
    Order,
    Parcel,
    Payment,
    Record,
    Refund,
    RefundAllocation,
    Return,
    Seller,
    Source,
    Subscription,
)
from core.compiled import compiled
from core.money import Money

RECENT = 100
MOST_NAMED = 20
MOST_PAYMENTS = 1000
LIMIT_PERIOD = timedelta(days=30)


def _latest[R: Record](model: type[R], order: str) -> Callable[[list[int]], list[R]]:
    newest_first = model._default_manager.order_by(f"-{order}", "-pk")
    return compiled(lambda holders: newest_first.filter(customer__any=holders)[:RECENT])


def _parts_of[R: (Item, Fee, Parcel, Return)](model: type[R]) -> Callable[[list[int]], list[R]]:
    return compiled(lambda orders: model.objects.filter(order__any=orders).order_by("pk"))


_latest_payments = _latest(Payment, "captured_at")
_latest_invoices = _latest(Invoice, "issued_at")
_latest_orders = _latest(Order, "placed_at")
_latest_subscriptions = _latest(Subscription, "pk")
_items, _fees, _parcels, _returns = (
    _parts_of(Item),
    _parts_of(Fee),
    _parts_of(Parcel),
    _parts_of(Return),
)
_refunds_of = compiled(lambda payments: Refund.objects.filter(payment__any=payments).order_by("pk"))
_get_allocations = compiled(
    lambda refunds: RefundAllocation.objects.filter(refund__any=refunds).values_list(
        "refund", "key"
    )
)


def load_account(
    customer: Customer,
    *,
    named: Collection[str] = (),
    without: Collection[UUID] = (),
    verified_address: str = "",
) -> Account:
    """Recent records, older ones whose ids are `named`, and all that bears on either.

    `without` leaves out what our actions with those keys made, to show the account before them.
    `verified_address` is the mailbox that the sender has proved, if any: see `get_account_scope`.
    """
    scope = get_account_scope(customer, verified_address=verified_address)
    holders = scope.visible
    pks = [holder.pk for holder in holders]
    payments, all_loaded = _payments(pks, named)
    hidden_payments = (
        _payments([holder.pk for holder in scope.hidden], named)[0] if scope.hidden else []
    )
    visible = select_visible_payments(
        _with_refunds(payments, without),
        _with_refunds(hidden_payments, without) if hidden_payments else [],
    )
    invoices = _and_named(
        _latest_invoices(pks), pks, {*named, *(one.invoice_ref for one in payments)}
    )
    orders = _with_parts(
        _and_named(_latest_orders(pks), pks, {*named, *(one.order_ref for one in payments)}),
        without,
    )
    sellers = {seller for order in orders for seller in order.sellers}
    standing: dict[str, Any] = {
        "count": len(invoices),
        "first": min((one.issued_at for one in invoices), default=None),
    }
    if len(invoices) >= RECENT:
        standing = Invoice.objects.filter(customer__in=pks).aggregate(
            count=Count("pk"), first=Min("issued_at")
        )
    dates: list[Any] = [standing["first"], *(holder.since for holder in holders)]
    dates += [payment.captured_at for payment in payments[:1]]
    return Account(
        customer_pks=tuple(pks),
        external_id=customer.external_id,
        name=customer.name,
        address=customer.address,
        since=min(filter(None, dates), default=None),
        invoice_count=standing["count"],
        dispute_count=sum(payment.disputed for payment in payments)
        if all_loaded
        else Payment.objects.filter(customer__in=pks, disputed=True).count(),
        payments=visible.payments,
        invoices=tuple(map(InvoiceEntry.model_validate, invoices)),
        orders=orders,
        sellers=tuple(
            map(
                SellerEntry.model_validate,
                Seller.objects.filter(external_id__in=sellers) if sellers else (),
            )
        ),
        subscriptions=tuple(
            map(
                SubscriptionEntry.model_validate, _and_named(_latest_subscriptions(pks), pks, named)
            )
        ),
        credit_balances=tuple(
            Money(holder.credit_balance, holder.credit_currency)
            for holder in holders
            if holder.credit_balance
        ),
        complete=max(len(payments), len(hidden_payments)) < MOST_PAYMENTS
        and not visible.has_hidden_relations,
        has_hidden_holders=bool(scope.hidden),
        hidden_refunds=visible.hidden_refunds,
    )


def _and_named[R: (Invoice, Order, Subscription)](
    latest: list[R], holders: list[int], ids: Collection[str]
) -> list[R]:
    """Oldest first."""
    if len(latest) == RECENT:
        missing = set(ids) - {record.external_id for record in latest}
        older = type(latest[0]).objects.filter(customer__in=holders, external_id__in=missing)
        latest += older.order_by("-pk")
    return latest[::-1]


def _with_parts(orders: list[Order], without: Collection[UUID]) -> tuple[OrderEntry, ...]:
    if not (pks := [order.pk for order in orders]):
        return ()
    parts: dict[str, Iterable[Any]] = {
        "item_entries": _items(pks),
        "fee_entries": _fees(pks),
        "parcel_entries": _parcels(pks),
        "return_entries": [one for one in _returns(pks) if one.key not in without],
    }
    for name, rows in parts.items():
        by_order = defaultdict(list)
        for row in rows:
            by_order[row.order_id].append(row)
        for order in orders:
            setattr(order, name, by_order[order.pk])
    return tuple(map(OrderEntry.model_validate, orders))


def _payments(holders: list[int], named: Collection[str]) -> tuple[list[Payment], bool]:
    """The payments to load, and whether those are all that the customer has."""
    recent = _latest_payments(holders)
    if len(recent) < RECENT:
        return recent[::-1], True
    payments = Payment.objects.filter(customer__in=holders).order_by("-captured_at", "-pk")
    numbered = Invoice.objects.filter(customer__in=holders, number__in=named).values("external_id")
    older = list(
        payments.filter(
            Q(external_id__in=named)
            | Q(invoice_ref__in=named)
            | Q(invoice_ref__in=numbered)
            | Q(order_ref__in=named)
        )[:MOST_NAMED]
    )
    seeds = recent + older
    against_limits = Refund.objects.filter(
        Q(automatic=True) | Q(source=Source.INTERLOCK),
        payment=OuterRef("pk"),
        created_at__gte=timezone.now() - LIMIT_PERIOD,
    )
    related = (
        Q(captured_at__gte=recent[-1].captured_at - POSSIBLE_COPY_WINDOW)
        | Q(invoice_ref__in={seed.invoice_ref for seed in seeds} - {""})
        | Q(order_ref__in={seed.order_ref for seed in seeds} - {""})
        | Q(Exists(against_limits))
    )
    for seed in older:
        around = (seed.captured_at - POSSIBLE_COPY_WINDOW, seed.captured_at + POSSIBLE_COPY_WINDOW)
        related |= Q(minor=seed.minor, captured_at__range=around)
    found = {*older, *payments.filter(related)[:MOST_PAYMENTS]}
    return sorted(found, key=lambda payment: (payment.captured_at, payment.pk)), False


def _with_refunds(payments: list[Payment], without: Collection[UUID]) -> list[PaymentEntry]:
    rows = [row for row in _refunds_of([one.pk for one in payments]) if row.key not in without]
    allocation_keys = defaultdict(list)
    if internal_pks := [row.pk for row in rows if row.key]:
        for refund_pk, key in _get_allocations(internal_pks):
            allocation_keys[refund_pk].append(key)
    refunds = defaultdict(list)
    for row in rows:
        update = {"allocation_keys": tuple(allocation_keys[row.pk])}
        refunds[row.payment_id].append(RefundEntry.model_validate(row).model_copy(update=update))
    return [
        PaymentEntry.model_validate(payment).model_copy(
            update={"refund_entries": tuple(refunds[payment.pk])}
        )
        for payment in payments
    ]
