"""Mailboxes, on real IMAP and SMTP servers and through a mail service's webhook."""

import base64
import imaplib
import json
from urllib.parse import parse_qs, urlsplit

import pytest
from django.db import connection
from django.test import Client

from tests.support.imap import ADDRESS, PASSWORD, Imap, TokenServer
from tests.support.loopback import Loopback
from tests.support.shop import Conversation, mail, until
from tests.support.smtp import Smtp
from tickets.mail.imap import poll_all
from tickets.models import Mailbox, Message, Ticket

PASSES = "mx.shop.example; dmarc=pass header.from=buyer.example"


def genuine(buyer, text="I was charged twice.", **headers):
    return mail(buyer.address, text, Authentication_Results=PASSES, **headers)


@pytest.fixture
def servers(shop):
    with (
        TokenServer() as oauth,
        Imap(oauth.tokens) as imap,
        Smtp(password=PASSWORD, tokens=oauth.tokens) as smtp,
    ):
        imap.smtp, imap.oauth = smtp, oauth
        imap.form = {
            "name": "Support",
            "address": ADDRESS,
            "provider": "imap",
            "imap_url": imap.url,
            "smtp_url": smtp.url,
            "server_id": "mx.shop.example",
        }
        yield imap


def check_mail(shop):
    poll_all()
    shop.work()


def test_a_new_mailbox_starts_from_now_in_shadow_and_leaves_the_server_alone(
    shop, claude, servers, approver
):
    buyer = shop.charged_twice("40.00")
    servers.delivers(genuine(buyer, "An old matter"), seconds_ago=60)
    Mailbox.objects.create(**servers.form, password=PASSWORD)
    servers.delivers(genuine(buyer))

    check_mail(shop)
    check_mail(shop)
    shop.time_passes(days=1)

    ticket = Conversation(buyer, Ticket.objects.get().pk)
    assert (ticket.status, servers.smtp.mails, shop.refunded) == ("waiting_approval", [], [])
    assert ticket.proposal.verdict.rule == "Support is in shadow mode."
    assert servers.unseen() == 2
    ticket.approved_by(approver)
    assert [sent["From"] for sent in servers.smtp.mails] == [ADDRESS]


def test_mail_that_cannot_be_read_is_kept_and_blocks_nothing(shop, claude, servers):
    buyer = shop.customer()
    Mailbox.objects.create(**servers.form, password=PASSWORD, shadow=False)
    servers.delivers(genuine(buyer, files={str(number): b"x" for number in range(201)}))
    servers.delivers(b"From: \xff\xfe\r\n\r\n\x01\x02\r\n")
    servers.delivers(genuine(buyer, "Hello"))

    check_mail(shop)

    assert list(Ticket.objects.order_by("pk").values_list("status", "contact")) == [
        ("with_staff", buyer.address),
        ("with_staff", ""),
        ("resolved", buyer.address),
    ]


@pytest.fixture
def refused_uids(shop, servers, monkeypatch):
    """Deliver two mails, and answer NO to a FETCH of the first until the list is cleared."""
    uids = []

    def uid(client, *words, real=imaplib.IMAP4.uid):
        if "PEEK" in words[-1] and not Ticket.objects.exists() and not uids:
            uids.append(words[1])
        return ("NO", [b"[UNAVAILABLE]"]) if words[1] in uids else real(client, *words)

    monkeypatch.setattr(imaplib.IMAP4, "uid", uid)
    Mailbox.objects.create(**servers.form, password=PASSWORD, shadow=False)
    for text in ("First", "Second"):
        servers.delivers(genuine(shop.customer(), text))
    return uids


def test_a_mail_that_the_server_will_not_give_blocks_nothing(shop, claude, refused_uids):
    check_mail(shop)
    assert Ticket.objects.get().status == "resolved"

    for _ in range(10):
        shop.time_passes(minutes=7)

    assert [one.status for one in Ticket.objects.order_by("pk")] == ["resolved", "with_staff"]


def test_a_temporarily_refused_mail_is_fetched_again(shop, claude, refused_uids):
    check_mail(shop)
    shop.time_passes(minutes=6)
    refused_uids.clear()
    shop.time_passes(minutes=6)

    inbound_messages = Message.objects.filter(direction="in").order_by("pk")
    assert [message.text for message in inbound_messages] == ["Second", "First"]
    assert [ticket.status for ticket in Ticket.objects.all()] == ["resolved", "resolved"]


def test_the_reply_to_an_old_mail_moved_into_the_inbox_waits_for_approval(shop, claude, servers):
    Mailbox.objects.create(**servers.form, password=PASSWORD, shadow=False)
    check_mail(shop)
    servers.delivers(genuine(shop.customer(), "Hello"), seconds_ago=400 * 86_400)

    check_mail(shop)

    assert (Ticket.objects.get().status, servers.smtp.mails) == ("waiting_approval", [])


def test_a_renumbered_mailbox_doubles_nothing(shop, claude, servers):
    Mailbox.objects.create(**servers.form, password=PASSWORD)
    servers.delivers(genuine(shop.customer()))
    check_mail(shop)
    Mailbox.objects.update(uid_validity=1, last_uid=9999)
    servers.delivers(genuine(shop.customer()))

    check_mail(shop)

    assert Message.objects.filter(direction="in").count() == 2


