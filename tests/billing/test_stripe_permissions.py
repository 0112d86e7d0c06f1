"""Doctor's check of the Stripe key's permissions."""

import copy

import pytest

from desk.doctor import run_check
from tests.test_stripe import sync


@pytest.fixture(autouse=True)
def synced_charge(shop, stripe):
    customer = stripe.customer("pat@buyer.example")
    stripe.subscription(customer, started=1, period=(1, 2))
    stripe.charge(customer, 40_00)
    sync()


def test_check_changes_nothing_at_stripe(stripe):
    def copy_objects():
        return {name: copy.deepcopy(items) for name, items in stripe.objects.items() if items}

    objects_before = copy_objects()

    assert run_check("Ledger").state == "ok"
    assert copy_objects() == objects_before


@pytest.mark.parametrize(
    "permission", ["write refunds", "write subscriptions", "read events", "read payment_intents"]
)
def test_missing_permission_fails_check(stripe, permission):
    stripe.denied_permissions = {tuple(permission.split())}

    result = run_check("Ledger")

    assert result.state == "failed"
    assert f"lacks permission to {permission.replace('_', ' ')}." in result.text


def test_missing_optional_permission_is_reported(stripe):
    stripe.denied_permissions = {("read", "credit_notes"), ("read", "products")}

    result = run_check("Ledger")

    assert result.state == "ok"
    assert "read credit notes, read products" in result.text
