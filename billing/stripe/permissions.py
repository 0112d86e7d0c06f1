"""Finds the permissions that STRIPE_API_KEY lacks, without changing anything at Stripe."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import stripe

from billing.stripe.api import calling

REQUIRED_RESOURCES = (
    "customers",
    "subscriptions",
    "invoices",
    "invoice_payments",
    "charges",
    "payment_intents",
    "refunds",
    "disputes",
    "events",
)
OPTIONAL_RESOURCES = ("credit_notes", "products")
# Stripe generates all charge and subscription ids, so no object has these.
MISSING_CHARGE_ID = "ch_interlock_permission_probe"
MISSING_SUBSCRIPTION_ID = "sub_interlock_permission_probe"


def find_missing_permissions() -> list[str]:
    """The required permissions that the key lacks, such as "write refunds"."""
    missing_permissions = find_missing_read_permissions(REQUIRED_RESOURCES)
    with calling() as api:
        probes: dict[str, Callable[[], object]] = {
            "write refunds": partial(
                api.refunds.create,
                {"charge": MISSING_CHARGE_ID, "amount": 1, "reason": "duplicate"},
            ),
            "write subscriptions": partial(api.subscriptions.update, MISSING_SUBSCRIPTION_ID),
        }
        return missing_permissions + [name for name, probe in probes.items() if _is_denied(probe)]


def find_missing_read_permissions(resources: tuple[str, ...]) -> list[str]:
    with calling() as api:
        return [
            f"read {resource.replace('_', ' ')}"
            for resource in resources
            if _is_denied(partial(getattr(api, resource).list, {"limit": 1}))
        ]


def _is_denied(send_request: Callable[[], object]) -> bool:
    """A permitted write to a missing object fails with InvalidRequestError, and has no effect."""
    try:
        with suppress(stripe.InvalidRequestError):
            send_request()
    except stripe.PermissionError:
        return True
    return False
