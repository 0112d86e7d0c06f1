"""The staff pages and the admin: who may do what, and how they behave in a browser."""

import pytest
from django.contrib import admin
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from approvals.deciding import approve
from approvals.models import Limit, Rules
from core.models import Levers, User
from tests.support.shop import usd

LIMITS = {"automatic": "400", "on_word": "50", "approval": "500", "daily": "5000"}


def test_the_migrations_match_the_models(database):
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


def test_a_lead_edits_the_limit_and_the_next_ticket_obeys(shop, claude, lead, visit, page):
    visit(lead, "/admin/approvals/limit/")
    page.get_by_role("link", name="USD").click()
    page.get_by_label("Automatic limit").fill("400")
    page.get_by_role("button", name="Save and continue editing").click()

    expect(page.get_by_role("row").filter(has_text="lead")).to_contain_text(
        "automatic limit: $250.00 → $400.00"
    )
    assert shop.charged_twice("400.00").writes().status == "resolved"
    with pytest.raises(DatabaseError, match="append-only"):
        Limit.objects.update(automatic=1)


@pytest.mark.parametrize("automatic", ["-1", "250.001", "lots", "501", ""])
def test_a_bad_limit_is_not_saved(lead, signed_in, automatic):
    answer = signed_in(lead).post(
        "/admin/approvals/limit/1/change/", LIMITS | {"automatic": automatic}
    )

    assert (answer.status_code, Limit.objects.count()) == (200, 1)


def test_limits_are_changed_only_by_leads_and_never_from_a_stale_page(shop, lead, staff, signed_in):
    for role in ("Approver", "Engineer", "On call"):
        answer = signed_in(staff(role, role)).post("/admin/approvals/limit/1/change/", LIMITS)
        assert answer.status_code == 403
    client = signed_in(lead)
    client.post("/admin/approvals/limit/add/", LIMITS | {"currency": "jpy"})
    shop.set_limits(automatic="100")

    stale = client.post("/admin/approvals/limit/1/change/", LIMITS, follow=True)

    assert "Yours was not saved" in stale.text
    assert {one.currency: one.automatic for one in Limit.in_force()} == {"JPY": 400, "USD": 100_00}


def test_rules_and_levers_are_set_in_the_admin(lead, staff, signed_in):
    rules = {
        "renewal_days": 7,
        "state_days": 14,
        "send_back_days": 30,
        "return_instructions": "Post it.",
        "review_percent": 5,
        "runs_per_hour": 20,
        "remind_after_minutes": 60,
    }
    signed_in(lead).post("/admin/approvals/rules/1/change/", rules)
    on_call = signed_in(staff("oncall", "On call"))
    on_call.post("/admin/core/levers/1/change/", {"pinned_model": "gpt"})
    on_call.post("/admin/core/levers/1/change/", {"limit_zero": "on", "daily_dollars": 250})

    assert (Rules.current().renewal_days, Rules.current().created_by) == (7, lead)
    assert (Levers.current().limit_zero, Levers.objects.count()) == (True, 2)
    assert "every refund waits" in on_call.get("/tickets/").text


def test_a_lead_approves_in_the_admin(shop, lead, visit, page):
    ticket = shop.charged_twice("700.00").writes()

    visit(lead, f"/admin/approvals/proposal/{ticket.proposal.pk}/change/")
    page.get_by_role("button", name="Approve: Refund $700.00").click()
    expect(page.get_by_text("Approved: Refund $700.00")).to_be_visible()
    shop.work()

    assert (ticket.refunds, ticket.proposal.decided_by) == ([("700.00", "done")], lead)


def test_every_admin_page_opens(shop, claude, signed_in, staff):
    shop.charged_twice("30.00").writes()
    shop.customer().orders("5.00")
    for user in (User.objects.create_superuser("root"), staff("oncall", "On call")):
        client = signed_in(user)
        for model in admin.site._registry:
            path = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
            allowed = user.has_perm(f"{model._meta.app_label}.view_{model._meta.model_name}")
            paths = [path, *(f"{path}{row.pk}/change/" for row in model.objects.all()[:1])]
            for path in paths:
                assert client.get(path, follow=True).status_code == (200 if allowed else 403), path


