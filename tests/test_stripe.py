"""Stripe through its real SDK: refunds made once whatever goes wrong, the sync, and webhooks."""

import io
import json
import time

import pytest
from django.core.management import call_command
from django.test import Client

from approvals.deciding import AlreadyDecided, approve
from approvals.models import Task
from approvals.staff_tasks import claim_task, close_task
from billing.loading import load_account
from billing.models import Customer, Payment, Refund
from core import jobs
from core.errors import Refused
from core.models import Job
from tests.support.claude import brief_in, reply
from tests.support.shop import ago, usd

DAY = 86_400


def sync():
    output = io.StringIO()
    call_command("sync_stripe", stdout=output, stderr=output)
    return output.getvalue()


def deliver(stripe, subject, **options):
    return Client().post("/webhooks/stripe/", **stripe.webhook(subject, **options)).status_code


@pytest.fixture
def charged_twice(shop, stripe, claude):
    customer = stripe.customer("Pat@Buyer.example")

    def charge(amount, *, days_ago=1, keys=(None, None), **fields):
        buyer, at = shop.writer("pat@buyer.example"), int(time.time()) - days_ago * DAY
        buyer.first, buyer.second = (
            stripe.charge(customer, amount, created=at + 51 * index, key=key, **fields)
            for index, key in enumerate(keys)
        )
        buyer.customer = customer
        sync()
        return buyer

    return charge


def test_a_refund_carries_its_action_and_finding(charged_twice, stripe):
    buyer = charged_twice(118_00)
    ticket = buyer.writes()

    (made,) = stripe.refunds
    action = ticket.proposal.actions.get()
    assert (made["charge"], made["amount"]) == (buyer.second["id"], 118_00)
    assert list(stripe.keys) == [made["metadata"]["interlock_action"]] == [str(action.pk)]
    assert made["metadata"]["interlock_pays_for"] == action.refund.allocations.get().key
    assert made["id"] in ticket.replies[0]


def test_yen_are_sent_without_decimals(charged_twice, stripe, approver):
    charged_twice(5000, currency="jpy").writes().approved_by(approver)

    assert [amount for _, amount in stripe.refunded] == [5000]


@pytest.mark.parametrize("name", ["id", "payment_intent"])
def test_a_file_may_name_stripe_payments(shop, stripe, claude, name):
    buyer = shop.customer()
    charges = [stripe.charge(None, 40_00) for _ in range(2)]
    for charge, seconds in zip(charges, (51, 0), strict=True):
        buyer.pays("40.00", id=charge[name], processor="stripe", at=ago(days=1, seconds=seconds))

    assert buyer.writes().refunds == [("40.00", "done")]
    assert stripe.refunded == [(charges[1]["id"], 40_00)]


@pytest.mark.parametrize("mishaps", [["drop"], ["drop_unmade"], ["500_made"], ["429"] * 3])
def test_a_mishap_ends_in_one_refund_and_one_reply(shop, charged_twice, stripe, mishaps):
    stripe.next_refunds = list(mishaps)
    ticket = charged_twice(118_00).writes()
    assert (ticket.refunds, ticket.replies) == ([("118.00", "unknown")], [])

    shop.time_passes(minutes=10)

    assert (len(stripe.refunds), len(ticket.replies), ticket.status) == (1, 1, "resolved")


def test_a_lost_response_is_looked_up_after_the_key_has_expired(shop, charged_twice, stripe):
    stripe.next_refunds = ["drop"]
    ticket = charged_twice(118_00).writes()

    shop.clock.shift(2 * DAY)
    shop.work()

    assert stripe.calls.count(("POST", "/v1/refunds")) == 1
    assert (len(stripe.refunds), len(ticket.replies), ticket.status) == (1, 1, "resolved")


def test_nothing_is_sent_again_once_the_key_may_have_expired(shop, charged_twice, stripe):
    stripe.next_refunds = ["drop_unmade"]
    ticket = charged_twice(118_00).writes()

    shop.clock.shift(2 * DAY)
    shop.time_passes(hours=3)

    assert (stripe.refunds, ticket.status) == ([], "with_staff")


