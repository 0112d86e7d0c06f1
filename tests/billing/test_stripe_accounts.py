"""Guest charges and Stripe Customers that share an address: who sees them, and their limits."""

import io
import json
import time
import zipfile

import pytest

from approvals.deciding import approve
from approvals.facts import load_facts
from billing.identity import MAX_CUSTOMERS_PER_ADDRESS, account_holders, customer_named
from billing.models import Contact, Customer, Payment, Refund
from desk.doctor import run_check
from desk.personal_data import Person, erase, export
from tests.support.api import Caller
from tests.support.claude import brief_in
from tests.support.shop import Buyer
from tests.test_chat import Visitor, identity
from tests.test_stripe import DAY, deliver, sync
from tickets.merging import merge_tickets
from tickets.models import Integration, Ticket, Widget

ADDRESS = "pat@buyer.example"


def create_duplicate(stripe, customer, amount, *, days_ago=1, **fields):
    """Returns the second charge. With no `customer`, both are guest charges."""
    created = int(time.time()) - days_ago * DAY
    fields = {"billing_details": {"email": ADDRESS}} | fields
    stripe.charge(customer, amount, created=created, **fields)
    return stripe.charge(customer, amount, created=created + 51, **fields)


def send_chat_message(shop, customer_id):
    widget = Widget.objects.create(name="Help", origins="http://127.0.0.1:*", shadow=False)
    Visitor(widget, identity(widget, Buyer(shop, customer_id, ADDRESS))).says("Charged twice.")
    shop.time_passes(seconds=5)
    return Ticket.objects.latest("pk")


def send_api_message(shop, user, *, helpdesk=False, **fields):
    key_fields = {}
    if helpdesk:
        # No URL is called, since only the agent's jobs run.
        key_fields["integration"] = Integration.objects.create(name="Desk", shadow=False)
        fields["external_id"] = "1"
    body = {"text": "Charged twice.", "verified": True, **fields}
    response = Caller(user, **key_fields)("tickets", body)
    shop.work("answer", "execute")
    return response


def get_visible_payment_ids(ticket):
    account = load_facts(ticket, asked_at=ticket.waiting_since).account
    return {payment.external_id for payment in account.payments}


@pytest.mark.parametrize(
    "fields",
    [
        {"billing_details": {"email": "Pat@Buyer.example"}},
        {"billing_details": {"email": None}, "receipt_email": ADDRESS},
    ],
)
def test_guest_duplicate_is_refunded_to_verified_sender(shop, stripe, claude, fields):
    duplicate = create_duplicate(stripe, None, 40_00, **fields)
    stripe.guest_charge("other@buyer.example", 77_00)
    sync()

    ticket = shop.writer(ADDRESS).writes()

    assert (ticket.status, stripe.refunded) == ("resolved", [(duplicate["id"], 40_00)])
    assert len(brief_in(claude.lap_requests[0])["payments"]) == 2


def test_unverified_sender_sees_no_guest_charge(shop, stripe, claude):
    duplicate = create_duplicate(stripe, None, 40_00)
    sync()

    shop.writer(ADDRESS).writes(verified=False)

    assert not stripe.refunds
    assert duplicate["id"] not in json.dumps(claude.lap_requests)


def test_webhook_assigns_guest_charge_and_follows_corrected_address(shop, stripe):
    charge = stripe.guest_charge("typo@buyer.example", 40_00)
    for address in ("typo@buyer.example", ADDRESS):
        charge["billing_details"]["email"] = address
        deliver(stripe, charge)
        shop.work()
        assert Payment.objects.get().customer.email == address


