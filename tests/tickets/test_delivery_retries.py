"""Replies, notices and webhooks during an outage, and after a permanent error."""

import json
from datetime import timedelta

import pytest
from django.core.mail import EmailMessage
from django.core.management import call_command
from django.db import transaction

from core.jobs import DeliveryRejectedError
from core.mail import send_with_default_mailer
from core.models import Alert, Job, Notice
from core.notices import notify
from core.outages import discard_expired_jobs, update_delivery_alerts
from desk.alerts import check_alerts
from tests.support.loopback import Answer, Loopback
from tickets.linking import link_sender
from tickets.models import Event, Integration, Message
from tickets.replying import send_reply
from tickets.services.redelivery import get_retryable_messages
from tickets.services.transitions import lock_ticket

OUTAGE = "451 4.3.0 Temporary system problem"
UNKNOWN_USER = "550 5.1.1 User unknown"


class WebhookReceiver(Loopback):
    def __init__(self):
        self.status, self.payloads, self.request_count = 200, [], 0

    def handle(self, method, path, headers, body):
        self.request_count += 1
        if self.status != 200:
            raise Answer(self.status, f"Cannot POST {path}".encode())
        self.payloads.append(json.loads(body))


@pytest.fixture
def receiver():
    with WebhookReceiver() as server:
        yield server


def advance_time(shop, **duration):
    shop.time_passes(**duration)
    update_delivery_alerts()
    check_alerts()
    shop.work()


def get_alert_names():
    return list(Alert.objects.values_list("name", flat=True))


def get_deliveries():
    return list(Message.objects.filter(direction="out").values_list("delivery", flat=True))


def send_notice():
    notify(permission="core.change_levers", subject="Reminder", text="Overdue")


@pytest.mark.parametrize(
    "response", [OUTAGE, "530 5.7.0 Authentication required", "550 5.4.5 Daily limit exceeded"]
)
def test_receipt_is_sent_after_an_outage_of_almost_three_days(shop, claude, smtp, response):
    smtp.next_answers = [response] * 1000
    ticket = shop.charged_twice("40.00").writes()
    for _ in range(70):
        shop.clock.shift(timedelta(hours=1))
        shop.work()
    smtp.next_answers = []

    shop.time_passes(minutes=30)

    (receipt,) = smtp.mails
    assert "$40.00" in receipt.get_content()
    assert ticket.status == "resolved"


def test_each_episode_alerts_once_and_clears(shop, claude, smtp, receiver, settings, lead):
    settings.NOTIFY_WEBHOOK = receiver.url
    for episode_count in (1, 2):
        smtp.outage_response = OUTAGE
        for _ in range(3):
            shop.customer().writes()
            advance_time(shop, minutes=5)
        assert get_alert_names() == ["deliveries are delayed"]
        assert len(receiver.payloads) == episode_count
        assert OUTAGE in receiver.payloads[-1]["text"]

        smtp.outage_response = None
        advance_time(shop, minutes=30)
        assert get_alert_names() == []
    assert get_deliveries() == ["sent"] * 6


def test_attempts_back_off_and_the_button_retries_at_once(shop, claude, smtp, approver, signed_in):
    smtp.outage_response = OUTAGE
    shop.customer().writes()
    for _ in range(120):
        shop.clock.shift(timedelta(seconds=30))
        shop.work()
    assert 5 <= smtp.attempt_count <= 15
    client = signed_in(approver)
    assert OUTAGE in client.get("/outbox/").text
    smtp.outage_response = None

    client.post("/outbox/", {"step": "retry_now", "destination": "The mail server"})
    shop.work()

    assert get_deliveries() == ["sent"]
    assert "Nothing to retry" in client.get("/outbox/").text


def test_reply_fails_after_three_days_and_can_be_sent_again(
    shop, claude, smtp, approver, staff, signed_in
):
    smtp.outage_response = OUTAGE
    ticket = shop.customer().writes()
    shop.time_passes(days=3, minutes=30)
    assert (ticket.status, get_deliveries()[0]) == ("with_staff", "failed")
    assert OUTAGE in ticket.notes
    smtp.outage_response = None
    reply = Message.objects.get(kind="reply")
    form = {"step": "retry_replies", "message": reply.pk}
    assert signed_in(staff("engineer", "Engineer")).post("/outbox/", form).status_code == 403

    for expected_count in (1, 0):
        page = signed_in(approver).post("/outbox/", form, follow=True)
        shop.work()
        assert f"Replies queued again: {expected_count}." in page.text

    assert [sent["Message-ID"] for sent in smtp.mails].count(reply.mail_id) == 1


@pytest.mark.parametrize("has_failed", [False, True])
def test_reply_is_never_retried_after_a_change_of_customer(
    shop, claude, smtp, lead, signed_in, has_failed
):
    smtp.next_answers = [UNKNOWN_USER if has_failed else OUTAGE]
    ticket = shop.charged_twice("40.00").writes()
    receipt = Message.objects.get(kind="reply")
    link_sender(ticket_id=ticket.id, customer_id=shop.customer().id, by=lead)
    client = signed_in(lead)

    assert "$40.00" not in client.get("/outbox/").text
    client.post("/outbox/", {"step": "retry_replies", "message": receipt.pk})
    shop.time_passes(hours=1)

    assert receipt.mail_id not in [sent["Message-ID"] for sent in smtp.mails]


