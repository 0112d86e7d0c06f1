"""What particular mail providers require."""

import base64
import hmac
import json
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from core.outages import update_delivery_alerts
from tests.support.imap import ADDRESS, PASSWORD, Imap
from tests.support.loopback import Answer, Loopback
from tests.support.shop import mail
from tests.support.smtp import AUTHENTICATION_FAILURE, Smtp
from tickets.mail.accepting import accept_from
from tickets.mail.imap import poll_all
from tickets.mail.oauth import consent_url
from tickets.models import Mailbox, Message, Ticket

DELEGATE = "delegate@shop.example"
SERVER_ID = "mx.shop.example"


def build_verified_mail(buyer):
    results = f"{SERVER_ID}; dmarc=pass header.from=buyer.example"
    return mail(buyer.address, "Hello", Authentication_Results=results, To=ADDRESS)


def create_mailbox(imap, smtp, **fields):
    servers = {"imap_url": imap.url, "smtp_url": smtp.url, "server_id": SERVER_ID}
    return Mailbox.objects.create(address=ADDRESS, shadow=False, **servers, **fields)


@pytest.mark.parametrize(("smtp_username", "mail_count"), [(DELEGATE, 1), ("", 0)])
def test_shared_mailbox_sends_as_its_delegate(shop, claude, smtp_username, mail_count):
    tokens = ["access-token"]
    with Imap(tokens) as imap, Smtp(password="unused", tokens=tokens, username=DELEGATE) as smtp:
        mailbox = create_mailbox(
            imap,
            smtp,
            provider="imap",
            smtp_username=smtp_username,
            oauth_client_id="client",
            access_token=tokens[0],
            access_expires_at=timezone.now() + timedelta(hours=1),
        )
        imap.delivers(build_verified_mail(shop.customer()))
        poll_all()
        shop.work()

    assert Ticket.objects.count() == 1
    assert [sent["From"] for sent in smtp.mails] == [ADDRESS] * mail_count
    assert ("login_hint=delegate" in consent_url(mailbox, redirect_uri="", state="")) == bool(
        smtp_username
    )


def test_polls_do_not_clear_a_sending_error(shop, claude, smtp, lead, signed_in):
    with Imap() as imap, Smtp(password="another password") as mailbox_smtp:
        mailbox = create_mailbox(imap, mailbox_smtp, provider="imap", password=PASSWORD)
        imap.delivers(build_verified_mail(shop.customer()))
        for _ in range(7):
            poll_all()
            shop.time_passes(minutes=1)
            update_delivery_alerts()
        page = signed_in(lead).get(f"/admin/tickets/mailbox/{mailbox.pk}/change/").text

    (alert,) = smtp.mails
    assert AUTHENTICATION_FAILURE in alert.get_content()
    assert f"Not sending: {AUTHENTICATION_FAILURE}" in page
    assert "Not receiving" not in page


def test_replies_and_bounces_match_when_the_relay_replaces_the_message_id(shop, claude, smtp):
    smtp.replaces_message_id = True
    buyer = shop.customer()
    ticket = buyer.writes()
    (sent,) = smtp.mails
    reply = Message.objects.get(direction="out")
    assert sent["Message-ID"] != reply.mail_id

    headers = "".join(f"{name}: {value}\n" for name, value in sent.raw_items())
    accept_from(Mailbox(), mail("mailer-daemon@mx.example", "Action: failed") + headers.encode())
    reply.refresh_from_db()
    assert (reply.delivery, ticket.status) == ("failed", "with_staff")

    references = f"{sent['References']} {sent['Message-ID']}"
    assert buyer.writes("Hello?", References=references, work=False).id == ticket.id


class Mailjet(Loopback):
    def __init__(self):
        self.headers = []

    def handle(self, method, path, headers, body):
        request = json.loads(body)
        mail_headers = request["Globals"]["Headers"]
        if "message-id" in map(str.lower, mail_headers):
            raise Answer(400, {"ErrorMessage": "Header cannot be customized", "StatusCode": 400})
        self.headers.append(mail_headers)
        recipients = [{"Email": request["Messages"][0]["To"][0]["Email"], "MessageID": 1}]
        return {"Messages": [{"Status": "success", "To": recipients}]}


def test_mailjet_gets_no_message_id_header(shop, claude, settings):
    with Mailjet() as service:
        keys = {"MAILJET_API_KEY": "key", "MAILJET_SECRET_KEY": "secret"}
        settings.ANYMAIL = keys | {"MAILJET_API_URL": service.url}
        settings.MAILERS = {"default": {"BACKEND": "anymail.backends.mailjet.EmailBackend"}}
        shop.customer().writes()

    reply = Message.objects.get(direction="out")
    assert reply.delivery == "sent"
    assert reply.mail_id in service.headers[0]["References"]


def test_mailgun_posts_raw_mail_to_a_url_that_ends_in_mime(shop, settings):
    settings.ANYMAIL = {"WEBHOOK_SECRET": "a:b", "MAILGUN_WEBHOOK_SIGNING_KEY": "key"}
    mailbox = Mailbox.objects.create(address=ADDRESS, provider="webhook", server_id=SERVER_ID)
    form = {
        "timestamp": "1799150400",
        "token": "token",
        "signature": hmac.new(b"key", b"1799150400token", "sha256").hexdigest(),
        "body-mime": build_verified_mail(shop.customer()).decode(),
    }
    headers = {"Authorization": f"Basic {base64.b64encode(b'a:b').decode()}"}

    response = Client().post(f"/webhooks/mail/{mailbox.pk}/mailgun/mime", form, headers=headers)

    assert (response.status_code, Message.objects.get().verified) == (200, True)
