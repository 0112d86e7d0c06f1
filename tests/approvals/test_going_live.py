"""A new installation acts through a real processor or shop only by approval, until it goes live."""

import json
import time

import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from approvals.go_live import NOT_LIVE_RULE
from approvals.models import Task
from billing import processors, shops
from billing.models import Order, Subscription
from core.errors import Refused
from core.levers import pull_levers
from core.models import AuditEntry, Levers
from desk.doctor import run_check
from evals.replay import replay_ticket
from evals.variations import Variation
from tests.support.claude import call, last_results, refund, reply


class OwnProcessor(processors.Sandbox):
    """A subclass may do anything, so it counts as real."""


class OwnShop(shops.Sandbox):
    """A subclass may do anything, so it counts as real."""


@pytest.fixture
def new_shop(shop, claude, settings):
    settings.PROCESSORS = settings.PROCESSORS | {"own": f"{__name__}.OwnProcessor"}
    settings.SHOPS = settings.SHOPS | {"own": f"{__name__}.OwnShop"}
    pull_levers(by=None, live=False)
    return shop


def assert_waits_until_live(ticket):
    assert (ticket.status, ticket.replies) == ("waiting_approval", [])
    assert ticket.proposal.verdict.rule == NOT_LIVE_RULE


def test_a_stripe_refund_waits_for_a_click_and_the_card_says_why(
    new_shop, stripe, approver, signed_in
):
    customer, created = stripe.customer("pat@buyer.example"), int(time.time()) - 86_400
    _, duplicate = (stripe.charge(customer, 40_00, created=created + gap) for gap in (0, 51))
    call_command("sync_stripe")

    ticket = new_shop.writer("pat@buyer.example").writes()

    assert_waits_until_live(ticket)
    assert stripe.refunded == []
    assert NOT_LIVE_RULE in signed_in(approver).get(ticket.proposal.get_absolute_url()).text
    ticket.approved_by(approver)
    assert stripe.refunded == [(duplicate["id"], 40_00)]


def test_a_subscription_is_not_cancelled_through_a_real_processor(new_shop, claude):
    buyer = new_shop.customer()
    subscription = {"id": "sub_1", "customer_id": buyer.id, "status": "active", "processor": "own"}
    new_shop.load([subscription | {"period_start": "2027-01-01", "period_end": "2027-02-01"}])
    claude.laps = [[call("cancel_subscription", subscription_id="sub_1", when="now"), reply()]]

    assert_waits_until_live(buyer.writes("Please cancel my plan."))
    assert Subscription.objects.get().status == "active"


@pytest.mark.parametrize("shop_name", ["own", "http", ""])
def test_an_order_is_not_cancelled_through_a_real_shop(new_shop, claude, settings, shop_name):
    settings.DEFAULT_SHOP = "own"
    items = [{"name": "Lamp", "price": "40.00"}]
    order = new_shop.customer().buys("40.00", items, status="pending", shop=shop_name)
    claude.triage["lane"] = "orders"
    claude.laps = [[call("cancel_order", order_id=order.id), reply()]]

    assert_waits_until_live(order.buyer.writes("Please cancel my order."))
    assert Order.objects.get().status == "pending"


def test_a_real_class_under_the_name_sandbox_is_not_exempt(new_shop, settings):
    settings.PROCESSORS = settings.PROCESSORS | {"sandbox": settings.PROCESSORS["own"]}

    assert_waits_until_live(new_shop.charged_twice("40.00").writes())


def test_the_sandbox_manual_tasks_and_plain_replies_are_unaffected(new_shop):
    assert new_shop.charged_twice("40.00").writes().refunds == [("40.00", "done")]
    assert new_shop.customer().writes("Where are you based?").status == "resolved"
    new_shop.charged_twice("40.00", processor="manual").writes()
    assert Task.objects.filter(kind=Task.Kind.BY_HAND).count() == 1


