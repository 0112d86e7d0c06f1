"""With "ask the customer first", no tier lets an action happen before the customer's yes."""

import pytest

from billing.models import Order
from evals.replay import replay_ticket
from tests.support.claude import call, reply


@pytest.fixture(autouse=True)
def require_consent(shop, claude):
    shop.set_rules(needs_yes=True)
    claude.triage["lane"] = "orders"


def create_pending_order(shop, amount):
    return shop.customer().buys(amount, [{"name": "Sofa", "price": amount}], status="pending")


def assert_only_consent_was_requested(ticket, amount):
    (question,) = ticket.replies
    assert f"${amount}" in question.replace(",", "")
    assert 'Please answer "yes"' in question
    assert (Order.objects.get().status, ticket.shop.refunded) == ("pending", [])


@pytest.mark.parametrize(
    ("amount", "tier"), [("40.00", "automatic"), ("300.00", "approval"), ("1057.00", "person")]
)
def test_consent_is_requested_at_every_tier(shop, claude, lead, amount, tier):
    order = create_pending_order(shop, amount)
    claude.otherwise = lambda request: [call("cancel_order", order_id=order.id), reply()]

    ticket = order.buyer.writes("Can my order still be cancelled?")
    assert_only_consent_was_requested(ticket, amount)
    assert ("will review it" in ticket.replies[0]) == (tier == "person")

    ticket.adds("Yes")
    assert ticket.proposal.verdict.tier == tier
    if tier != "automatic":
        ticket.approved_by(lead)
    assert (Order.objects.get().status, ticket.refunds) == ("cancelled", [(amount, "done")])


@pytest.mark.parametrize(
    "last_lap", [[call("hand_off", summary="Please decide.")], "refusal"], ids=["hand-off", "stop"]
)
def test_approving_a_hand_off_requests_consent_first(shop, claude, lead, last_lap):
    order = create_pending_order(shop, "40.00")
    laps = [[call("cancel_order", order_id=order.id)], last_lap]
    claude.laps = list(laps)

    ticket = order.buyer.writes("Can my order still be cancelled?")
    assert (ticket.status, ticket.replies) == ("with_staff", [])
    assert "approving only asks them" in ticket.proposal.verdict.rule
    assert_only_consent_was_requested(ticket.approved_by(lead), "40.00")

    claude.laps = list(laps)
    ticket.adds("Yes")
    ticket.approved_by(lead)
    assert (Order.objects.get().status, ticket.refunds) == ("cancelled", [("40.00", "done")])
    assert [replay.differences for replay in replay_ticket(ticket.id)] == [[], []]
