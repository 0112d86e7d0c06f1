from email import message_from_bytes, policy

import pytest

from approvals.deciding import approve
from approvals.models import Proposal
from tests.support.api import Caller
from tests.support.shop import Conversation, mail, photo, usd
from tickets import staff
from tickets.mail.accepting import accept_mail
from tickets.merging import merge_tickets

AMOUNT = "482.60"


@pytest.fixture
def ticket(shop, claude):
    ticket = shop.charged_twice(AMOUNT).writes()
    assert ticket.status == "waiting_approval"
    return ticket


def send_reaction(ticket, user):
    text = "👍\n\nAnn reacted via Gmail"
    raw = mail(ticket.buyer.address, text, In_Reply_To=ticket.row.messages.first().mail_id)
    message = message_from_bytes(raw, policy=policy.default)
    reaction = '{"version": 1, "emoji": "\\ud83d\\udc4d"}'
    message.add_alternative(reaction, subtype="vnd.google.email-reaction+json")
    message.add_alternative("<p>👍</p>", subtype="html")
    assert accept_mail(message.as_bytes(), verified=True).pk == ticket.id


def send_thanks(ticket, user):
    ticket.adds("ok thanks")


def take_over(ticket, user):
    staff.take_over(ticket_id=ticket.id, by=user)


def take_over_and_thank(ticket, user):
    take_over(ticket, user)
    send_thanks(ticket, user)


def write_note(ticket, user):
    staff.write_note(ticket_id=ticket.id, text="Looks right.", by=user)


def send_staff_reply(ticket, user):
    revision = ticket.row.revision
    staff.reply(ticket_id=ticket.id, revision=revision, text="One moment.", resolve=False, by=user)


def reply_and_thank(ticket, user):
    send_staff_reply(ticket, user)
    send_thanks(ticket, user)


def reply_and_hand_back(ticket, user):
    send_staff_reply(ticket, user)
    staff.hand_back(ticket_id=ticket.id, by=user)


def resolve_through_api(ticket, user):
    body = {"author": "staff", "text": "One moment.", "resolve": True}
    response = Caller(user)(f"tickets/{ticket.id}/messages", body)
    assert (response.status_code, response.json()["status"]) == (201, "waiting_approval")


def assert_paid_and_answered(ticket, proposal):
    assert ticket.shop.refunded == [(ticket.buyer.second, usd(AMOUNT))]
    (text,) = [text for text in ticket.replies if AMOUNT in text]
    assert text.startswith(proposal.reply)
    assert proposal.actions.get().receipt_sent


@pytest.mark.parametrize(
    ("event", "expected_statuses"),
    [
        (send_thanks, ("waiting_approval", "resolved")),
        (send_reaction, ("waiting_approval", "resolved")),
        (write_note, ("waiting_approval", "resolved")),
        (take_over, ("with_staff", "resolved")),
        (take_over_and_thank, ("with_staff", "resolved")),
        (send_staff_reply, ("with_staff", "with_staff")),
        (reply_and_thank, ("with_staff", "with_staff")),
        (reply_and_hand_back, ("waiting_approval", "resolved")),
        (resolve_through_api, ("waiting_approval", "resolved")),
    ],
)
def test_a_pending_proposal_survives(shop, ticket, lead, event, expected_statuses):
    proposal = ticket.proposal
    event(ticket, lead)
    shop.work()
    status_before_approval = ticket.status

    approve(proposal_id=proposal.pk, by=lead)
    shop.work()

    assert_paid_and_answered(ticket, proposal)
    assert (status_before_approval, ticket.status) == expected_statuses
    assert ticket.row.runs.count() == 1


def test_a_failed_acknowledgment_changes_nothing(shop, ticket, smtp):
    smtp.next_answers = ["550 No such user"]
    shop.time_passes(hours=1)

    assert ticket.row.messages.get(kind="holding").delivery == "failed"
    assert (ticket.status, ticket.proposal.status) == ("waiting_approval", "pending")
    assert not ticket.row.agent_silenced


