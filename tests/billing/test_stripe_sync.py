"""What a sync, a webhook and the refetch before an action each store of Stripe's objects."""

import time

import pytest

from billing.models import Customer, Invoice, Payment
from billing.processors import processor
from core.models import Job
from tests.test_stripe import DAY, deliver, sync

ADDRESS = "pat@buyer.example"


@pytest.fixture(params=["sync", "webhook", "refetch"])
def refresh(request, shop, stripe):
    """Update the stored records by each route in turn. `subject` is the webhook's object."""

    def refresh_records(subject):
        if request.param == "sync":
            sync()
        elif request.param == "webhook":
            assert deliver(stripe, subject) == 200
            shop.work()
        else:
            for payment in Payment.objects.all():
                processor("stripe").refetch_payment(payment)

    return refresh_records


def create_paid_invoice(stripe, amount):
    customer = stripe.customer(ADDRESS)
    invoice = stripe.invoice(customer, amount)
    charge = stripe.charge(customer, amount, invoice=invoice)
    sync()
    return customer, invoice, charge


def get_credit_balance():
    return Customer.objects.values_list("credit_balance", "credit_currency").get()


def test_overpayment_is_stored_as_credit(stripe, refresh):
    customer, invoice, _ = create_paid_invoice(stripe, 40_00)

    refresh(stripe.charge(customer, 40_00, invoice=invoice))

    assert Invoice.objects.get().overpayment_credit == 40_00
    assert get_credit_balance() == (40_00, "USD")


def test_credit_note_total_excludes_linked_refunds(stripe, refresh):
    _, invoice, charge = create_paid_invoice(stripe, 40_00)
    stripe.credit_note(invoice, 5_00, out_of_band=True)

    refresh(stripe.credit_note(invoice, 25_00, refund=stripe.refund(charge, 10_00)))

    assert Invoice.objects.get().credit_note_total == 20_00
    assert get_credit_balance() == (15_00, "USD")


def test_whole_credit_note_counts_if_key_cannot_read_credit_notes(stripe, refresh):
    _, invoice, charge = create_paid_invoice(stripe, 40_00)
    stripe.denied_permissions = {("read", "credit_notes")}

    refresh(stripe.credit_note(invoice, 25_00, refund=stripe.refund(charge, 10_00)))

    assert Invoice.objects.get().credit_note_total == 25_00


def test_spent_credit_moves_from_balance_to_invoice(shop, stripe):
    customer = stripe.customer(ADDRESS)
    stripe.credit_customer(customer, 30_00)
    sync()
    stripe.invoice(customer, 20_00)
    stripe.invoice(customer, 50_00)

    sync()

    assert set(Invoice.objects.values_list("minor", "applied_credit")) == {
        (0, 20_00),
        (40_00, 10_00),
    }
    assert get_credit_balance() == (0, "")


def test_key_is_expired_only_if_event_was_never_seen(shop, stripe):
    customer, now = stripe.customer(ADDRESS), int(time.time())
    stripe.charge(customer, 1_00, key="old", created=now - 31 * DAY)
    stripe.charge(customer, 2_00, key="recent", created=now - 29 * DAY)
    stripe.charge(customer, 3_00)
    list(stripe.objects["events"].values())[-1]["request"] = {"id": None, "idempotency_key": None}
    expected = [(None, True), ("recent", False), (None, False)]
    keys = Payment.objects.order_by("minor").values_list("idempotency_key", "is_key_expired")

    sync()
    assert list(keys.all()) == expected

    stripe.objects["events"].clear()
    sync()
    assert list(keys.all()) == expected


def test_deleted_customer_keeps_address(stripe, refresh):
    customer, _, _ = create_paid_invoice(stripe, 40_00)
    stripe.delete_customer(customer)

    refresh(customer)

    assert Customer.objects.values_list("email", "name").get() == (ADDRESS, "Customer")


@pytest.mark.parametrize("kind", ["charge", "customer", "invoice", "subscription"])
def test_event_for_missing_object_is_not_retried(shop, stripe, kind):
    assert deliver(stripe, {"id": "missing_1", "object": kind}) == 200

    shop.work()

    assert stripe.calls == [("GET", f"/v1/{kind}s/missing_1")]
    assert not Job.objects.exists()
