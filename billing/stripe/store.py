"""Writes Stripe's objects, as plain dicts, into the ledger. Storing one again is harmless."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet, Sum

from billing.models import Customer, Invoice, Payment, Record, Refund, Source, Subscription
from billing.personal_data import erase_reappearing_customers
from billing.signals import refund_changed
from billing.stripe.amounts import from_stripe
from billing.stripe.guests import get_guest_owners
from billing.stripe.subscriptions import describe_products, get_price_fields, get_status
from core.errors import Refused
from core.text import one_line

type Object = dict[str, Any]

ACTION_KEY = "interlock_action"
# Without `transfer`, each of these means a share of the charge that a refund cannot take back.
CONNECT_FIELDS = (
    "transfer_data",
    "transfer_group",
    "on_behalf_of",
    "source_transfer",
    "application_fee_amount",
)
REFUND_STATES = {
    "succeeded": Refund.State.SUCCEEDED,
    "failed": Refund.State.FAILED,
    "canceled": Refund.State.FAILED,
}


@transaction.atomic
def store_customers(customers: list[Object]) -> None:
    _upsert(
        Customer,
        {
            customer["id"]: {
                "email": _text(customer.get("email")).lower(),
                "name": _text(customer.get("name")),
                "since": _time(customer.get("created")),
                **_get_credit_balance_fields(customer),
            }
            for customer in customers
            # A deleted Customer has only an id, and its charges can still be refunded.
            if not customer.get("deleted")
        },
    )
    customer_ids = [customer["id"] for customer in customers]
    erase_reappearing_customers(_from_stripe(Customer).filter(external_id__in=customer_ids))


def _get_credit_balance_fields(customer: Object) -> Object:
    """A negative `balance` is credit. An unsupported currency has no payments to refund."""
    if (balance := customer.get("balance") or 0) < 0 and customer.get("currency"):
        with suppress(Refused):
            credit = from_stripe(-balance, customer["currency"])
            return {"credit_balance": credit.minor, "credit_currency": credit.currency}
    return {"credit_balance": 0, "credit_currency": ""}


def store_subscriptions(subscriptions: list[Object]) -> None:
    owners = _owners(subscriptions)
    _upsert(
        Subscription,
        {
            subscription["id"]: {
                "customer_id": owners.get(subscription["customer"]),
                "processor": "stripe",
                **subscription_fields(subscription),
            }
            for subscription in subscriptions
        },
    )


def subscription_fields(subscription: Object) -> Object:
    item = _first(subscription.get("items"))
    period_end = _time(item.get("current_period_end"))
    # In flexible billing mode, the portal sets `cancel_at` and not `cancel_at_period_end`.
    cancel_at = _time(subscription.get("cancel_at"))
    if subscription.get("cancel_at_period_end"):
        cancel_at = cancel_at or period_end
    ends_with_period = bool(cancel_at and period_end and cancel_at <= period_end)
    status = get_status(subscription, ends_with_period=ends_with_period)
    return {
        "status": status,
        "description": _text(describe_products(subscription)),
        "started_at": _time(subscription.get("start_date")),
        "period_start": _time(item.get("current_period_start")),
        "period_end": period_end,
        "cancel_at": None if status == Subscription.Status.CANCELLED else cancel_at,
        **get_price_fields(subscription),
    }


def store_invoices(invoices: list[Object]) -> None:
    owners = _owners(invoices)
    _upsert(
        Invoice,
        {
            invoice["id"]: {
                "customer_id": owners.get(invoice["customer"]),
                **_price(invoice["amount_due"], invoice),
                "issued_at": _time(invoice["created"]),
                "status": _text(invoice.get("status")),
                "number": _text(invoice.get("number")),
                "url": _text(invoice.get("hosted_invoice_url")),
                "description": _text(
                    invoice.get("description") or _first(invoice.get("lines")).get("description")
                ),
                "subscription_ref": _text(
                    _dig(invoice, "parent", "subscription_details", "subscription")
                ),
                **_get_invoice_credit_fields(invoice),
            }
            for invoice in invoices
            if invoice.get("status") != "draft"
        },
    )


def _get_invoice_credit_fields(invoice: Object) -> Object:
    """`credit_notes` is added by `refetch.attach_credit_notes`."""
    linked_refund_total = sum(
        link["amount_refunded"]
        for credit_note in invoice.get("credit_notes", ())
        if credit_note["status"] == "issued"
        for link in credit_note["refunds"]
    )
    starting_credit = max(-invoice["starting_balance"], 0)
    ending_credit = max(-(invoice["ending_balance"] or 0), 0)
    amounts = {
        "overpayment_credit": invoice["amount_overpaid"],
        "credit_note_total": invoice["post_payment_credit_notes_amount"] - linked_refund_total,
        "applied_credit": starting_credit - ending_credit,
    }
    return {
        name: from_stripe(max(amount, 0), invoice["currency"]).minor
        for name, amount in amounts.items()
    }


def store_charges(charges: list[Object]) -> None:
    owners, guest_owners = _owners(charges), get_guest_owners(charges)
    _upsert(
        Payment,
        {
            charge["id"]: {
                "customer_id": owners.get(charge.get("customer") or "")
                or guest_owners.get(charge["id"]),
                "processor": "stripe",
                "captured_at": _time(charge["created"]),
                "description": _text(charge.get("description")),
                "order_ref": _text(_dig(charge, "metadata", "order_id")),
                "intent_ref": _text(charge.get("payment_intent")),
                **charge_state(charge),
            }
            for charge in charges
        },
        create_defaults={"is_key_expired": True},  # Until store_charge_events sees its event.
    )
    for charge in charges:
        if charge["amount_refunded"]:
            store_refunded_total(charge, _from_stripe(Payment).get(external_id=charge["id"]))


def charge_state(charge: Object) -> Object:
    """What may change about a charge, and what decides how much of it can be refunded."""
    if charge["status"] == "failed":
        status = Payment.Status.FAILED
    elif charge["status"] == "succeeded" and charge["amount_captured"]:
        status = Payment.Status.CAPTURED
    else:
        status = Payment.Status.HELD
    return {
        **_price(charge["amount_captured"] or charge["amount"], charge),
        "status": status,
        "failure": _text(charge.get("failure_message")),
        "disputed": charge["disputed"],
        "connect_type": _get_connect_type(charge),
    }


def _get_connect_type(charge: Object) -> str:
    if charge.get("transfer") and charge.get("application_fee"):
        return Payment.ConnectType.DESTINATION_WITH_FEE
    if charge.get("transfer"):
        return Payment.ConnectType.DESTINATION
    return Payment.ConnectType.IRREVERSIBLE if any(map(charge.get, CONNECT_FIELDS)) else ""


def store_refunded_total(charge: Object, payment: Payment) -> None:
    """Stripe's own total stands in for refunds that we have not been told of one by one."""
    ours = Refund.objects.filter(
        payment__external_id__in=[charge["id"], charge.get("payment_intent")],
        source=Source.INTERLOCK,
    ).exclude(Q(state=Refund.State.FAILED) | Q(processor_ref=""))
    total = from_stripe(charge["amount_refunded"], charge["currency"]).minor
    elsewhere = total - ours.aggregate(minor=Sum("minor", default=0))["minor"]
    Payment.objects.filter(pk=payment.pk).update(refunded_elsewhere=max(elsewhere, 0))


