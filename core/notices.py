"""Telling staff, by mail and by a Slack-style webhook."""

import json
from html import escape

from django.conf import settings
from django.core.mail import EmailMessage

from core.jobs import Kind, Queue
from core.leases import Lease
from core.models import Notice, User
from core.webhooks import post_webhook

SEND = Kind("notice", Queue.LIVE, "core.notices.send_notice", payload_model=Notice)


def notify(*, permission: str, subject: str, text: str) -> None:
    """Tell those on duty who hold the permission or, if none is, all who hold it."""
    able = list(User.objects.with_perm(permission).exclude(email=""))
    addresses = [user.email for user in [user for user in able if user.on_duty] or able]
    mail_staff(addresses, subject=subject, text=text)
    if settings.NOTIFY_WEBHOOK:
        SEND.enqueue(Notice.objects.create(subject=subject, text=text).pk)


def mail_staff(addresses: list[str], *, subject: str, text: str) -> None:
    if addresses and settings.MAILERS:
        SEND.enqueue(Notice.objects.create(subject=subject, text=text, to=addresses).pk)


def send_notice(lease: Lease) -> None:
    from core.mail import send_with_default_mailer  # Importing Anymail is slow.

    for notice in Notice.objects.filter(pk=lease.subject):
        if notice.to:
            send_with_default_mailer(EmailMessage(notice.subject, notice.text, to=notice.to))
        elif settings.NOTIFY_WEBHOOK:
            text = escape(f"{notice.subject}\n{notice.text}", quote=False)
            post_webhook(
                settings.NOTIFY_WEBHOOK,
                body=json.dumps({"text": text}),
                headers={"Content-Type": "application/json"},
                destination="The notification webhook",
            )
        notice.delete()
