"""Copies a Stripe account's records, a page at a time. A sync that stops resumes where it was."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from billing.stripe import api, refetch, store
from billing.stripe.amounts import from_stripe
from billing.stripe.store import Object
from core.errors import Refused

PAGE = 100


@dataclass(frozen=True)
class Resource:
    name: str
    store: Callable[[list[Object]], None]
    params: dict[str, Any] = field(default_factory=dict)
    # Adds related objects to a page. It calls Stripe, so it runs outside the transaction.
    attach_related: Callable[[list[Object]], None] | None = None


# Each refers only to those before it.
RESOURCES = [
    Resource("customers", store.store_customers),
    Resource(
        "subscriptions", store.store_subscriptions, {"status": "all"}, refetch.attach_products
    ),
    Resource("invoices", store.store_invoices, attach_related=refetch.attach_credit_notes),
    Resource("charges", store.store_charges),
    Resource("invoice_payments", store.store_invoice_payments, {"status": "paid"}),
    Resource("events", store.store_charge_events, {"type": "charge.succeeded"}),
    Resource("refunds", store.store_refunds),
    Resource("disputes", store.store_disputes),
]


@dataclass(frozen=True)
class Page:
    resource: str
    stored: int
    left_out: list[str]


def sync(*, restart: bool = False) -> Iterator[Page]:
    state = api.state()
    if restart or not state.resource:
        state.resource, state.cursor = RESOURCES[0].name, ""
    names = [resource.name for resource in RESOURCES]
    while state.resource:
        position = names.index(state.resource)
        resource = RESOURCES[position]
        after = {"starting_after": state.cursor} if state.cursor else {}
        with api.calling() as stripe:
            page = getattr(stripe, resource.name).list({**resource.params, **after, "limit": PAGE})
        objects = [item.to_dict() for item in page.data]
        problems = {item["id"]: problem for item in objects if (problem := _problem(item))}
        valid_objects = [item for item in objects if item["id"] not in problems]
        if resource.attach_related:
            resource.attach_related(valid_objects)
        with transaction.atomic():
            resource.store(valid_objects)
            if page.has_more:
                state.cursor = objects[-1]["id"]
            else:
                state.resource, state.cursor = [*names, ""][position + 1], ""
            state.save()
        left_out = [f"{external_id}: {problem}" for external_id, problem in problems.items()]
        yield Page(resource.name, len(valid_objects), left_out)


def _problem(item: Object) -> str:
    if item.get("livemode", api.key_is_live()) != api.key_is_live():
        return "it is from the other of Stripe's live and test modes."
    try:
        for name in ("amount", "amount_due"):
            if name in item:
                from_stripe(item[name], item["currency"])
    except Refused as error:
        return str(error)
    return ""