def test_a_failed_staff_reply_keeps_the_proposal(shop, ticket, smtp, lead):
    smtp.next_answers = ["550 No such user"]
    send_staff_reply(ticket, lead)
    shop.work()

    assert "not delivered" in ticket.notes
    assert (ticket.status, ticket.proposal.status) == ("with_staff", "pending")


@pytest.mark.parametrize(
    ("text", "files"),
    [("Thanks, but use my other card.", {}), ("Thanks", {"a.png": photo((9, 9))})],
)
def test_a_message_with_content_causes_a_new_draft(ticket, text, files):
    ticket.adds(text, files=files)

    assert ticket.row.proposals.first().status == "withdrawn"
    assert ticket.row.runs.count() == 2


def test_staff_are_told_when_a_message_withdraws_a_proposal_on_their_ticket(ticket, lead):
    take_over(ticket, lead)
    ticket.adds("Please do not refund it yet.")

    assert ticket.status == "with_staff"
    assert f"({ticket.proposal.headline}) was withdrawn because the customer wrote" in ticket.notes


@pytest.mark.parametrize("is_source", [True, False])
def test_a_proposal_survives_a_merge_and_answers_only_its_own_messages(
    shop, ticket, lead, is_source
):
    other, proposal = ticket.buyer.writes("Do you ship abroad?", work=False), ticket.proposal
    source, target = (ticket, other) if is_source else (other, ticket)
    merge_tickets(ticket_id=source.id, into_id=target.id, by=lead)
    shop.work()
    assert (source.status, target.status) == ("resolved", "waiting_approval")

    approve(proposal_id=proposal.pk, by=lead)
    shop.work("execute")

    assert_paid_and_answered(Conversation(ticket.buyer, target.id), proposal)
    assert [message.text for message in target.row.unanswered()] == ["Do you ship abroad?"]
    assert target.status == "open"


@pytest.mark.parametrize("step", ["resolve", "reply_and_resolve", "refund", "link", "merge"])
def test_the_page_asks_before_it_withdraws_a_proposal(shop, ticket, lead, signed_in, step):
    other, proposal = ticket.buyer.writes(), ticket.proposal
    take_over(ticket, lead)
    data = {"step": step, "revision": ticket.row.revision, "text": "Done.", "into_id": other.id}
    data |= {"payment": f"USD {ticket.buyer.second}", "amount": "5.00", "reason": "duplicate"}
    data |= {"customer_id": shop.customer().id}
    client, url = signed_in(lead), ticket.row.get_absolute_url()
    state_before = ticket.json

    response = client.post(url, data)

    assert response.status_code == 409
    assert f'name="withdraw" value="{proposal.pk}"' in response.text
    assert ticket.json == state_before
    assert client.post(url, data | {"withdraw": proposal.pk}).status_code == 302
    assert Proposal.objects.get(pk=proposal.pk).status == "withdrawn"


def test_the_confirmation_resubmits_the_reply(ticket, lead, visit, page):
    visit(lead, ticket.row.get_absolute_url())
    page.get_by_label("Reply", exact=True).fill('We spoke by "phone".\nAll settled.')
    page.get_by_role("button", name="Send and resolve").click()
    page.get_by_role("button", name="Withdraw and continue").wait_for()
    page.get_by_role("button", name="Withdraw and continue").click()
    page.get_by_text("no mail server is set up.").wait_for()

    assert ticket.replies[0].splitlines() == ['We spoke by "phone".', "All settled."]
    assert (ticket.status, ticket.proposal.status) == ("resolved", "withdrawn")


def test_a_payout_warns_only_of_changes_after_approval(shop, claude, lead, signed_in):
    ticket, client = shop.charged_twice(AMOUNT, processor="manual").writes(), signed_in(lead)
    take_over(ticket, lead)
    ticket.approved_by(lead)
    assert "The ticket has changed" not in client.get("/tasks/").text

    ticket.adds("Please wait with the transfer.")

    assert "The ticket has changed" in client.get("/tasks/").text