def test_the_queue_is_worked_by_keyboard(shop, claude, approver, visit, page):
    first, second, third = (shop.charged_twice(f"{n}00.00").writes() for n in (3, 4, 5))
    heading = page.get_by_role("heading", level=1)

    def press(key, then):
        page.wait_for_load_state()
        page.wait_for_timeout(550)  # Keys sleep for a moment after a decision.
        page.keyboard.press(key)
        expect(heading).to_have_text(then)

    visit(approver, "/queue/")
    press("j", "Refund $400.00")
    page.wait_for_load_state()
    page.keyboard.press("m")
    page.keyboard.press("Control+a")
    page.keyboard.type("350\n")
    page.keyboard.press("Escape")
    page.keyboard.press("e")
    page.keyboard.press("Control+a")
    page.keyboard.type("A refund of $350 is made.")
    page.keyboard.press("Escape")
    assert second.status == "waiting_approval"
    press("a", "Refund $500.00")
    press("s", "Refund $500.00")
    page.keyboard.type("Ask again")
    page.keyboard.press("Control+Enter")
    expect(heading).to_have_text("Refund $300.00")
    press("r", "Help")
    shop.work("execute")

    assert (first.status, third.status) == ("with_staff", "open")
    assert shop.refunded == [(second.buyer.second, usd("350.00"))]


def test_the_queue_is_live_and_a_stale_card_says_who_decided(shop, approver, lead, visit, page):
    visit(approver, "/queue/")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    ticket = shop.charged_twice("300.00").writes()
    page.get_by_label("Note").fill("Half written")
    shop.charged_twice("301.00").writes()

    approve(proposal_id=ticket.proposal.pk, by=lead)

    expect(page.get_by_text("Approved by lead on")).to_be_visible(timeout=10_000)
    expect(page.locator(".side")).to_contain_text("$301.00", timeout=10_000)
    expect(page.get_by_role("button", name="Refund $300.00")).to_have_count(0)
    expect(page.get_by_label("Note")).to_have_value("Half written")


def test_pages_fit_a_phone_and_keep_markup_as_text(shop, claude, approver, visit, page):
    markup = "<img src=x onerror=alert(1)>" + "w" * 200
    shop.charged_twice("30.00", processor="manual").writes()
    ticket = shop.charged_twice("300.00", description=markup).writes(markup, subject=markup)
    page.set_viewport_size({"width": 375, "height": 700})

    for path in ("/queue/", "/tasks/", "/tickets/?status=all", f"/tickets/{ticket.id}/"):
        visit(approver, path)
        assert page.evaluate("document.documentElement.scrollWidth") == 375, path
        expect(page.locator("main img")).to_have_count(0)
    expect(page.locator(".trace summary").nth(1)).to_contain_text("tokens")


def test_staff_reply_and_refund_from_the_ticket_page(shop, approver, lead, signed_in):
    buyer = shop.customer()
    payment = buyer.pays("900.00")
    ticket = buyer.writes("I am unhappy")

    def post(**data):
        data = {"revision": ticket.row.revision} | data
        return signed_in(approver).post(f"/tickets/{ticket.id}/", data, follow=True).text

    refund = {"step": "refund", "payment": f"USD {payment}", "reason": "goodwill"}
    assert "My draft" in post(step="reply", text="My draft", revision=0)
    assert ticket.replies == []
    post(step="reply", text="We are sorry.")
    assert "Only $900.00" in post(**refund, amount="900.01")
    assert "waiting for a lead" in post(**refund, amount="600")
    assert "Withdraw and continue" in post(**refund, amount="20")
    post(**refund, amount="20", withdraw=ticket.proposal.pk)
    shop.work()

    assert (ticket.status, ticket.refunds, len(ticket.replies)) == (
        "resolved",
        [("20.00", "done")],
        2,
    )


def test_pages_take_no_more_queries_as_the_shop_grows(shop, claude, approver, signed_in):
    client = signed_in(approver)

    def queries():
        shop.charged_twice("30.00", processor="manual").writes()
        ticket = shop.charged_twice("300.00").writes()
        counts = []
        for path in (ticket.proposal.get_absolute_url(), "/tasks/", "/tickets/?status=all"):
            with CaptureQueriesContext(connection) as captured:
                assert client.get(path).status_code == 200
            counts.append(len(captured))
        return counts

    assert queries() == [queries() for _ in range(4)][-1]
