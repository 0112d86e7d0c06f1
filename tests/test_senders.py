"""Who is writing, and what they may therefore see."""

import json
import re

import pytest
from django.test import Client

from core.errors import Refused
from tests.support.claude import brief_in, call, reply
from tests.support.shop import mail
from tickets import linking, staff
from tickets.mail.accepting import accept_from
from tickets.models import Mailbox, Message, Relay

GOOGLE = (
    'mx.google.com;\r\n dkim=pass header.i=@buyer.example header.s=s1 header.b="Ab/3dEfG";\r\n'
    " spf=pass (google.com: domain of pat@buyer.example designates 192.0.2.1 as permitted sender)"
    " smtp.mailfrom=pat@buyer.example;\r\n dmarc=pass (p=NONE sp=NONE dis=NONE) header.from=buyer.example"
)
MICROSOFT = (
    "spf=pass (sender IP is 192.0.2.1)\r\n smtp.mailfrom=buyer.example; dkim=pass (signature was"
    " verified)\r\n header.d=buyer.example;dmarc=pass action=none header.from=buyer.example;compauth=pass reason=100"
)
SPF_ONLY = "mx.google.com; spf=pass smtp.mailfrom=pat@buyer.example"


def arrives(provider, *results, sender="pat@buyer.example", text="Hello", **headers):
    box, _ = Mailbox.objects.get_or_create(
        address="help@shop.example", provider=provider, shadow=False
    )
    above = "".join(f"Authentication-Results: {result}\r\n" for result in results).encode()
    return accept_from(box, above + mail(sender, text, **headers)).messages.first()


@pytest.mark.parametrize(
    ("provider", "results", "verified"),
    [
        ("google", [GOOGLE], True),
        ("google", ["mx.google.com; dkim=pass header.i=@buyer.example"], True),
        ("microsoft", [MICROSOFT], True),
        ("google", [], False),
        ("google", [SPF_ONLY], False),
        ("google", [SPF_ONLY, GOOGLE], False),
        ("google", [MICROSOFT], False),
        ("microsoft", [GOOGLE], False),
        (
            "microsoft",
            ["spf=none; dkim=none; dmarc=none header.from=buyer.example", MICROSOFT],
            False,
        ),
        ("google", [GOOGLE.replace("buyer.example", "other.example")], False),
        ("google", [GOOGLE.replace("buyer.example", "buyer.example.other.example")], False),
        ("google", [GOOGLE.replace("mx.google.com", "mx.google.com.other.example")], False),
        ("google", [f"{SPF_ONLY} (x; dmarc=pass header.from=buyer.example )"], False),
        ("google", [f'{SPF_ONLY}"; dmarc=pass header.from=buyer.example "'], False),
        ("imap", [GOOGLE], False),
    ],
)
def test_only_our_own_servers_aligned_pass_verifies(shop, provider, results, verified):
    assert arrives(provider, *results).verified == verified


@pytest.mark.parametrize(
    ("kind", "parts", "verified"),
    [
        ("form", {"Reply_To": "pat@buyer.example", "Auto_Submitted": "auto-generated"}, False),
        ("form", {"text": "Name: Pat\nEmail: pat@buyer.example\nHello"}, False),
        ("forwarder", {"text": "FYI\n\nFrom: Pat <pat@buyer.example>\nSent: Monday\n\nHi"}, False),
        ("group", {"X_Original_From": "Pat <pat@buyer.example>"}, False),
        (
            "group",
            {
                "X_Original_From": "Pat <pat@buyer.example>",
                "X_Original_Authentication_Results": " ".join(GOOGLE.split()),
                "Precedence": "list",
            },
            True,
        ),
    ],
)
def test_the_shops_own_addresses_never_identify_a_customer(shop, kind, parts, verified):
    shop.load([{"id": "US", "email": "team@shop.example", "name": "The shop itself"}])
    Relay.objects.create(address="team@shop.example", kind=kind)
    ours = GOOGLE.replace("buyer.example", "shop.example")

    message = arrives("google", ours, sender="team@shop.example", **parts)

    assert (message.address, message.verified, message.reply_block_reason) == (
        "pat@buyer.example",
        verified,
        "",
    )
    assert message.ticket.customer is None


def test_list_mail_makes_a_ticket_and_gets_no_automatic_answer(shop, claude, smtp):
    ticket = shop.customer().writes(Precedence="bulk")
    shop.time_passes(hours=1)

    assert (ticket.status, smtp.mails) == ("waiting_approval", [])


