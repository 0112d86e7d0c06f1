"""How Stripe's subscriptions and invoices are shown to the model and to staff."""

import time

import pytest

from billing.account import InvoiceEntry, SubscriptionEntry
from billing.models import Subscription
from tests.support.claude import brief_in, call, reply
from tests.test_stripe import DAY, deliver, sync

ADDRESS = "pat@buyer.example"


def create_subscription(stripe, *, cancel_in_days=None, **fields):
    now = int(time.time())
    if cancel_in_days:
        fields["cancel_at"] = now + cancel_in_days * DAY
    period = (now, now + 30 * DAY)
    return stripe.subscription(stripe.customer(ADDRESS), started=now, period=period, **fields)


def get_shown_subscription(shop, claude):
    shop.writer(ADDRESS).writes("Which plan am I on?")
    (subscription,) = brief_in(claude.lap_requests[-1])["subscriptions"]
    return subscription


def request_cancellation(shop, claude, subscription):
    cancellation = call(
        "cancel_subscription", subscription_id=subscription["id"], when="period_end"
    )
    claude.laps = [[cancellation, reply()]]
    return shop.writer(ADDRESS).writes("Please cancel.")


@pytest.mark.parametrize(
    ("fields", "expected_status", "has_cancellation_date"),
    [
        ({}, "active", False),
        *(
            ({"status": status}, status, False)
            for status in ("trialing", "past_due", "unpaid", "paused", "incomplete")
        ),
        ({"status": "incomplete_expired"}, "cancelled", False),
        ({"status": "canceled", "cancel_in_days": 30}, "cancelled", False),
        ({"status": "added_in_a_later_version"}, "unknown", False),
        ({"pause_collection": {"behavior": "void"}}, "collection_paused", False),
        ({"cancel_at_period_end": True}, "ending", True),
        ({"cancel_in_days": 30}, "ending", True),
        ({"cancel_in_days": 90}, "active", True),
        ({"status": "past_due", "cancel_in_days": 30}, "past_due", True),
    ],
)
def test_brief_shows_status(shop, stripe, claude, fields, expected_status, has_cancellation_date):
    create_subscription(stripe, **fields)
    sync()

    shown = get_shown_subscription(shop, claude)

    assert (shown["status"], "cancels_on" in shown) == (expected_status, has_cancellation_date)


@pytest.mark.parametrize("by_webhook", [False, True])
def test_brief_shows_products_and_price(shop, stripe, claude, by_webhook):
    prices = [stripe.price("Team plan", 29_00), stripe.price("Backups", 5_00)]
    subscription = create_subscription(stripe, prices=prices, quantity=2)
    if by_webhook:
        deliver(stripe, stripe.objects["customers"][subscription["customer"]])
        deliver(stripe, subscription)
        shop.work()
    else:
        sync()
    claude.laps = [[reply("Your plan costs $68.00 a month.")]]

    shown = get_shown_subscription(shop, claude)

    assert shown["description"] == "Team plan (quantity 2), Backups (quantity 2)"
    assert shown["price_before_discounts_and_tax"] == {
        "amount": "68.00",
        "currency": "USD",
        "every": "1 month",
    }
    assert len(claude.lap_requests) == 1  # The reply's amount passed the check.


@pytest.mark.parametrize(
    "fields",
    [
        {"unit_amount": None},
        {"interval": "year"},
        {"transform_quantity": {"divide_by": 10, "round": "up"}},
        {"recurring": {"interval": "month", "interval_count": 1, "usage_type": "metered"}},
    ],
)
def test_variable_price_is_not_stated(shop, stripe, fields):
    variable_price = stripe.price("Usage", **{"unit_amount": 1_00} | fields)
    create_subscription(stripe, prices=[stripe.price("Team plan", 29_00), variable_price])

    sync()

    assert Subscription.objects.get().price is None


def test_key_without_product_permission_still_syncs_price(shop, stripe):
    stripe.denied_permissions = {("read", "products")}
    create_subscription(stripe, prices=[stripe.price("Team plan", 29_00, nickname="Monthly")])

    sync()

    assert Subscription.objects.values_list("description", "price_minor").get() == (
        "Monthly",
        29_00,
    )


@pytest.mark.parametrize(
    ("fields", "expected_write_count"),
    [
        ({"cancel_in_days": 30}, 0),
        ({"cancel_in_days": 30, "status": "past_due"}, 0),
        ({"cancel_in_days": 90}, 1),
        ({"status": "trialing"}, 1),
    ],
)
def test_cancellation_is_sent_unless_already_scheduled(
    shop, stripe, claude, fields, expected_write_count
):
    subscription = create_subscription(stripe, **fields)
    sync()

    request_cancellation(shop, claude, subscription)

    assert [method for method, _ in stripe.calls].count("POST") == expected_write_count
    stored = Subscription.objects.get()
    assert stored.cancel_at in {None, stored.period_end}


@pytest.mark.parametrize(
    ("fields", "is_true"),
    [
        ({"status": "past_due"}, False),
        ({"status": "trialing"}, False),
        ({"status": "canceled"}, True),
    ],
)
def test_only_cancellation_backs_claim_of_cancellation(shop, stripe, claude, fields, is_true):
    create_subscription(stripe, **fields)
    sync()
    claim = "Your subscription has been cancelled."
    claude.laps = [[reply(claim)]]

    ticket = shop.writer(ADDRESS).writes("Is it cancelled?")

    assert any(claim in text for text in ticket.replies) == is_true


def test_cancellation_under_schedule_goes_to_staff(shop, stripe, claude):
    subscription = create_subscription(stripe, schedule="sub_sched_1")
    sync()

    ticket = request_cancellation(shop, claude, subscription)

    assert (ticket.status, ticket.replies) == ("with_staff", [])
    assert "subscription schedule" in ticket.notes


def test_void_invoice_is_shown_as_void_without_payment_link(shop, stripe, claude):
    customer = stripe.customer(ADDRESS)
    for status in ("void", "open"):
        stripe.invoice(customer, 40_00, status=status)
    sync()

    shop.writer(ADDRESS).writes("What do I owe?")

    invoices = brief_in(claude.lap_requests[0])["invoices"]
    assert {invoice["status"]: "link" in invoice for invoice in invoices} == {
        "void": False,
        "open": True,
    }


def test_ticket_page_shows_subscription_and_invoice(shop, stripe, claude, approver, signed_in):
    subscription = create_subscription(stripe, status="past_due", cancel_in_days=30)
    stripe.invoice(stripe.objects["customers"][subscription["customer"]], 40_00, status="void")
    sync()
    ticket = shop.writer(ADDRESS).writes("What do I owe?")

    page = signed_in(approver).get(ticket.row.get_absolute_url()).text

    for expected in ("Team plan", "$29.00 every 1 month", "Past due", "Cancels on", "Void"):
        assert expected in page


def test_entries_stored_without_status_or_price_still_load():
    ids = {"pk": 1, "external_id": "1"}
    invoice = {"amount": {"minor": 1, "currency": "USD"}, "issued_at": "2027-01-01T00:00:00Z"}

    assert SubscriptionEntry.model_validate(ids | {"status": "active"}).price is None
    assert InvoiceEntry.model_validate(ids | invoice).status == ""
