"""People in copy, and staff who answer from their own mail client."""

import re

import pytest
from django.test import Client

from billing.models import Order
from tests.support.claude import call, reply
from tests.support.shop import mail
from tickets import linking, merging, staff
from tickets.mail.accepting import Ignored, accept_mail
from tickets.models import Ticket
from tickets.services.participants import MAX_PARTICIPANT_COUNT

COLLEAGUE = "books@firm.example"


def write_on_thread(ticket, address, text, **options):
    mail_id = ticket.row.messages.first().mail_id
    return ticket.shop.writer(address).writes(text, In_Reply_To=mail_id, **options)


def send_staff_reply(ticket, user):
    staff.reply(
        ticket_id=ticket.id, revision=ticket.row.revision, text="Paid.", resolve=True, by=user
    )
    ticket.shop.work()


def test_the_verified_customers_copy_gets_the_receipt(shop, claude, smtp, approver, signed_in):
    buyer = shop.charged_twice("40.00")

    ticket = buyer.writes(To="alias@shop.example", Cc=COLLEAGUE)

    assert len(shop.refunded) == 1
    assert (smtp.mails[0].recipients, smtp.mails[0]["Cc"]) == (
        [buyer.address, COLLEAGUE],
        COLLEAGUE,
    )
    assert COLLEAGUE in signed_in(approver).get(ticket.row.get_absolute_url()).text


def test_a_participant_shares_the_thread_and_not_the_account(shop, claude):
    claude.laps = [[reply("How can we help?")]]
    buyer, colleague = shop.charged_twice("40.00"), shop.charged_twice("50.00")
    ticket = buyer.writes("Hello", Cc=colleague.address)

    answer = write_on_thread(ticket, colleague.address, "I was charged twice.")

    message = ticket.row.messages.get(address=colleague.address)
    assert (answer.id, message.verified, message.is_from_participant) == (ticket.id, False, True)
    assert (ticket.row.contact, ticket.json["customer"]) == (buyer.address, buyer.id)
    assert shop.refunded == []


def test_a_participant_does_not_become_the_contact_by_writing_twice(shop, claude):
    ticket = shop.customer().writes("Hello", Cc=COLLEAGUE)

    for text in ("Which order is it?", "Send it to me."):
        write_on_thread(ticket, COLLEAGUE, text)

    assert (Ticket.objects.count(), ticket.row.contact) == (1, ticket.buyer.address)


def test_a_participants_message_leaves_a_waiting_refund_in_place(shop, claude, approver):
    ticket = shop.charged_twice("300.00").writes(Cc=COLLEAGUE)
    proposal = ticket.proposal

    write_on_thread(ticket, COLLEAGUE, "The order number is A-1001.")
    assert (ticket.proposal, ticket.proposal.is_undecided) == (proposal, True)
    ticket.approved_by(approver)

    assert (len(shop.refunded), ticket.status) == (1, "with_staff")


def test_a_participants_yes_is_not_consent(shop, claude, smtp):
    shop.set_rules(needs_yes=True)
    order = shop.customer().buys("40.00", [{"name": "Sofa", "price": "40.00"}], status="pending")
    claude.triage["lane"] = "orders"
    claude.otherwise = lambda request: [call("cancel_order", order_id=order.id), reply()]
    ticket = order.buyer.writes("Can my order still be cancelled?", Cc=COLLEAGUE)
    assert 'Please answer "yes"' in ticket.replies[0]

    write_on_thread(ticket, COLLEAGUE, "Yes")

    assert (Order.objects.get().status, shop.refunded) == ("pending", [])


def test_a_participants_message_sends_the_customer_no_confirmation_link(shop, claude, smtp):
    ticket = shop.customer().writes("Hello", Cc=COLLEAGUE)
    claude.otherwise = lambda request: [call("hand_off", summary="This needs the account.")]

    write_on_thread(ticket, COLLEAGUE, "What was paid last month?")

    assert (ticket.status, ticket.sent("confirmation")) == ("with_staff", [])


