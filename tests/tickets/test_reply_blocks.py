"""Which mail is answered without a click, and to whom."""

from datetime import timedelta
from email.utils import format_datetime

import pytest
from django.utils import timezone

from tests.support.shop import mail
from tickets.mail.accepting import accept_from
from tickets.models import Mailbox, Message, Ticket

Reason = Message.ReplyBlockReason
FORM_TEXT = "Name: Ben\nEmail: ben@buyer.example\nMessage: Where is my parcel?"
DISTINCT_TEXTS = [
    "Do you ship to Norway?",
    "What about the weight limit?",
    "Is gift wrapping possible?",
    "Which carrier will bring it?",
    "Can I pay by invoice?",
    "How long is the warranty?",
    "Are spare parts sold too?",
    "When does the sale begin?",
]


@pytest.mark.parametrize(
    ("sender", "parts", "expected_reason"),
    [
        ("service@wallet.example", {"Auto_Submitted": "auto-generated"}, Reason.MACHINE_GENERATED),
        ("no-reply@wallet.example", {}, Reason.MACHINE_GENERATED),
        ("no-reply@forms.example", {"text": FORM_TEXT}, Reason.MACHINE_GENERATED),
        ("news@list.example", {"List_Id": "<news.list.example>"}, Reason.BULK),
        (
            "pat@buyer.example",
            {"To": "tom@firm.example", "Cc": "help@shop.example"},
            Reason.ONLY_IN_COPY,
        ),
    ],
)
def test_the_reply_waits_with_its_reason_and_no_acknowledgment(
    shop, claude, smtp, sender, parts, expected_reason
):
    Mailbox.objects.create(address="help@shop.example", provider="webhook", shadow=False)

    ticket = shop.writer(sender).writes(**{"text": "A buyer opened a dispute."} | parts)
    shop.time_passes(hours=1)

    assert (ticket.status, smtp.mails) == ("waiting_approval", [])
    assert ticket.proposal.verdict.rule == expected_reason.label


@pytest.mark.parametrize(
    ("received_days_ago", "written_days_ago", "expected_reason"),
    [(400, 0, "old_mail"), (0, 400, "old_mail"), (3, 3, "")],
)
def test_old_mail_is_marked(shop, received_days_ago, written_days_ago, expected_reason):
    mailbox = Mailbox.objects.create(address="help@shop.example", provider="webhook")
    date = format_datetime(timezone.now() - timedelta(days=written_days_ago))
    received_at = timezone.now() - timedelta(days=received_days_ago)

    ticket = accept_from(mailbox, mail("a@b.example", "Hello", Date=date), received_at=received_at)

    assert ticket.messages.get().reply_block_reason == expected_reason


def test_a_generated_reply_joins_its_ticket_and_waits(shop, claude):
    ticket = shop.customer().writes("Hello")

    reply = ticket.adds("Where is my parcel?", Auto_Submitted="auto-generated")

    assert (reply.id, reply.status) == (ticket.id, "waiting_approval")


@pytest.mark.parametrize(
    "sender", ["mailer@platform.example", "noreply@forms.example", "support@localhost"]
)
def test_an_unlisted_form_is_answered_to_its_unverified_writer(shop, claude, smtp, sender):
    buyer = shop.charged_twice("40.00")

    ticket = shop.writer(sender).writes(Reply_To=buyer.address, Cc="owner@shop.example")

    assert [sent.recipients for sent in smtp.mails] == [[buyer.address]]
    assert (ticket.row.messages.first().verified, shop.refunded) == (False, [])


def test_a_generated_form_waits_and_then_goes_to_its_writer(shop, claude, smtp, approver):
    ticket = shop.writer("noreply@forms.example").writes(
        FORM_TEXT, Reply_To="ben@buyer.example", Auto_Submitted="auto-generated"
    )
    assert smtp.mails == []

    ticket.approved_by(approver)

    assert [sent.recipients for sent in smtp.mails] == [["ben@buyer.example"]]


def test_a_no_reply_address_in_reply_to_is_not_the_writer(shop, claude, smtp):
    shop.writer("pat@home.example").writes("Hello", Reply_To="do-not-reply@home.example")

    assert [sent.recipients for sent in smtp.mails] == [["pat@home.example"]]


@pytest.mark.parametrize("is_customer", [False, True])
def test_a_robot_that_repeats_itself_gets_five_mails(shop, claude, smtp, is_customer):
    robot = shop.customer() if is_customer else shop.writer("desk@elsewhere.example")
    robot.writes("Hello")
    answered_count = 0
    while answered_count < len(smtp.mails) < 10:
        answered_count += 1
        shop.time_passes(minutes=20)
        robot.writes(f"We have opened case X{answered_count}7 for your request.")

    assert len(smtp.mails) == 5
    assert Ticket.objects.latest("pk").proposals.get().verdict.rule == Reason.SUSPECTED_LOOP.label


@pytest.mark.parametrize(("delay_seconds", "expected_mail_count"), [(20, 5), (300, 8)])
def test_new_tickets_in_varied_words_are_a_loop_only_if_each_is_immediate(
    shop, claude, smtp, delay_seconds, expected_mail_count
):
    writer = shop.writer("pat@home.example")
    for text in DISTINCT_TEXTS:
        writer.writes(text)
        shop.time_passes(seconds=delay_seconds)

    assert len(smtp.mails) == expected_mail_count


def test_a_person_in_a_quick_conversation_is_not_held_up(shop, claude, smtp):
    ticket = shop.writer("pat@home.example").writes("Hello")
    for text in DISTINCT_TEXTS:
        ticket.adds(text)

    assert (ticket.status, len(smtp.mails)) == ("resolved", 9)