def test_nothing_is_sent_again_if_the_twin_was_refunded_meanwhile(shop, charged_twice, stripe):
    buyer, stripe.next_refunds = charged_twice(118_00), ["drop_unmade"]
    ticket = buyer.writes()

    stripe.refund(buyer.first)
    shop.time_passes(minutes=10)

    assert (stripe.refunded, ticket.status) == ([(buyer.first["id"], 118_00)], "with_staff")


def test_an_outcome_that_stays_unknown_goes_to_a_person_still_reserved(shop, charged_twice, stripe):
    buyer, stripe.next_refunds = charged_twice(118_00), ["drop"]
    ticket = buyer.writes()
    stripe.is_down = lambda method, path: True

    shop.time_passes(minutes=59)
    assert ticket.status == "waiting_refund"
    shop.time_passes(minutes=2)
    assert (ticket.status, ticket.refunds) == ("with_staff", [("118.00", "unknown")])
    assert not load_account(Customer.objects.get()).payment(buyer.second["id"]).left

    stripe.is_down = lambda method, path: False
    shop.time_passes(hours=2)
    assert (ticket.refunds, len(stripe.refunds)) == ([("118.00", "done")], 1)
    assert [text[:10] for text in ticket.replies] == ["Refund RF-"]
    assert Task.objects.get(kind="check").closed_at


def test_a_refund_that_fails_twice_ends_with_a_person(shop, charged_twice, stripe, approver):
    buyer, stripe.next_refunds = charged_twice(118_00), ["500"]
    ticket = buyer.writes()

    shop.time_passes(minutes=5)
    assert (ticket.status, ticket.replies) == ("with_staff", [])
    shop.time_passes(days=2)
    assert stripe.calls.count(("POST", "/v1/refunds")) == 2

    claim_task(task_id=Task.objects.get().pk, by=approver)
    close_task(task_id=Task.objects.get().pk, happened=False, by=approver)
    shop.time_passes(hours=2)
    assert (ticket.refunds, Job.objects.count()) == ([("118.00", "failed")], 0)
    assert "An earlier refund" in buyer.writes().proposal.verdict.rule


def test_a_refund_made_before_a_later_one_fails_gets_its_receipt(charged_twice, stripe):
    charged_twice(30_00, days_ago=9)
    stripe.next_refunds = ["succeeded", "failed"]

    ticket = charged_twice(20_00).writes()

    assert (ticket.status, ticket.refunds) == (
        "with_staff",
        [("20.00", "done"), ("30.00", "failed")],
    )
    (receipt,) = ticket.replies
    assert receipt.startswith("Refund RF-")
    assert "$20.00" in receipt
    assert "30.00" not in receipt


@pytest.mark.parametrize("by_webhook", [True, False])
def test_the_customer_hears_of_a_pending_refund_once_it_succeeds(
    shop, charged_twice, stripe, by_webhook
):
    stripe.next_refunds = ["pending"]
    ticket = charged_twice(118_00).writes()
    shop.time_passes(hours=5)
    assert (ticket.status, ticket.replies) == ("waiting_refund", [])

    stripe.refunds[0]["status"] = "succeeded"
    if by_webhook:
        deliver(stripe, stripe.refunds[0])
        shop.work()
    else:
        shop.time_passes(minutes=61)

    assert (ticket.status, len(ticket.replies), len(stripe.refunds)) == ("resolved", 1, 1)


def test_a_refund_that_fails_later_reopens_the_ticket(shop, charged_twice, stripe):
    ticket = charged_twice(118_00).writes()
    stale = dict(stripe.refunds[0])
    shop.time_passes(days=20)

    stripe.fail(stripe.refunds[0])
    for subject in (stripe.refunds[0], stripe.refunds[0], stale):
        assert deliver(stripe, subject) == 200
        shop.work()

    assert (ticket.status, ticket.refunds) == ("with_staff", [("118.00", "failed")])
    assert ticket.notes.count("did not arrive") == 1