def store_invoice_payments(links: list[Object]) -> None:
    paid = [link for link in links if link["status"] == "paid"]
    invoices = _from_stripe(Invoice).filter(external_id__in=[link["invoice"] for link in paid])
    subscriptions = dict(invoices.values_list("external_id", "subscription_ref"))
    for link in paid:
        intent, charge = (link["payment"].get(name) for name in ("payment_intent", "charge"))
        _from_stripe(Payment).filter(
            Q(intent_ref=intent) if intent else Q(external_id=charge)
        ).update(
            invoice_ref=link["invoice"], subscription_ref=subscriptions.get(link["invoice"], "")
        )


def store_charge_events(events: list[Object]) -> None:
    """A charge does not carry its idempotency key. Its event does, for 30 days."""
    for event in events:
        # Without a request, Stripe made the charge itself and reports no key.
        request = event.get("request") or {}
        key = _text(request.get("idempotency_key")) if request.get("id") else None
        _from_stripe(Payment).filter(external_id=event["data"]["object"]["id"]).update(
            idempotency_key=key, is_key_expired=False
        )


def store_refunds(refunds: list[Object]) -> None:
    charges = _from_stripe(Payment).filter(external_id__in=[one["charge"] for one in refunds])
    payments = {payment.external_id: payment for payment in charges}
    for refund in refunds:
        if payment := payments.get(refund["charge"]):
            store_refund(refund, payment)


