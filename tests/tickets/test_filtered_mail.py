import pytest

from core.errors import Refused
from tests.support.shop import at_once, mail
from tickets.mail.accepting import Ignored, accept_mail
from tickets.mail.release import release_filtered_mail
from tickets.models import FilteredMail, Message, Ticket
from tickets.services.filtered_mail import delete_expired_mail

QMAIL_REPORT = (
    "Hi. This is the qmail-send program at mx.example.\n"
    "I'm afraid I wasn't able to deliver your message to the following addresses.\n"
    "This is a permanent error; I've given up. Sorry it didn't work out.\n\n"
    "<{address}>:\nSorry, no mailbox here by that name.\n\n"
    "--- Below this line is a copy of the message.\n\nMessage-ID: {mail_id}\n"
)
REPORT = QMAIL_REPORT.format(address="pat@buyer.example", mail_id="<1@shop.example>")


def filter_auto_reply(address="pat@buyer.example", text="I am away. Where is my parcel?"):
    raw = mail(address, text, subject="Auto reply: Help")
    assert accept_mail(raw, verified=True) == Ignored("auto_reply")
    return raw


@pytest.mark.parametrize(
    ("sender", "parts", "expected_reason"),
    [
        ("Postmaster <postmaster@mx.example>", {"Return_Path": "<MAILER-DAEMON>"}, "bounce"),
        ("postmaster@mx.example", {"text": REPORT}, "bounce"),
        ("system@mx.example", {"text": REPORT, "subject": "failure notice"}, "bounce"),
        ("pat@buyer.example", {"subject": "Auto reply: Your order"}, "auto_reply"),
        ("pat@buyer.example", {"subject": "Automatische Antwort: Hilfe"}, "auto_reply"),
        ("pat@buyer.example", {"subject": "Out of Office"}, "auto_reply"),
        (
            "pat@buyer.example",
            {"subject": "Automatic reply: Help", "Auto_Submitted": "auto-generated"},
            "auto_reply",
        ),
    ],
)
def test_bounces_and_auto_replies_are_kept_once(shop, sender, parts, expected_reason):
    raw = mail(sender, **{"text": "Not here."} | parts)

    assert [accept_mail(raw, verified=True) for _ in range(2)] == [Ignored(expected_reason)] * 2
    assert (FilteredMail.objects.get().reason, Ticket.objects.count()) == (expected_reason, 0)


@pytest.mark.parametrize(
    "parts",
    [
        {"subject": "Undeliverable parcel"},
        {"subject": "Re: Automatic reply: Help"},
        {"subject": "Out of office hours delivery"},
        {"subject": "Your address does not work", "text": REPORT},
    ],
)
def test_a_persons_mail_that_resembles_one_is_not_filtered(shop, parts):
    ticket = accept_mail(mail("pat@buyer.example", **{"text": "Help me."} | parts), verified=True)

    assert ticket.messages.get().reply_block_reason == ""


def test_a_released_mail_makes_one_ticket_whose_reply_waits(shop, claude, approver, signed_in):
    raw = filter_auto_reply()
    client, path = (
        signed_in(approver),
        f"/tickets/filtered/{FilteredMail.objects.get().pk}/release/",
    )
    assert "Where is my parcel?" in client.get("/tickets/filtered/").text

    first, second = (client.post(path, follow=True).text for _ in range(2))
    shop.work()

    assert "Released to ticket" in first
    assert "no longer in the list" in second
    assert Ticket.objects.get().status == "waiting_approval"
    assert accept_mail(raw, verified=True) == Ignored("duplicate")
    assert not FilteredMail.objects.exists()


def test_the_list_hides_a_quoted_confirmation_link(shop, approver, signed_in):
    filter_auto_reply(text="I am away. You sent: https://shop.example/confirm/s3cr3t/")

    page = signed_in(approver).get("/tickets/filtered/").text

    assert ("I am away." in page, "s3cr3t" in page) == (True, False)


def test_simultaneous_releases_store_one_message(shop, approver):
    filter_auto_reply()
    entry_id = FilteredMail.objects.get().pk

    def try_release():
        try:
            return bool(release_filtered_mail(filtered_mail_id=entry_id, by=approver))
        except Refused:
            return False

    assert sorted(at_once([try_release] * 3)) == [False, False, True]
    assert Message.objects.count() == 1


def test_an_engineer_sees_the_list_and_cannot_release(shop, staff, signed_in):
    filter_auto_reply()
    client = signed_in(staff("eli", "Engineer"))

    assert "Release to a ticket" not in client.get("/tickets/filtered/").text
    path = f"/tickets/filtered/{FilteredMail.objects.get().pk}/release/"
    assert client.post(path).status_code == 403


def test_released_spam_goes_to_staff_unanswered(shop, claude, approver, signed_in):
    claude.triage |= {"spam": True}
    ticket = shop.writer("ads@elsewhere.example").writes("We sell boxes in bulk.")
    assert ticket.status == "resolved"
    assert "We sell boxes" in signed_in(approver).get("/tickets/filtered/?reason=spam").text

    release_filtered_mail(filtered_mail_id=FilteredMail.objects.get().pk, by=approver)
    shop.work()

    assert ticket.status == "with_staff"
    assert [message.text for message in ticket.row.unanswered()] == ["We sell boxes in bulk."]
    assert not FilteredMail.objects.exists()


def test_filtered_mail_is_deleted_after_30_days(shop):
    filter_auto_reply()
    counts = []
    for days in (29, 2):
        shop.time_passes(days=days)
        delete_expired_mail()
        counts.append(FilteredMail.objects.count())

    assert counts == [1, 0]


def test_a_bounced_copy_does_not_fail_the_reply(shop, claude, smtp):
    ticket = shop.customer().writes(Cc="books@firm.example")
    statuses = []
    for address in ("books@firm.example", ticket.buyer.address):
        report = QMAIL_REPORT.format(address=address, mail_id=smtp.mails[0]["Message-ID"])
        accept_mail(mail("mailer-daemon@mx.example", report), verified=False)
        statuses.append(ticket.status)

    assert statuses == ["resolved", "with_staff"]