@pytest.mark.parametrize(
    ("happens", "why"),
    [
        (lambda stripe, buyer: stripe.dispute(buyer.second), "is disputed"),
        (lambda stripe, buyer: stripe.dispute(buyer.first), "is disputed"),
        (lambda stripe, buyer: stripe.refund(buyer.second), "Only $0.00 of payment"),
        (lambda stripe, buyer: stripe.refund(buyer.first), "has $482.60 refunded"),
        (lambda stripe, buyer: stripe.refund(buyer.first, 1), "no more than $482.59"),
    ],
)
def test_what_happens_while_an_approval_waits_stops_it(
    charged_twice, stripe, approver, signed_in, happens, why
):
    buyer = charged_twice(482_60)
    ticket = buyer.writes()
    happens(stripe, buyer)

    ticket.approved_by(approver)

    assert ("POST", "/v1/refunds") not in stripe.calls
    assert (ticket.status, ticket.row.owner, ticket.replies) == ("with_staff", approver, [])
    assert why in signed_in(approver).get("/queue/", follow=True).text


def test_never_mind_stops_an_approval_before_or_just_after_the_click(
    shop, charged_twice, stripe, claude, approver
):
    ticket = charged_twice(482_60).writes()
    first = ticket.proposal
    ticket.adds("Any news?")
    with pytest.raises(AlreadyDecided, match="the customer wrote again"):
        approve(proposal_id=first.pk, by=approver)

    approve(proposal_id=ticket.proposal.pk, by=approver)
    claude.laps = [[reply("All right.")]]
    ticket.adds("Never mind")

    assert (stripe.refunds, ticket.replies) == ([], ["All right."])


def test_no_money_moves_while_the_records_cannot_be_refetched(shop, charged_twice, stripe):
    buyer = charged_twice(118_00)
    stripe.is_down = lambda method, path: method == "GET"
    ticket = buyer.writes()

    shop.time_passes(hours=1)

    assert (stripe.refunds, ticket.status) == ([], "with_staff")
    assert "Stripe did not answer" in ticket.notes


def test_a_worker_that_lost_its_lease_cannot_refund_or_reply_again(shop, charged_twice, stripe):
    ticket = charged_twice(118_00).writes(work=False)
    shop.work("answer")
    (job_id,) = shop.due("execute")

    def stall_once(method, path):
        if method == "POST" and Job.objects.filter(pk=job_id, fence=1).exists():
            shop.clock.shift(60)
            jobs.perform(job_id)

    stripe.is_down = stall_once
    jobs.perform(job_id)

    assert stripe.calls.count(("POST", "/v1/refunds")) == 2
    assert (len(stripe.refunds), len(ticket.replies)) == (1, 1)


def test_charges_with_different_keys_are_only_possible_duplicates(charged_twice):
    ticket = charged_twice(20_00, keys=("cart-1", "cart-2")).writes()

    assert "their idempotency keys differ" in ticket.proposal.verdict.rule


def test_two_subscriptions_are_told_apart_even_in_the_middle_of_a_sync(
    shop, stripe, claude, approver
):
    customer, now = stripe.customer("pat@buyer.example"), int(time.time())
    for _ in range(2):
        subscription = stripe.subscription(customer, started=now, period=(now, now + DAY))
        stripe.charge(
            customer, 20_00, invoice=stripe.invoice(customer, 20_00, subscription=subscription)
        )
    stripe.is_down = lambda method, path: "invoice_payments" in path
    with pytest.raises(Refused):
        sync()
    stripe.is_down = lambda method, path: False

    ticket = shop.writer("pat@buyer.example").writes()
    assert (ticket.status, stripe.refunds) == ("waiting_approval", [])

    ticket.approved_by(approver)
    assert (ticket.status, stripe.refunds) == ("with_staff", [])