@transaction.atomic
def store_refund(refund: Object, payment: Payment) -> None:
    state = REFUND_STATES.get(refund["status"], Refund.State.PENDING)
    way = refund.get("destination_details") or {}
    references = {
        "processor_ref": refund["id"],
        "bank_ref": _text(_dig(way, way.get("type", ""), "reference")),
    }
    rows = Refund.objects.select_for_update()
    row = None
    with suppress(ValueError):  # Not a key that we wrote.
        row = rows.filter(key=UUID(_dig(refund, "metadata", ACTION_KEY) or "")).first()
    if row is None:
        row, _ = rows.get_or_create(
            source=Source.STRIPE,
            external_id=refund["id"],
            defaults={
                "payment": payment,
                **_price(refund["amount"], refund),
                "created_at": _time(refund.get("created")),
                "state": state,
                **_get_restored_refund_fields(refund),
            },
        )
    # Answers can overtake each other, and Stripe never revives a refund that has failed.
    if row.state == Refund.State.FAILED and row.processor_ref:
        state = Refund.State.FAILED
    Refund.objects.filter(pk=row.pk).update(state=state, **references)
    if row.key and row.state != state:
        refund_changed.send(Refund, refund=row)


def _get_restored_refund_fields(refund: Object) -> dict[str, Any]:
    """A refund of ours that is newer than the restored backup counts as automatic."""
    if not _dig(refund, "metadata", ACTION_KEY):
        return {}
    was_duplicate = _text(_dig(refund, "metadata", "interlock_pays_for")).startswith("duplicate:")
    return {"automatic": True, "on_word": not was_duplicate}


def store_disputes(disputes: list[Object]) -> None:
    charges = [dispute["charge"] for dispute in disputes]
    Payment.objects.filter(processor="stripe", external_id__in=charges).update(disputed=True)


def _from_stripe[R: (Customer, Invoice, Payment)](model: type[R]) -> QuerySet[R]:
    return model.objects.filter(source=Source.STRIPE)


def _upsert(
    model: type[Record], rows: dict[str, Object], *, create_defaults: Object | None = None
) -> None:
    """`create_defaults` apply to new rows only."""
    defaults = {"source": Source.STRIPE, **(create_defaults or {})}
    if rows:
        model._default_manager.bulk_create(
            [model(external_id=key, **defaults, **rows[key]) for key in sorted(rows)],
            update_conflicts=True,
            unique_fields=["external_id", "source"],
            update_fields=list(next(iter(rows.values()))),
        )


def _owners(objects: Iterable[Object]) -> dict[str, int]:
    """Our key for each customer named. One not yet fetched gets a row that is filled in later."""
    ids = sorted({owned["customer"] for owned in objects if owned.get("customer")})
    Customer.objects.bulk_create(
        [Customer(source=Source.STRIPE, external_id=external_id) for external_id in ids],
        ignore_conflicts=True,
    )
    return dict(_from_stripe(Customer).filter(external_id__in=ids).values_list("external_id", "pk"))


def _price(amount: int, priced: Object) -> Object:
    money = from_stripe(amount, priced["currency"])
    return {"minor": money.minor, "currency": money.currency}


def _dig(value: Any, *path: str) -> Any:
    for key in path:
        value = (value or {}).get(key)
    return value


def _first(page: Object | None) -> Object:
    return next(iter(_dig(page, "data") or []), {})


def _text(value: str | None) -> str:
    return one_line(value or "", limit=2000)


def _time(timestamp: int | None) -> datetime | None:
    return datetime.fromtimestamp(timestamp, UTC) if timestamp else None
