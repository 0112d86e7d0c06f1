from datetime import timedelta

import pytest
from django.utils import timezone

from agent.ladder import resume_after_outage
from approvals import staff_tasks
from approvals.deciding import send_back
from approvals.intents import IssueRefund
from approvals.models import Task
from approvals.returns import receive_return
from approvals.staff_refunds import refund_as_staff
from billing.models import Return
from core.errors import Refused
from core.levers import pull_levers
from tests.support.api import Caller
from tests.support.claude import call, error, follow_the_brief, reply
from tests.support.shop import usd
from tickets import pushed
from tickets import staff as staff_actions
from tickets.merging import merge_tickets


def refund_by_hand(ticket, amount, user):
    refund = IssueRefund(payment_id=ticket.buyer.second, amount=usd(amount), reason="duplicate")
    revision = ticket.row.revision
    refund_as_staff(ticket_id=ticket.id, revision=revision, refund=refund, reply="Sorry.", by=user)
    ticket.shop.work()


@pytest.mark.parametrize(("is_taken", "expected_status"), [(False, "open"), (True, "with_staff")])
def test_the_agent_resumes_after_its_referred_reply_is_approved(
    shop, claude, lead, is_taken, expected_status
):
    buyer = shop.customer()
    payment_id = buyer.pays("40.00")
    refund = call(
        "issue_refund", payment_id=payment_id, amount="40.00", currency="USD", reason="duplicate"
    )
    claude.laps = [[refund, reply("Is there anything else?")]]
    ticket = buyer.writes()
    assert ticket.proposal.status == "referred"
    if is_taken:
        staff_actions.take_over(ticket_id=ticket.id, by=lead)

    ticket.approved_by(lead).adds("Yes, where is my invoice?", work=False)

    assert ticket.status == expected_status


def test_merging_an_unanswered_ticket_ends_a_snooze(shop, claude, lead):
    buyer = shop.customer()
    snoozed, unanswered = buyer.writes("First"), buyer.writes("Second", work=False)
    staff_actions.take_over(ticket_id=snoozed.id, by=lead)
    until = timezone.now() + timedelta(days=7)
    staff_actions.snooze(ticket_id=snoozed.id, revision=snoozed.row.revision, until=until, by=lead)

    merge_tickets(ticket_id=unanswered.id, into_id=snoozed.id, by=lead)

    assert (snoozed.status, snoozed.row.is_snoozed) == ("with_staff", False)


def test_messages_follow_every_merge(shop, claude, lead, signed_in):
    buyer = shop.customer()
    first, second, third = (buyer.writes(f"Question {index}") for index in range(3))
    merge_tickets(ticket_id=first.id, into_id=second.id, by=lead)
    merge_tickets(ticket_id=second.id, into_id=third.id, by=lead)

    data = {"step": "reply", "text": "From the page", "revision": second.row.revision}
    response = signed_in(lead).post(second.row.get_absolute_url(), data)
    body = {"author": "staff", "text": "From the API"}
    assert Caller(lead)(f"tickets/{first.id}/messages", body).json()["id"] == third.id
    assert pushed.add_message(ticket_id=first.id, text="More", verified=True).pk == third.id

    assert response.url == third.row.get_absolute_url()
    assert third.replies[-2:] == ["From the page", "From the API"]
    assert [first.status, second.status, third.status] == ["resolved", "resolved", "with_staff"]


@pytest.fixture
def return_ticket(shop, claude):
    order = shop.customer().buys("60.00", [{"name": "Rug", "price": "60.00"}])
    claude.triage["lane"] = "orders"
    claude.laps = [[call("start_return", order_id=order.id, item_ids=order.items), reply()]]
    return order.buyer.writes("About my order")


def test_a_return_refund_leaves_a_taken_ticket_with_staff(shop, return_ticket, lead):
    staff_actions.take_over(ticket_id=return_ticket.id, by=lead)
    receive_return(return_id=Return.objects.get().pk, by=lead)
    shop.work()

    assert (return_ticket.status, return_ticket.refunds) == ("with_staff", [("60.00", "done")])


