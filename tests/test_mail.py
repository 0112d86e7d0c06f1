"""Mail in and out."""

import subprocess
import sys
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.shop import at_once, mail
from tickets.mail.accepting import Ignored, accept_mail
from tickets.mail.quoting import split_quoted_text
from tickets.mail.reading import TooLarge, read_mail
from tickets.models import Message

FROM = b"From: Pat <Pat@Buyer.example>\r\nSubject: Hello\r\n"


@pytest.mark.parametrize(
    ("rest", "text"),
    [
        (b"Content-Type: text/plain; charset=iso-8859-1\r\n\r\nGr\xfc\xdfe", "Grüße"),
        (b"Content-Type: text/plain; charset=nonsense\r\n\r\nGr\xc3\xbc\xc3\x9fe", "Grüße"),
        (b"\r\nGr\xc3\xbc\xc3\x9fe\x00!", "Grüße!"),
        (
            b"Content-Type: text/html\r\n\r\n<style>p{}</style><p>It&#39;s pay_1</p>"
            b"<script>x()</script><blockquote>Earlier</blockquote>",
            "It's pay_1",
        ),
        (
            b"Content-Type: multipart/alternative; boundary=b\r\n\r\n--b\r\n\r\n \r\n"
            b"--b\r\nContent-Type: text/html\r\n\r\n<p>Only here</p>",
            "Only here",
        ),
    ],
)
def test_bodies_become_plain_text(rest, text):
    read = read_mail(FROM + rest)

    assert (read.sender, read.text, read.problem) == ("pat@buyer.example", text, None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Yes.\n\nOn 3 Jan 2027, Shop\n<help@shop.example> wrote:\n> Is it 12?", "Yes."),
        ("> Which order?\nOrder 13.\n\n> Regards", "> Which order?\nOrder 13."),
        ("Yes.\n\nSent from my iPhone", "Yes."),
        ("Yes.\n-- \nPat, Accounts", "Yes."),
        ("Yes.\n\nFrom: Shop\nSent: Monday\n\nIs it 12?", "Yes."),
        (
            "See below.\nFrom: Shop\nSent: Monday\nWhich? 13",
            "See below.\nFrom: Shop\nSent: Monday\nWhich? 13",
        ),
        ("Look\n--- Forwarded message ---\n> Paid", "Look\n--- Forwarded message ---\n> Paid"),
        ("> Nothing but a quote", "> Nothing but a quote"),
    ],
)
def test_history_is_folded_and_answers_are_kept(text, words):
    assert split_quoted_text(text, subject="Re: Help")[0] == words


@given(st.binary(max_size=200), st.integers(0, 150))
def test_no_damage_crashes_the_reader_or_yields_unstorable_text(noise, position):
    raw = mail("pat@buyer.example", "Grüße", Message_ID="<1@x>")
    read = read_mail(raw[:position] + noise + raw[position:])

    assert b"\x00" not in (read.text + read.subject + read.sender + read.mail_id).encode()


def test_mail_past_the_limits_is_refused():
    many = EmailMessage()
    for _ in range(201):
        many.add_attachment("x")
    deep = FROM + b"Content-Type: message/rfc822\r\n\r\n" * 5000

    for raw in (many.as_bytes(), deep, FROM + b"\n" * 700_000):
        with pytest.raises(TooLarge):
            read_mail(raw)


@pytest.mark.parametrize(
    "body",
    [
        "b'Content-Type: multipart/mixed; boundary=b\\n\\n' + b'--b\\n\\n' * 250_000",
        "b'Content-Type: message/rfc822\\n\\n' * 250_000",
        "b'X: y\\n' * 7_000_000",
        "b'\\n' + b'x' * 41_000_000",
    ],
)
def test_mail_past_the_limits_is_refused_under_a_memory_cap(body):
    script = f"""
import django, psutil, resource
django.setup()
from tickets.mail.reading import read_mail
raw = {FROM} + {body}
cap = psutil.Process().memory_info().vms + 200_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
read_mail(raw)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert "TooLarge" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("sender", "headers", "reason"),
    [
        ("MAILER-DAEMON@mx.example", {}, "bounce"),
        ("postmaster@mx.example", {"Return_Path": "<>"}, "bounce"),
        ("pat@buyer.example", {"Auto_Submitted": "auto-replied"}, "auto_reply"),
        ("pat@buyer.example", {"Return_Path": "<>"}, "auto_reply"),
    ],
)
def test_robots_get_no_ticket(shop, sender, headers, reason):
    assert accept_mail(mail(sender, "Away", **headers), verified=True) == Ignored(reason)


def test_one_mail_is_one_message_but_one_id_may_be_two_mails(shop):
    raw = mail("pat@buyer.example", "First", Message_ID="<1@buyer.example>")
    copies = [b"Received: by mx%d\r\n" % number + raw for number in range(4)]

    results = at_once([lambda copy=copy: accept_mail(copy, verified=True) for copy in copies])
    accept_mail(raw.replace(b"First", b"Second"), verified=True)

    assert results.count(Ignored("duplicate")) == 3
    assert [message.text for message in Message.objects.all()] == ["First", "Second"]


def test_a_stranger_never_joins_a_ticket_by_quoting_its_ids(shop):
    ticket = shop.customer().writes()

    other = shop.customer().writes(In_Reply_To=ticket.row.messages.first().mail_id)

    assert other.id != ticket.id


def test_mail_without_one_clear_account_or_sender_goes_to_a_person(shop, claude):
    shop.load([{"id": name, "email": "shared@buyer.example", "name": name} for name in "AB"])

    for sender in ("shared@buyer.example", "a@buyer.example, b@buyer.example"):
        ticket = shop.writer(sender).writes()
        assert (ticket.status, ticket.json["customer"], claude.requests) == ("with_staff", None, [])


def test_a_reply_is_threaded_marked_and_goes_only_to_the_sender(shop, claude, smtp):
    buyer = shop.customer()
    ticket = buyer.writes(Message_ID="<q@buyer.example>", Reply_To="thief@elsewhere.example")

    (sent,) = smtp.mails
    assert (sent.recipients, sent["Subject"]) == ([buyer.address], "Re: Help")
    assert (sent["In-Reply-To"], sent["Auto-Submitted"]) == ("<q@buyer.example>", "auto-replied")
    again = buyer.writes("One more thing", In_Reply_To=sent["Message-ID"], work=False)
    assert (again.id, again.status) == (ticket.id, "open")


def test_the_outbox_retries_and_then_tells_a_person(shop, claude, smtp):
    smtp.next_answers = ["451 Try later"]
    delayed = shop.customer().writes()
    shop.time_passes(minutes=1)
    smtp.next_answers = ["550 No"]
    refused = shop.customer().writes()

    assert (delayed.status, len(smtp.mails)) == ("resolved", 1)
    assert (refused.status, refused.json["messages"][1]["delivery"]) == ("with_staff", "failed")
