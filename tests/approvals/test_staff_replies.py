"""A person's reply is validated too, and the card shows the violations."""

import pytest
from playwright.sync_api import expect

from approvals.intents import IssueRefund
from approvals.staff_refunds import refund_as_staff
from core.errors import Refused
from tests.support.claude import refund, reply
from tests.support.shop import usd


def test_lowering_one_of_two_equal_refunds_needs_a_new_reply(shop, claude, approver):
    buyer = shop.customer()
    payment_ids = [buyer.pays("96.12"), buyer.pays("96.12")]
    refunds = [refund(payment_id, "96.12", "goodwill") for payment_id in payment_ids]
    claude.laps = [[*refunds, reply("Wir haben zweimal 96,12 $ erstattet.")]]
    ticket, amounts = buyer.writes(), {1: usd("48.00")}

    with pytest.raises(Refused, match=r"not the \$48\.00"):
        ticket.approved_by(approver, amounts=amounts)
    ticket.approved_by(approver, amounts=amounts, reply="We refunded $96.12 and $48.00.")

    assert ticket.refunds == [("96.12", "done"), ("48.00", "done")]


def test_edit_that_names_both_amounts_must_claim_the_lowered_one(shop, claude, approver):
    ticket, amounts = shop.charged_twice("300.00").writes(), {0: usd("120.00")}

    with pytest.raises(Refused, match=r"We refunded \$300"):
        ticket.approved_by(approver, amounts=amounts, reply="We refunded $300. Fee: $120.")
    ticket.approved_by(approver, amounts=amounts, reply="We refunded $120 and kept $180.")

    assert ticket.refunds == [("120.00", "done")]


def test_staff_refund_message_must_name_the_refunded_amount(shop, approver):
    buyer = shop.customer()
    intent = IssueRefund(payment_id=buyer.pays("50.00"), amount=usd("5.00"), reason="goodwill")
    ticket = buyer.writes(work=False)

    def submit_refund(message):
        revision = ticket.row.revision
        refund_as_staff(
            ticket_id=ticket.id, revision=revision, refund=intent, reply=message, by=approver
        )
        shop.work()

    with pytest.raises(Refused, match=r"not the \$5\.00"):
        submit_refund("We have refunded $50.00.")
    assert ticket.refunds == []
    submit_refund("We have refunded $5.00. Call 02079460000 or see https://shop.example/help.")
    assert ticket.refunds == [("5.00", "done")]


def test_card_shows_a_draft_that_the_records_no_longer_support(shop, claude, approver, signed_in):
    buyer = shop.charged_twice("300.00")
    order = buyer.buys("9.00", [], status="dispatched")
    claude.laps = [[refund(buyer.second, "300.00"), reply(f"Order {order.id} has shipped.")]]
    ticket, client = buyer.writes(), signed_in(approver)
    url = ticket.proposal.get_absolute_url()
    assert "no staged action or record" not in client.get(url).text

    ticket.row.customer.order_set.update(status="cancelled")

    assert "The reply says that an order has shipped" in client.get(url).text


def test_back_restores_the_amount_with_the_reply(shop, claude, approver, visit, page):
    ticket = shop.charged_twice("300.00").writes()
    visit(approver, ticket.proposal.get_absolute_url())
    amount_field, reply_field = page.locator("#id_amount_0"), page.locator("#id_reply")

    amount_field.fill("150.00")
    expect(page.locator(".violations")).to_contain_text("not the $150.00")
    reply_field.fill("We have refunded half.")
    expect(page.locator(".violations")).to_be_empty()
    page.locator("a[data-key=o]").click()
    page.wait_for_url(f"**/tickets/{ticket.id}/")
    page.go_back()

    expect(reply_field).to_have_value("We have refunded half.")
    expect(amount_field).to_have_value("150.00")
    page.get_by_role("button", name="Approve as edited").click()
    expect(page.locator(".flash")).to_contain_text("$150.00")
    shop.work()
    assert ticket.refunds == [("150.00", "done")]