def test_a_return_is_refunded_on_the_surviving_ticket(shop, return_ticket, lead):
    target = return_ticket.buyer.writes("Did it arrive?", work=False)
    merge_tickets(ticket_id=return_ticket.id, into_id=target.id, by=lead)
    receive_return(return_id=Return.objects.get().pk, by=lead)
    shop.work("return")  # The target is busy, so the refund waits for it to be idle.
    shop.work()

    assert (target.refunds, return_ticket.replies) == ([("60.00", "done")], [])


def test_resolving_is_refused_while_a_payout_waits(shop, claude, lead, signed_in):
    ticket = shop.charged_twice("40.00", processor="manual").writes(work=False)
    refund_by_hand(ticket, "40.00", lead)
    client, url = signed_in(lead), ticket.row.get_absolute_url()

    refusal = client.post(url, {"step": "resolve", "revision": ticket.row.revision})
    data = {"step": "reply_and_resolve", "text": "Soon.", "revision": ticket.row.revision}
    response = client.post(url, data, follow=True)
    task_id = Task.objects.get().pk
    staff_tasks.claim_task(task_id=task_id, by=lead)
    staff_tasks.close_task(task_id=task_id, happened=True, by=lead)

    assert (refusal.status_code, "has a refund under way" in refusal.text) == (409, True)
    assert "The ticket is resolved once its refund is done." in response.text
    assert (ticket.status, ticket.replies[-1].split()[0]) == ("resolved", "Sorry.")


def test_hand_back_does_not_drop_a_refund_that_waits_for_a_lead(shop, claude, approver):
    ticket = shop.charged_twice("4000.00").writes(work=False)
    refund_by_hand(ticket, "4000.00", approver)

    with pytest.raises(Refused, match="Approve or reject it first"):
        staff_actions.hand_back(ticket_id=ticket.id, by=approver)

    assert (ticket.proposal.status, ticket.row.agent_silenced) == ("referred", True)


def test_hand_back_is_idempotent_with_a_key(shop, claude, lead):
    ticket, api = shop.customer().writes(), Caller(lead)
    staff_actions.take_over(ticket_id=ticket.id, by=lead)
    path, headers = f"tickets/{ticket.id}/hand-back", {"Idempotency-Key": "key-1"}

    assert [api(path, {}, **headers).status_code for _ in range(2)] == [200, 200]


def test_send_back_is_not_offered_without_a_model(shop, approver, signed_in):
    ticket = shop.charged_twice("40.00").writes()

    with pytest.raises(Refused, match="No model is in use"):
        send_back(proposal_id=ticket.proposal.pk, by=approver, note="Be brief.")

    response = signed_in(approver).get(ticket.proposal.get_absolute_url())
    assert ticket.proposal.status == "pending"
    assert 'value="send_back"' not in response.text


def test_a_ticket_is_taken_back_after_two_messages_in_an_outage(shop, claude):
    claude.otherwise = error(401, "authentication_error")
    ticket = shop.charged_twice("40.00").writes()
    ticket.adds("Hello? I was charged twice.").adds("ok thanks")
    claude.otherwise = follow_the_brief
    shop.customer().writes()

    resume_after_outage()
    shop.work()

    assert (ticket.status, ticket.refunds) == ("resolved", [("40.00", "done")])


@pytest.mark.parametrize("daily_dollars", [100, None])
def test_a_ticket_is_taken_back_when_the_spend_cap_is_raised(shop, claude, daily_dollars):
    pull_levers(by=None, daily_dollars=0)
    ticket = shop.charged_twice("40.00").writes()
    resume_after_outage()
    assert ticket.status == "with_staff"

    pull_levers(by=None, daily_dollars=daily_dollars)
    resume_after_outage()
    shop.work()

    assert (ticket.status, ticket.refunds) == ("resolved", [("40.00", "done")])