def test_being_live_is_checked_again_at_reservation(new_shop):
    call_command("levers", "--live")
    ticket = new_shop.charged_twice("40.00", processor="own").writes(work=False)
    new_shop.work("answer")
    assert ticket.proposal.status == "approved"

    call_command("levers", "--no-live")
    new_shop.work()

    assert_waits_until_live(ticket)
    assert new_shop.refunded == []


def test_replay_backtest_and_playground_measure_the_limits(new_shop, claude, lead, signed_in):
    small, large = (new_shop.charged_twice(amount, processor="own") for amount in ("40", "300"))
    page = signed_in(lead).post("/playground/", {"customer": small.id, "text": "I paid twice."})
    assert "would go ahead with no person" in page.text
    assert NOT_LIVE_RULE not in page.text

    tickets = [small.writes(), large.writes()]

    assert [ticket.proposal.only_limits for ticket in tickets] == [True, True]
    assert [replay_ticket(ticket.id)[0].differences for ticket in tickets] == [[], []]
    (replay,) = replay_ticket(tickets[1].id, Variation(limit="400"))
    assert replay.sides["verdict"] == ("approval", "automatic")


def test_the_model_is_told_the_verdict_that_holds_once_live(new_shop, claude):
    buyer = new_shop.charged_twice("40.00", processor="own")
    claude.laps = [[refund(buyer.second, "40.00")], [reply()]]

    assert_waits_until_live(buyer.writes())
    assert json.loads(last_results(claude)[0])["verdict"] == "automatic"


def test_a_lead_goes_live_on_the_page_that_states_the_bound(new_shop, lead, visit, page):
    new_shop.set_limits(automatic="120", on_word="15", daily="900")
    assert run_check("Going live").state == "not set up"

    visit(lead, "/setup/")
    page.get_by_role("link", name="Read the bound on loss").click()
    for amount in ("$120.00 in 30 days", "$15.00 on the customer's word", "$900.00 in one day"):
        expect(page.get_by_role("main")).to_contain_text(amount)
    page.get_by_role("button", name="Go live").click()
    expect(page.get_by_text("Interlock is live:")).to_be_visible()

    entry = AuditEntry.objects.latest("pk")
    assert (entry.action, entry.actor, entry.data["live"]) == ("levers.changed", lead, "True")
    assert run_check("Going live").state == "ok"
    assert new_shop.charged_twice("40.00", processor="own").writes().status == "resolved"

    page.get_by_role("button", name="Require approval again").click()
    expect(page.get_by_text("Interlock is not live:")).to_be_visible()


def test_going_live_is_refused_if_the_limits_changed_after_they_were_read(
    new_shop, lead, signed_in
):
    client = signed_in(lead)
    form_data = {"limit_versions": client.get("/setup/live/").context["limit_versions"]}
    new_shop.set_limits(automatic="500")

    response = client.post("/setup/live/", form_data | {"live": "on"}, follow=True)

    assert "The limits have changed" in response.text
    assert not Levers.current().live


def test_on_call_can_leave_live_mode_but_not_enter_it(new_shop, staff, lead, signed_in):
    client = signed_in(staff("oncall", "On call"))
    admin_url = f"/admin/core/levers/{Levers.current().pk}/change/"
    client.post(admin_url, {"live": "on", "limit_zero": "on"})
    assert client.post("/setup/live/", {"live": "on", "limit_versions": "1"}).status_code == 403
    with pytest.raises(Refused, match="Only a lead"):
        call_command("levers", "--live", "--as", "oncall")
    assert (Levers.current().limit_zero, Levers.current().live) == (True, False)

    call_command("levers", "--live", "--as", "lead")
    assert (Levers.current().live, Levers.current().created_by) == (True, lead)
    call_command("levers", "--no-live", "--as", "oncall")
    assert not Levers.current().live


def test_a_new_installation_is_not_live_and_an_upgraded_one_is(installation, settings):
    assert "Live:   no" in installation.run("levers").stdout

    installation.run("restore", settings.BASE_DIR / "tests/fixtures/releases/0.1.0.zip")

    assert "Live:   yes" in installation.run("levers").stdout
