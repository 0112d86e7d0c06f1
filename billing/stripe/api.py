"""The Stripe client, and its errors in our terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

import stripe
from django.conf import settings

from billing.models import StripeState
from core.db import release_connection
from core.errors import Refused
from core.jobs import TryLater

if TYPE_CHECKING:
    from stripe._v1_services import V1Services

TIMEOUT_SECONDS = 20


class MissingObjectError(TryLater):
    """Stripe has no object with the requested id."""


def key_is_live() -> bool:
    return "_live_" in settings.STRIPE_API_KEY


def state() -> StripeState:
    """The first key that is used decides, for good, whether the data here is live or test."""
    if not settings.STRIPE_API_KEY:
        raise Refused("STRIPE_API_KEY is not set.")
    found, _ = StripeState.objects.get_or_create(pk=1, defaults={"live": key_is_live()})
    if found.live != key_is_live():
        raise Refused(
            f"This installation holds Stripe {found} data, and STRIPE_API_KEY is not a {found} "
            "key. Use another INTERLOCK_HOME for it."
        )
    return found


@contextmanager
def calling() -> Iterator[V1Services]:
    """For calls to Stripe. An error that the body does not handle becomes TryLater."""
    try:
        state()
    except Refused as error:
        raise TryLater(str(error)) from error
    release_connection()
    try:
        yield _client(settings.STRIPE_API_KEY, settings.STRIPE_API_BASE).v1
    except stripe.StripeError as error:
        error_class = MissingObjectError if error.code == "resource_missing" else TryLater
        raise error_class(explain(error)) from None


def explain(error: stripe.StripeError) -> str:
    if isinstance(error, stripe.APIConnectionError):
        return "Stripe did not answer."
    if isinstance(error, stripe.AuthenticationError):
        return "Stripe does not accept STRIPE_API_KEY."  # Its own message quotes part of the key.
    return f"Stripe said: {error.user_message or error.code or error.http_status}"


@cache
def _client(key: str, base: str) -> stripe.StripeClient:
    return stripe.StripeClient(
        key,
        base_addresses={"api": base},
        max_network_retries=0,
        http_client=stripe.RequestsClient(timeout=TIMEOUT_SECONDS),
    )