def test_a_renewal_is_cancelled_and_refunded_at_stripe(shop, stripe, claude):
    shop.set_rules(renewal_days=7)
    customer, now = stripe.customer("pat@buyer.example"), int(time.time())
    subscription = stripe.subscription(
        customer, started=now - 90 * DAY, period=(now, now + 30 * DAY)
    )
    charge = stripe.charge(
        customer, 29_00, invoice=stripe.invoice(customer, 29_00, subscription=subscription)
    )
    sync()

    ticket = shop.writer("pat@buyer.example").writes("I meant to cancel")

    assert (subscription["status"], stripe.refunded) == ("canceled", [(charge["id"], 29_00)])
    assert ticket.status == "resolved"


def test_the_brief_has_links_failures_and_bank_references(shop, stripe, claude):
    customer = stripe.customer("pat@buyer.example")
    invoice = stripe.invoice(customer, 50_00)
    stripe.charge(
        customer, 50_00, status="failed", amount_captured=0, failure_message="Card expired."
    )
    stripe.refund(stripe.charge(customer, 50_00, invoice=invoice), 10_00)
    sync()
    claude.laps = [[reply(f"Your invoice: {invoice['hosted_invoice_url']}. Reference 74240015.")]]

    ticket = shop.writer("pat@buyer.example").writes()

    brief = json.dumps(brief_in(claude.lap_requests[0]))
    assert all(
        text in brief for text in (invoice["hosted_invoice_url"], "Card expired.", "74240015")
    )
    assert '"left_to_refund": "40.00"' in brief
    assert len(ticket.replies) == 1


def test_a_sync_pages_resumes_and_reports_what_it_leaves_out(shop, stripe):
    customer = stripe.customer("pat@buyer.example")
    for number in range(250):
        stripe.charge(customer, 100 + number)
    shillings = stripe.charge(customer, 500, currency="ugx")
    stripe.is_down = lambda method, path: "charges" in path and "starting_after" in path

    with pytest.raises(Refused, match="again to resume"):
        sync()
    assert Payment.objects.count() == 99
    stripe.is_down, stripe.calls = lambda method, path: False, []
    assert "charges: 151" in sync()

    assert ("GET", "/v1/customers") not in stripe.calls
    assert f"Left out {shillings['id']}: UGX" in sync()
    assert Payment.objects.count() == 250


def test_our_refund_is_not_counted_again_when_stripe_reports_it(
    shop, charged_twice, stripe, approver
):
    buyer = charged_twice(300_00)
    buyer.writes().approved_by(approver, amounts={0: usd("100.00")}, reply="Done.")
    stripe.refund(buyer.second, 50_00)

    sync()
    deliver(stripe, buyer.second)
    shop.work()

    assert load_account(Customer.objects.get()).payment(buyer.second["id"]).left == usd("150.00")
    assert Refund.objects.count() == 2


def test_a_webhook_alone_brings_in_a_new_customers_charge(shop, stripe):
    charge = stripe.charge(stripe.customer("new@buyer.example"), 12_00, key="k")

    deliver(stripe, stripe.dispute(charge))
    shop.work()

    payment = Payment.objects.get()
    assert (payment.customer.email, payment.disputed, payment.idempotency_key) == (
        "new@buyer.example",
        True,
        "k",
    )


def test_webhooks_that_are_forged_old_or_of_the_other_mode_are_refused(shop, stripe, settings):
    charge = stripe.charge(None, 100)

    for options in ({"secret": "guess"}, {"age": 3600}, {"livemode": True}):
        assert deliver(stripe, charge, **options) == 400
    settings.STRIPE_WEBHOOK_SECRET = ""

    assert deliver(stripe, charge) == 404
    assert not Job.objects.exists()


def test_a_live_key_never_touches_test_data(shop, charged_twice, stripe, settings):
    buyer = charged_twice(20_00)
    settings.STRIPE_API_KEY = stripe.key = "sk_live_loopback"
    stripe.calls.clear()

    with pytest.raises(Refused, match="holds Stripe test data"):
        sync()
    ticket = buyer.writes()
    shop.time_passes(hours=1)

    assert (stripe.calls, ticket.status) == ([], "with_staff")