def test_failed_reply_of_an_erased_customer_is_not_retryable(shop, claude, smtp):
    smtp.next_answers = [UNKNOWN_USER]
    buyer = shop.customer()
    buyer.writes()
    assert get_retryable_messages().count() == 1

    call_command("personal_data", "erase", buyer.id, "--yes")

    assert not get_retryable_messages().exists()


def test_deferred_recipient_has_its_own_episode_without_the_address(shop, claude, smtp):
    buyer = shop.customer()
    smtp.recipient_responses[buyer.address] = f"452 4.2.2 <{buyer.address}> Mailbox full"
    buyer.writes()
    advance_time(shop, minutes=5)
    assert "452 4.2.2 (address) Mailbox full" in Alert.objects.get().text

    smtp.outage_response = OUTAGE
    shop.customer().writes()
    advance_time(shop, minutes=5)

    assert OUTAGE in Alert.objects.get(key="The mail server").text


def test_unknown_recipient_is_not_retried_and_staff_get_the_response(shop, claude, smtp):
    buyer = shop.customer()
    smtp.recipient_responses[buyer.address] = UNKNOWN_USER

    ticket = buyer.writes()
    shop.time_passes(minutes=5)

    assert (ticket.status, smtp.attempt_count) == ("with_staff", 1)
    assert UNKNOWN_USER in ticket.notes


def test_rejected_message_does_not_fail_those_behind_it(shop, claude, smtp, lead):
    ticket = shop.customer().writes()
    smtp.next_answers = ["552 5.3.4 Message too big"]
    with transaction.atomic():
        for text in ("First", "Second", "Third"):
            send_reply(lock_ticket(ticket.id), text, by=lead)

    shop.work()

    assert get_deliveries() == ["sent", "failed", "sent", "sent"]
    assert [sent.get_content().strip() for sent in smtp.mails[1:]] == ["Second", "Third"]


def test_mail_accepted_only_for_cc_counts_as_rejected(shop, smtp):
    smtp.recipient_responses["pat@buyer.example"] = UNKNOWN_USER
    mail = EmailMessage("Help", "Hello", to=["pat@buyer.example"], cc=["sam@buyer.example"])

    with pytest.raises(DeliveryRejectedError, match=UNKNOWN_USER):
        send_with_default_mailer(mail)


def test_notices_outlast_an_outage(shop, smtp, receiver, settings, lead):
    settings.NOTIFY_WEBHOOK = receiver.url
    smtp.outage_response, receiver.status = OUTAGE, 503
    send_notice()
    shop.time_passes(days=2)
    smtp.outage_response, receiver.status = None, 200

    shop.time_passes(minutes=30)

    assert [sent["Subject"] for sent in smtp.mails] == ["Reminder"]
    assert receiver.payloads == [{"text": "Reminder\nOverdue"}]


@pytest.mark.parametrize(("step", "payload_count"), [("retry_failed", 2), ("discard", 0)])
def test_rejected_notice_waits_for_a_person(
    shop, receiver, settings, lead, signed_in, step, payload_count
):
    settings.NOTIFY_WEBHOOK, receiver.status = f"{receiver.url}/hooks/secret-token", 410
    send_notice()
    for _ in range(2):
        advance_time(shop, hours=1)
    # One request for the notice, and one for the alert about it.
    assert (receiver.request_count, get_alert_names()) == (2, ["deliveries have failed"])
    client = signed_in(lead)
    page = client.get("/outbox/").text
    assert "HTTP 410 Cannot POST" in page
    assert "secret-token" not in page
    receiver.status = 200

    client.post("/outbox/", {"step": step, "destination": "The notification webhook"})
    advance_time(shop, seconds=1)

    assert (len(receiver.payloads), get_alert_names()) == (payload_count, [])
    assert not Notice.objects.exists()


def test_status_events_arrive_in_order_after_an_outage(shop, claude, receiver):
    Integration.objects.create(name="CRM", url=receiver.url, follows_all=True)
    receiver.status = 503
    shop.charged_twice("40.00").writes()
    shop.time_passes(days=2)
    receiver.status = 200
    for job in Job.objects.filter(kind="event").order_by("-pk"):
        Job.objects.filter(pk=job.pk).update(due_at=job.failing_since)
        shop.work()

    statuses = [payload["status"] for payload in receiver.payloads]
    assert statuses == ["open", "waiting_refund", "resolved"]


def test_failed_events_are_kept_for_thirty_days(shop, claude, receiver):
    Integration.objects.create(name="CRM", url=receiver.url, follows_all=True)
    receiver.status = 503
    shop.customer().writes()
    for day_count, is_kept in ((29, True), (2, False)):
        shop.time_passes(days=day_count)
        discard_expired_jobs()
        assert Event.objects.exists() == Job.objects.filter(kind="event").exists() == is_kept