@pytest.mark.parametrize("owner", ["guest", "second customer"])
@pytest.mark.parametrize("channel", ["chat", "api", "helpdesk"])
def test_customer_id_does_not_prove_mailbox(shop, stripe, claude, approver, channel, owner):
    customer = stripe.customer(ADDRESS)
    own_charge = stripe.charge(customer, 5_00)
    other_customer = None if owner == "guest" else stripe.customer(ADDRESS)
    duplicate = create_duplicate(stripe, other_customer, 40_00)
    sync()

    if channel == "chat":
        send_chat_message(shop, customer["id"])
    else:
        fields = {"customer_id": customer["id"], "email": ADDRESS}
        send_api_message(shop, approver, helpdesk=channel == "helpdesk", **fields)

    assert not stripe.refunds
    assert own_charge["id"] in json.dumps(claude.lap_requests)
    assert duplicate["id"] not in json.dumps(claude.lap_requests)
    assert get_visible_payment_ids(Ticket.objects.get()) == {own_charge["id"]}


def test_api_caller_may_vouch_for_address_but_not_name_guest(shop, stripe, claude, approver):
    duplicate = create_duplicate(stripe, None, 40_00)
    sync()

    send_api_message(shop, approver, customer_id=Customer.objects.get().external_id)
    assert not Ticket.objects.exists()

    send_api_message(shop, approver, email=ADDRESS)
    assert stripe.refunded == [(duplicate["id"], 40_00)]


def test_approval_stops_once_ticket_no_longer_proves_mailbox(shop, stripe, claude, approver):
    stripe.customer(ADDRESS)
    create_duplicate(stripe, None, 400_00)
    sync()
    ticket = shop.writer(ADDRESS).writes()
    approve(proposal_id=ticket.proposal.pk, by=approver)

    Ticket.objects.update(is_identified_by_id=True)
    shop.work()

    assert (stripe.refunds, ticket.status) == ([], "with_staff")


def test_merged_ticket_proves_no_more_than_its_source(shop, stripe, claude, approver):
    customer = stripe.customer(ADDRESS)
    charge = stripe.guest_charge(ADDRESS, 40_00)
    sync()
    target = shop.writer(ADDRESS).writes(work=False)
    assert get_visible_payment_ids(target.row) == {charge["id"]}
    body = {"customer_id": customer["id"], "text": "Hello", "verified": True}
    source_id = Caller(approver)("tickets", body).json()["id"]

    merge_tickets(ticket_id=source_id, into_id=target.row.pk, by=approver)

    assert get_visible_payment_ids(target.row) == set()


def test_guest_refund_counts_against_limit_in_chat(shop, stripe, claude):
    shop.set_limits(automatic="100.00")
    guest_duplicate = create_duplicate(stripe, None, 70_00, days_ago=9)
    customer = stripe.customer(ADDRESS)
    sync()
    shop.writer(ADDRESS).writes()
    create_duplicate(stripe, customer, 60_00)
    sync()
    claude.lap_requests.clear()

    ticket = send_chat_message(shop, customer["id"])

    assert stripe.refunded == [(guest_duplicate["id"], 70_00)]
    assert "with $70.00 refunded automatically" in ticket.proposals.get().verdict.rule
    # Neither the records nor the memory of that refund reach the chat.
    assert guest_duplicate["id"] not in json.dumps(claude.lap_requests[-1])


def test_chat_refund_counts_against_limit_by_mail(shop, stripe, claude):
    shop.set_limits(automatic="100.00")
    customer = stripe.customer(ADDRESS)
    duplicate = create_duplicate(stripe, customer, 70_00, days_ago=9)
    create_duplicate(stripe, None, 60_00)
    sync()
    send_chat_message(shop, customer["id"])

    ticket = shop.writer(ADDRESS).writes()

    assert stripe.refunded == [(duplicate["id"], 70_00)]
    assert "with $70.00 refunded automatically" in ticket.proposal.verdict.rule


def test_file_copy_of_refunded_guest_charge_is_not_refunded_in_chat(shop, stripe, claude):
    buyer = shop.customer()
    duplicate = create_duplicate(stripe, None, 20_00, billing_details={"email": buyer.address})
    sync()
    for payment in Payment.objects.order_by("captured_at"):
        buyer.pays("20.00", id=payment.external_id, at=payment.captured_at, invoice=False)
    buyer.writes()

    ticket = send_chat_message(shop, buyer.id)

    assert stripe.refunded == [(duplicate["id"], 20_00)]
    assert Refund.objects.count() == 1
    assert len(get_visible_payment_ids(ticket)) == 2


