"""Derives a subscription's status, product and price from Stripe's object."""

from contextlib import suppress
from typing import Any

from billing.models import Subscription
from billing.stripe.amounts import from_stripe
from core.errors import Refused
from core.formats import count

Status = Subscription.Status

STATUSES = {
    "active": Status.ACTIVE,
    "trialing": Status.TRIALING,
    "past_due": Status.PAST_DUE,
    "unpaid": Status.UNPAID,
    "paused": Status.PAUSED,
    "incomplete": Status.INCOMPLETE,
    "incomplete_expired": Status.CANCELLED,
    "canceled": Status.CANCELLED,
}
NO_PRICE = {"price_minor": None, "currency": "", "billing_interval": ""}


def get_status(subscription: dict[str, Any], *, ends_with_period: bool) -> Subscription.Status:
    status = STATUSES.get(subscription["status"], Status.UNKNOWN)
    if status in {Status.ACTIVE, Status.TRIALING} and ends_with_period:
        return Status.ENDING
    if status == Status.ACTIVE and subscription.get("pause_collection"):
        return Status.COLLECTION_PAUSED
    return status


def describe_products(subscription: dict[str, Any]) -> str:
    """`product_name` is added by `refetch.attach_products`."""
    names = []
    for item in subscription["items"]["data"]:
        if name := item.get("product_name") or item["price"].get("nickname"):
            quantity = item.get("quantity") or 1
            names.append(f"{name} (quantity {quantity})" if quantity > 1 else name)
    return ": ".join(
        dict.fromkeys(filter(None, [", ".join(names), subscription.get("description")]))
    )


def get_price_fields(subscription: dict[str, Any]) -> dict[str, Any]:
    """The list price of one period, if every item has a fixed price with the same interval."""
    items = subscription["items"]["data"]
    prices = [item["price"] for item in items]
    if subscription["items"].get("has_more") or not all(map(_is_fixed_price, prices)):
        return NO_PRICE
    terms = {
        (price["currency"], price["recurring"]["interval"], price["recurring"]["interval_count"])
        for price in prices
    }
    if len(terms) != 1:
        return NO_PRICE
    currency, interval, interval_count = terms.pop()
    # A multi-currency price reports `unit_amount` in its default currency only.
    if subscription.get("currency", currency) == currency:
        with suppress(Refused):
            total = from_stripe(
                sum(item["price"]["unit_amount"] * item["quantity"] for item in items), currency
            )
            return {
                "price_minor": total.minor,
                "currency": total.currency,
                "billing_interval": count(interval_count, interval),
            }
    return NO_PRICE


def _is_fixed_price(price: dict[str, Any]) -> bool:
    """Tiered, metered and package prices are not `unit_amount` times the quantity."""
    return (
        price.get("unit_amount") is not None
        and not price.get("transform_quantity")
        and (price.get("recurring") or {}).get("usage_type") == "licensed"
    )
