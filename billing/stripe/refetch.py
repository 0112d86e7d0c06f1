"""Fetches one object's present state. Nothing is ever taken from a webhook's own body."""

import logging
from contextlib import suppress
from itertools import batched
from typing import Any

import stripe
from django.db import transaction

from billing.models import Payment, Source, Subscription
from billing.stripe import store
from billing.stripe.api import MissingObjectError, calling
from billing.stripe.store import Object
from core.errors import Refused
from core.jobs import TryLater
from core.leases import Lease

logger = logging.getLogger(__name__)

# A charge's event is looked for this long after the charge was created.
EVENT_WITHIN_SECONDS = 60


def every(page: Any) -> list[Object]:
    return [item.to_dict() for item in page.auto_paging_iter()]


def attach_credit_notes(invoices: list[Object]) -> None:
    """Set `credit_notes` on each invoice that has any, to tell their refunds from other credit.

    If the key may not read credit notes, their whole amount counts as credit.
    """
    with calling() as api, suppress(stripe.PermissionError):
        for invoice in invoices:
            if invoice["post_payment_credit_notes_amount"]:
                params: Any = {"invoice": invoice["id"], "limit": 100}
                invoice["credit_notes"] = every(api.credit_notes.list(params))


def attach_products(subscriptions: list[Object]) -> None:
    """Set `product_name` on each item, if the key may read products."""
    items = [item for subscription in subscriptions for item in subscription["items"]["data"]]
    names: dict[str, str] = {}
    with calling() as api, suppress(stripe.PermissionError):
        for ids in batched(sorted({item["price"]["product"] for item in items}), 100, strict=False):
            products = every(api.products.list({"ids": list(ids), "limit": 100}))
            names |= {product["id"]: product["name"] for product in products}
    for item in items:
        item["product_name"] = names.get(item["price"]["product"])


def charge_id(payment: Payment) -> str:
    """A file may name a Stripe payment by its payment intent."""
    if not payment.external_id.startswith("pi_"):
        return payment.external_id
    with calling() as api:
        charge = api.payment_intents.retrieve(payment.external_id).to_dict()["latest_charge"]
    if not charge:
        raise TryLater(f"Stripe has no charge for {payment.external_id}.")
    return str(charge)


def refetch_payment(payment: Payment) -> None:
    if payment.source == Source.STRIPE:
        refetch_charge(payment.external_id)
        return
    charge, refunds = _charge_and_refunds(charge_id(payment))
    with transaction.atomic():
        _store_state(charge, refunds, payment)


def refetch_charge(external_id: str) -> None:
    """The charge with all that decides whether it is a duplicate: invoice, key and credit."""
    charge, refunds = _charge_and_refunds(external_id)
    with calling() as api:
        links = []
        if intent := charge.get("payment_intent"):
            paid_by: Any = {"type": "payment_intent", "payment_intent": intent}
            links = every(api.invoice_payments.list({"payment": paid_by}))
        invoices = [api.invoices.retrieve(link["invoice"]).to_dict() for link in links]
        created: Any = {"gte": charge["created"], "lte": charge["created"] + EVENT_WITHIN_SECONDS}
        events = every(
            api.events.list({"type": "charge.succeeded", "created": created, "limit": 100})
        )
    attach_credit_notes(invoices)
    with transaction.atomic():
        store.store_invoices(invoices)
        store.store_charges([charge])
        store.store_invoice_payments(links)
        store.store_charge_events(
            [event for event in events if event["data"]["object"]["id"] == external_id]
        )
        names = [external_id, charge.get("payment_intent")]
        copies = Payment.objects.filter(processor="stripe", external_id__in=names)
        for payment in copies.order_by("-source"):
            _store_state(charge, refunds, payment)
    if charge.get("customer"):
        refetch_customer(charge["customer"])


def _charge_and_refunds(external_id: str) -> tuple[Object, list[Object]]:
    with calling() as api:
        charge = api.charges.retrieve(external_id).to_dict()
        return charge, every(api.refunds.list({"charge": external_id, "limit": 100}))


def _store_state(charge: Object, refunds: list[Object], payment: Payment) -> None:
    Payment.objects.filter(pk=payment.pk).update(**store.charge_state(charge))
    for refund in refunds:
        store.store_refund(refund, payment)
    store.store_refunded_total(charge, payment)


def refetch_customer(external_id: str) -> None:
    with calling() as api:
        customer = api.customers.retrieve(external_id).to_dict()
    store.store_customers([customer])


def refetch_invoice(external_id: str) -> None:
    with calling() as api:
        invoice = api.invoices.retrieve(external_id).to_dict()
        links = every(api.invoice_payments.list({"invoice": external_id}))
    attach_credit_notes([invoice])
    store.store_invoices([invoice])
    store.store_invoice_payments(links)
    if invoice.get("customer"):
        refetch_customer(invoice["customer"])


def refetch_subscription(external_id: str) -> None:
    with calling() as api:
        subscription = api.subscriptions.retrieve(external_id).to_dict()
    attach_products([subscription])
    known = Subscription.objects.filter(processor="stripe", external_id=external_id)
    if not known.update(**store.subscription_fields(subscription)):
        store.store_subscriptions([subscription])


def refetch_object(lease: Lease) -> None:
    kind, external_id = lease.subject.split(":")
    refetch = {
        "charge": refetch_charge,
        "customer": refetch_customer,
        "invoice": refetch_invoice,
        "subscription": refetch_subscription,
    }[kind]
    try:
        refetch(external_id)
    except MissingObjectError as error:
        logger.warning("Stripe's %s %s cannot be fetched: %s", kind, external_id, error)
    except TryLater:
        raise
    except Refused as error:
        logger.warning("Stripe's %s %s was left out: %s", kind, external_id, error)