def test_an_unverified_sender_confirms_by_a_link_that_works_once(shop, claude, smtp):
    claude.laps = [[call("hand_off", summary="This needs the account.")]]
    buyer = shop.charged_twice("40.00")
    ticket = buyer.writes(verified=False, Reply_To="thief@elsewhere.example")
    (sent,) = smtp.mails
    link = re.search(r"/confirm/\S+", sent.get_content())[0]
    assert sent.recipients == [buyer.address]
    assert link not in json.dumps(ticket.json)

    page = Client().get(link)
    assert (ticket.status, "I was charged twice." in page.text) == ("with_staff", True)
    through = {"through": re.search(r'name="through" value="(\d+)"', page.text)[1]}
    answers = [Client().post(link, through).status_code for _ in range(2)]
    shop.work()

    assert (answers, ticket.status, len(shop.refunded)) == ([200, 410], "resolved", 1)
    assert link not in json.dumps(claude.requests)


def test_a_link_expires(shop, claude, smtp):
    claude.laps = [[call("hand_off", summary="This needs the account.")]]
    shop.customer().writes(verified=False)
    shop.time_passes(hours=25)

    link = re.search(r"/confirm/\S+", smtp.mails[0].get_content())[0]
    assert Client().get(link).status_code == 410


def test_correcting_a_wrong_link_leaves_nothing_of_the_first_account_in_reach(shop, claude, lead):
    wrong, right = shop.charged_twice("300.00"), shop.customer()
    claude.laps = [[reply("Who is this?")], [reply(f"I see {wrong.second}.")]]
    ticket = shop.writer("pat@home.example").writes("Hello")
    linking.link_sender(ticket_id=ticket.id, customer_id=wrong.id, by=lead)
    ticket.adds("What do you see?").adds("Refund it")
    stale = ticket.proposal

    linking.link_sender(ticket_id=ticket.id, customer_id=right.id, by=lead)
    claude.requests.clear()
    shop.work()

    stale.refresh_from_db()
    assert (stale.status, ticket.json["customer"]) == ("withdrawn", right.id)
    assert "Refund it" in json.dumps(claude.requests)
    assert wrong.second not in json.dumps(claude.requests)
    assert shop.writer("pat@home.example").writes().json["customer"] == right.id


def test_merged_customers_share_records_and_limits_until_separated(shop, claude, lead):
    kept, merged = shop.charged_twice("200.00"), shop.customer()
    kept.writes()
    merged.charged_twice("100.00", days_ago=9)

    linking.merge_customers(kept_id=kept.id, merged_id=merged.id, by=lead)
    ticket = merged.writes()
    assert (ticket.json["customer"], ticket.status) == (kept.id, "waiting_approval")

    linking.unmerge_customer(customer_id=merged.id, by=lead)
    shop.work()
    assert kept.second not in json.dumps(brief_in(claude.lap_requests[-1]))
    assert (ticket.json["customer"], ticket.status) == (merged.id, "resolved")


def test_a_link_settles_a_shared_address_and_is_refused_for_our_own(shop, claude, lead):
    shop.load([{"id": name, "email": "shared@buyer.example", "name": name} for name in "AB"])
    ticket = shop.writer("shared@buyer.example").writes()
    linking.link_sender(ticket_id=ticket.id, customer_id="B", by=lead)
    staff.hand_back(ticket_id=ticket.id, by=lead)
    shop.work()
    assert (ticket.status, ticket.json["customer"]) == ("resolved", "B")

    ours = shop.writer("support@localhost").writes()
    with pytest.raises(Refused):
        linking.link_sender(ticket_id=ours.id, customer_id="B", by=lead)


def test_a_loop_with_an_unmarked_robot_ends_by_itself(shop, claude, smtp):
    robot = shop.writer("robot@elsewhere.example")
    robot.writes()
    answered = 0
    while answered < len(smtp.mails) < 100:
        answered += 1
        robot.writes(f"We got your mail number {answered}.")
        shop.time_passes(minutes=11)

    assert len(smtp.mails) == 5


def test_a_bounce_of_our_reply_flags_its_ticket_but_a_delay_does_not(shop, claude, smtp):
    ticket = shop.customer().writes()
    for action, status in (("delayed", "resolved"), ("failed", "with_staff")):
        report = f"Action: {action}\nMessage-ID: {smtp.mails[0]['Message-ID']}"
        accept_from(Mailbox(), mail("mailer-daemon@mx.example", report))
        assert ticket.status == status

    assert Message.objects.get(direction="out").delivery == "failed"