def test_nothing_is_automatic_if_hidden_payment_shares_order(shop, stripe, claude):
    buyer = shop.customer()
    buyer.orders("40.00", status="dispatched", parcels=["lost"])
    order_id = Payment.objects.get().order_ref
    stripe.guest_charge(buyer.address, 15_00, metadata={"order_id": order_id})
    sync()

    ticket = send_chat_message(shop, buyer.id)

    assert not load_facts(ticket, asked_at=ticket.waiting_since).account.complete
    assert not Refund.objects.exists()


def test_two_customers_at_one_address_are_one_account(shop, stripe, claude):
    stripe.charge(stripe.customer(ADDRESS), 5_00)
    duplicate = create_duplicate(stripe, stripe.customer(ADDRESS), 40_00)
    sync()

    ticket = shop.writer(ADDRESS).writes()

    assert (ticket.status, stripe.refunded) == ("resolved", [(duplicate["id"], 40_00)])
    assert len(get_visible_payment_ids(ticket.row)) == 3


def test_duplicate_across_customers_is_only_possible(shop, stripe, claude):
    for seconds_ago in (600, 549):
        stripe.charge(stripe.customer(ADDRESS), 40_00, created=int(time.time()) - seconds_ago)
    sync()

    ticket = shop.writer(ADDRESS).writes()

    assert (ticket.status, stripe.refunds) == ("waiting_approval", [])


def test_placeholder_address_is_nobodys_account(shop, stripe, claude):
    for _ in range(MAX_CUSTOMERS_PER_ADDRESS + 1):
        stripe.customer(ADDRESS)
    sync()

    ticket = shop.writer(ADDRESS).writes()

    assert (ticket.status, ticket.row.customer) == ("with_staff", None)


def test_every_holder_has_same_account(shop, stripe):
    kept, merged = stripe.customer("new@buyer.example"), stripe.customer(ADDRESS)
    stripe.guest_charge(ADDRESS, 1_00)
    stripe.guest_charge("new@buyer.example", 2_00)
    sync()
    Customer.objects.filter(external_id=merged["id"]).update(merged_into=customer_named(kept["id"]))

    customers = set(Customer.objects.all())

    assert [set(account_holders(customer)) for customer in customers] == [customers] * 4


def test_sync_and_doctor_report_payments_without_address(shop, stripe):
    stripe.guest_charge(ADDRESS, 1_00)
    stripe.charge(None, 2_00, status="failed", amount_captured=0)
    assert "cannot be matched" not in sync() + run_check("Ledger").text

    stripe.charge(None, 3_00)
    stripe.charge(stripe.customer(None), 4_00)

    assert "2 Stripe payments cannot be matched" in sync()
    assert "2 Stripe payments cannot be matched" in run_check("Ledger").text


@pytest.mark.parametrize("relation", ["guest only", "same address", "linked", "unlinked"])
def test_export_and_erasure_reach_guest_address(shop, stripe, lead, relation):
    charge = stripe.guest_charge(ADDRESS, 40_00)
    customer = stripe.customer(ADDRESS if relation == "same address" else "home@buyer.example")
    sync()
    if relation in {"linked", "unlinked"}:
        linked_customer = customer_named(customer["id"]) if relation == "linked" else None
        Contact.objects.create(address=ADDRESS, customer=linked_customer)
    person = Person.named(customer["id"] if relation in {"same address", "linked"} else ADDRESS)
    archive = io.BytesIO()

    export(person, archive, by=lead)
    erase(person, by=lead)
    sync()
    deliver(stripe, charge)
    shop.work()

    assert charge["id"].encode() in zipfile.ZipFile(archive).read("payments.json")
    assert ADDRESS not in str(list(Customer.objects.values()))
    assert Payment.objects.get().customer.erased