def test_oauth_signs_in_renews_itself_and_alerts_once_when_its_grant_ends(
    shop, claude, servers, smtp, lead, staff, signed_in
):
    staff("oncall", "On call")
    browser = signed_in(lead)
    oauth = {
        "oauth_client_id": "client",
        "oauth_client_secret": "client-secret",
        "oauth_authorize_url": f"{servers.oauth.url}/authorize",
        "oauth_token_url": f"{servers.oauth.url}/token",
    }
    browser.post("/admin/tickets/mailbox/add/", servers.form | oauth | {"active": "on"})
    pk = Mailbox.objects.get().pk
    consent = browser.get(f"/admin/tickets/mailbox/{pk}/connect/").url
    (state,) = parse_qs(urlsplit(consent).query)["state"]
    page = browser.get(
        "/admin/tickets/mailbox/connected/", {"state": state, "code": "the-code"}, follow=True
    )
    assert "is connected" in page.text
    assert "client-secret" not in page.text

    for _ in range(2):
        servers.delivers(genuine(shop.customer()))
        check_mail(shop)
        shop.time_passes(hours=2)
    assert len(servers.smtp.mails) == 2

    servers.oauth.grant = "revoked"
    check_mail(shop)
    check_mail(shop)
    (alert,) = smtp.mails
    assert "oncall@shop.example" in alert.recipients
    assert "expired" in alert.get_content()


def test_a_password_is_encrypted_and_never_follows_a_change_of_server(
    shop, servers, lead, signed_in
):
    pk = Mailbox.objects.create(**servers.form, password=PASSWORD).pk

    page = signed_in(lead).post(
        f"/admin/tickets/mailbox/{pk}/change/", servers.form | {"imap_url": "imap://127.0.0.1:9"}
    )

    assert "Enter it again" in page.text
    with connection.cursor() as cursor:
        cursor.execute("SELECT password FROM tickets_mailbox")
        assert PASSWORD not in cursor.fetchone()[0] + page.text


class Postmark(Loopback):
    def __init__(self):
        self.sent = []

    def handle(self, method, path, headers, body):
        assert headers["X-Postmark-Server-Token"] == "token"
        self.sent.append(sent := json.loads(body))
        return {"ErrorCode": 0, "Message": "OK", "MessageID": "1", "To": sent["To"]}


def test_anymail_takes_mail_only_with_its_secret_and_sends_the_reply(shop, claude, settings):
    buyer = shop.charged_twice("40.00")
    box = {"address": ADDRESS, "provider": "webhook", "server_id": "mx.shop.example"}
    pk = Mailbox.objects.create(**box, shadow=False).pk
    event = {"RawEmail": genuine(buyer, Message_ID="<q@buyer.example>").decode()}

    def post(secret):
        basic = {"Authorization": f"Basic {base64.b64encode(secret.encode()).decode()}"}
        path = f"/webhooks/mail/{pk}/postmark/"
        return Client().post(path, event, "application/json", headers=basic).status_code

    assert post("a:b") == 404
    with Postmark() as service:
        settings.ANYMAIL = {
            "WEBHOOK_SECRET": "a:b",
            "POSTMARK_SERVER_TOKEN": "token",
            "POSTMARK_API_URL": service.url,
        }
        settings.MAILERS = {"default": {"BACKEND": "anymail.backends.postmark.EmailBackend"}}
        assert [post("a:wrong"), Ticket.objects.count()] == [401, 0]
        assert [post("a:b"), post("a:b")] == [200, 200]
        shop.work()

    (sent,) = service.sent
    assert {"Name": "In-Reply-To", "Value": "<q@buyer.example>"} in sent["Headers"]
    assert len(shop.refunded) == 1


def test_mail_comes_back_as_a_threaded_reply_with_no_command_between(installation, claude):
    price = "7,61.20,USD"
    (installation.folder / "customers.csv").write_text("id,email,name\n7,pat@buyer.example,Pat\n")
    (installation.folder / "payments.csv").write_text(
        "id,customer_id,amount,currency,captured_at,description,processor\n"
        f"a,{price},2026-12-01 09:00:00,Plan,sandbox\nb,{price},2026-12-01 09:00:30,Plan,sandbox\n"
    )
    installation.uses(claude=claude)
    installation.environment["INTERLOCK_POLL_SECONDS"] = "1"
    with Imap() as imap, Smtp(password=PASSWORD) as smtp:
        installation.serve("up")
        installation.run("import_ledger", ".")
        fields = {"address": ADDRESS, "password": PASSWORD, "shadow": False, "provider": "imap"}
        fields |= {"imap_url": imap.url, "smtp_url": smtp.url, "server_id": "mx.shop.example"}
        installation.run("shell", "-c", f"Mailbox.objects.create(**{fields})")

        headers = {"Message_ID": "<q@buyer.example>", "Authentication_Results": PASSES}
        imap.delivers(mail("pat@buyer.example", "You billed me two times", **headers))
        (sent,) = until(lambda: smtp.mails)

    assert (sent["In-Reply-To"], sent.recipients) == ("<q@buyer.example>", ["pat@buyer.example"])
    assert "$61.20" in sent.get_content()
    assert sent.get_content().strip().endswith('To reach a person, reply "person".')