def test_confirming_by_link_gives_the_copy_no_account_data(shop, claude, smtp):
    claude.laps = [[call("hand_off", summary="This needs the account.")]]
    buyer = shop.charged_twice("40.00")
    buyer.writes(verified=False, Cc=COLLEAGUE)
    link = re.search(r"/confirm/\S+", smtp.mails[0].get_content())[0]
    through = re.search(r'name="through" value="(\d+)"', Client().get(link).text)[1]

    Client().post(link, {"through": through})
    shop.work()

    assert len(shop.refunded) == 1
    assert [sent.recipients for sent in smtp.mails] == [[buyer.address]] * 2


def test_only_the_customers_latest_mail_grants_account_data(shop, claude, smtp, lead):
    ticket = shop.customer().writes("Hello", Cc=COLLEAGUE)
    write_on_thread(ticket, COLLEAGUE, "Who else?", Cc="third@firm.example")
    send_staff_reply(ticket, lead)
    assert smtp.mails[-1].recipients == [ticket.buyer.address, COLLEAGUE]

    ticket.adds("Now in private: what did I pay?")
    send_staff_reply(ticket, lead)

    assert smtp.mails[-1].recipients == [ticket.buyer.address]


def test_a_grant_does_not_follow_the_ticket_to_another_account(shop, claude, smtp, lead):
    ticket = shop.customer().writes("Hello", Cc=COLLEAGUE)

    linking.link_sender(ticket_id=ticket.id, customer_id=shop.customer().id, by=lead)
    send_staff_reply(ticket, lead)

    assert smtp.mails[-1].recipients == [ticket.buyer.address]


def test_participants_are_limited_and_staff_are_told(shop, claude, smtp):
    addresses = [f"person{index}@firm.example" for index in range(MAX_PARTICIPANT_COUNT + 3)]

    ticket = shop.customer().writes("Hello", Cc=", ".join(addresses))

    assert smtp.mails[0].recipients[1:] == addresses[:MAX_PARTICIPANT_COUNT]
    assert "left out: 3" in ticket.notes


def test_a_participant_follows_a_merged_ticket(shop, claude, lead):
    buyer = shop.customer()
    source, target = buyer.writes("Hello", Cc=COLLEAGUE), buyer.writes("Another matter")
    mail_id = source.row.messages.first().mail_id

    merging.merge_tickets(ticket_id=source.id, into_id=target.id, by=lead)

    assert shop.writer(COLLEAGUE).writes("Any news?", In_Reply_To=mail_id).id == target.id


@pytest.fixture
def kim(approver):
    approver.email = "Kim@shop.example"
    approver.save()
    return approver


def test_authenticated_staff_mail_is_a_reply_on_the_customers_ticket(shop, claude, smtp, kim):
    ticket = shop.charged_twice("300.00").writes()
    raw = mail(
        "kim@shop.example",
        "I have paid you back by bank transfer.",
        To=ticket.buyer.address,
        In_Reply_To=ticket.row.messages.first().mail_id,
    )

    assert accept_mail(raw, verified=True).pk == ticket.id
    assert accept_mail(raw, verified=True) == Ignored("duplicate")
    shop.time_passes(hours=1)

    message = ticket.row.messages.get(direction="out")
    assert (message.author, message.text) == (kim, "I have paid you back by bank transfer.")
    assert (ticket.status, ticket.row.owner, smtp.mails) == ("with_staff", kim, [])
    assert ticket.buyer.writes("It has not come.", In_Reply_To=message.mail_id).id == ticket.id


def test_staff_mail_that_the_customer_did_not_get_is_a_private_note(shop, claude, kim):
    ticket = shop.charged_twice("300.00").writes()

    write_on_thread(ticket, "kim@shop.example", "Looks doubtful.", To="support@localhost")

    assert (ticket.status, ticket.replies) == ("waiting_approval", [])
    assert "Looks doubtful." in ticket.notes


def test_unauthenticated_staff_mail_leaves_the_customers_ticket_alone(shop, claude, kim):
    ticket = shop.charged_twice("300.00").writes()

    other = write_on_thread(
        ticket, "kim@shop.example", "I paid you.", To=ticket.buyer.address, verified=False
    )

    assert (ticket.status, ticket.row.messages.count()) == ("waiting_approval", 1)
    assert (other.status, other.replies) == ("with_staff", [])
