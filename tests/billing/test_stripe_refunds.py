"""Refunds of Stripe charges that involve credit, forgotten keys, Connect or an invoice."""

import time

import pytest

from approvals.models import Task
from billing.models import Payment
from tests.support.shop import usd
from tests.test_stripe import DAY, sync

ADDRESS = "pat@buyer.example"


@pytest.fixture
def customer(shop, stripe, claude):
    return stripe.customer(ADDRESS)


def get_charge_times(*, days_ago=1, gap_seconds=51):
    first_time = int(time.time()) - days_ago * DAY
    return first_time, first_time + gap_seconds


def create_duplicate_invoice(stripe, customer, amount):
    """Two invoices, each paid once. Returns the second invoice and its charge."""
    for created in get_charge_times():
        invoice = stripe.invoice(customer, amount)
        charge = stripe.charge(customer, amount, invoice=invoice, created=created)
    return invoice, charge


def test_overpayment_credited_by_stripe_needs_approver(shop, stripe, customer):
    invoice = stripe.invoice(customer, 40_00)
    for created in get_charge_times():
        stripe.charge(customer, 40_00, invoice=invoice, created=created)
    sync()

    ticket = shop.writer(ADDRESS).writes()

    assert (ticket.status, stripe.refunds) == ("waiting_approval", [])
    assert "credit" in ticket.proposal.verdict.rule
    assert "$40.00" in ticket.proposal.verdict.rule


@pytest.mark.parametrize("out_of_band", [False, True])
@pytest.mark.parametrize("is_synced", [True, False])
def test_credited_duplicate_needs_approver(shop, stripe, customer, is_synced, out_of_band):
    invoice, _ = create_duplicate_invoice(stripe, customer, 40_00)
    sync()
    stripe.credit_note(invoice, 40_00, out_of_band=out_of_band)
    if is_synced:
        sync()

    ticket = shop.writer(ADDRESS).writes()

    assert (ticket.status, stripe.refunds) == ("waiting_approval", [])
    assert "credit" in ticket.proposal.verdict.rule


def test_credit_note_issued_while_approval_waits_stops_it(shop, stripe, customer, approver):
    invoice, _ = create_duplicate_invoice(stripe, customer, 400_00)
    sync()
    ticket = shop.writer(ADDRESS).writes()
    stripe.credit_note(invoice, 400_00)

    ticket.approved_by(approver)

    assert (ticket.status, stripe.refunds) == ("with_staff", [])
    assert "credit" in ticket.notes


@pytest.mark.parametrize("gap_seconds", [51, 420])
@pytest.mark.parametrize("days_ago", [3, 40])
def test_purchases_with_different_keys_stay_possible_after_events_expire(
    shop, stripe, customer, days_ago, gap_seconds
):
    shop.set_rules(duplicate_days=90)
    for created in get_charge_times(days_ago=days_ago, gap_seconds=gap_seconds):
        stripe.charge(customer, 40_00, created=created, key=f"cart-{created}")
    sync()

    ticket = shop.writer(ADDRESS).writes()

    assert (ticket.status, stripe.refunds) == ("waiting_approval", [])
    assert "idempotency key" in ticket.proposal.verdict.rule


@pytest.mark.parametrize("application_fee", [0, 4_00])
@pytest.mark.parametrize("response", ["succeeded", "drop_unmade"])
def test_destination_charge_is_refunded_from_seller(
    shop, stripe, customer, application_fee, response
):
    for created in get_charge_times():
        charge = stripe.destination_charge(
            customer, 40_00, application_fee=application_fee, created=created
        )
    sync()
    Payment.objects.update(connect_type="")  # As stored by a release that did not know Connect.
    stripe.next_refunds = [response]

    shop.writer(ADDRESS).writes()
    shop.time_passes(minutes=10)

    assert stripe.refunded == [(charge["id"], 40_00)]
    assert stripe.objects["transfers"][charge["transfer"]]["amount_reversed"] == 40_00
    fees = stripe.objects["application_fees"].values()
    assert sum(fee["amount_refunded"] for fee in fees) == application_fee


@pytest.mark.parametrize(
    "fields",
    [
        {"transfer_group": "order_1"},
        {"on_behalf_of": "acct_seller"},
        {"transfer_data": {"destination": "acct_seller"}},
        {"source_transfer": "tr_platform"},
        {"application_fee": "fee_platform", "application_fee_amount": 4_00},
    ],
)
def test_irreversible_connect_charge_needs_approver(shop, stripe, customer, approver, fields):
    for created in get_charge_times():
        charge = stripe.charge(customer, 40_00, created=created, **fields)
    sync()

    ticket = shop.writer(ADDRESS).writes()
    assert (ticket.status, stripe.refunds) == ("waiting_approval", [])
    assert "Stripe Connect" in ticket.proposal.verdict.rule

    ticket.approved_by(approver)
    assert stripe.refunded == [(charge["id"], 40_00)]


@pytest.mark.parametrize("amount", ["400.00", "150.00"])
def test_stripe_invoice_gets_credit_note_task(shop, stripe, customer, approver, amount):
    invoice, charge = create_duplicate_invoice(stripe, customer, 400_00)
    sync()

    shop.writer(ADDRESS).writes().approved_by(approver, amounts={0: usd(amount)}, reply="Done.")

    title = Task.objects.get().title
    assert title.startswith(f"Issue a credit note for ${amount} on invoice {invoice['number']},")
    assert f"existing refund of {charge['id']}" in title


def test_partly_refunded_file_invoice_is_not_voided(shop, claude, approver):
    ticket = shop.charged_twice("400.00").writes()

    ticket.approved_by(approver, amounts={0: usd("150.00")}, reply="Done.")

    assert Task.objects.get().title.startswith("Record a refund of $150.00 on invoice ")
