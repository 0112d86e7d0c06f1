"""Keeps bounces, auto-replies and spam where staff can see them, for a limited time."""

import re
from datetime import timedelta

from django.utils import timezone

from tickets.mail.reading import Mail
from tickets.models import FilteredMail, Mailbox, Message, Ticket

RETENTION = timedelta(days=30)
MAX_PREVIEW_LENGTH = 20_000
# A bounce or an auto-reply may quote our one-time link, which only its recipient may follow.
_CONFIRMATION_LINK = re.compile(r"/confirm/\S+")


def store_filtered_mail(
    mail: Mail, *, reason: str, contact: str, mailbox: Mailbox | None, is_vouched: bool
) -> None:
    """The caller holds the lock on `mail.digest`. A repeated delivery is stored once."""
    FilteredMail.objects.get_or_create(
        digest=mail.digest,
        defaults={
            "reason": reason,
            "sender": mail.sender,
            "contact": contact,
            "subject": mail.subject,
            "text": _CONFIRMATION_LINK.sub("/confirm/…", mail.whole_text[:MAX_PREVIEW_LENGTH]),
            "raw": mail.raw,
            "problem": mail.problem or "",
            "mailbox_id": mailbox.pk if mailbox else None,
            "is_vouched": is_vouched,
        },
    )


def store_spam(ticket: Ticket) -> None:
    """List the unanswered messages of the locked `ticket`, which triage is about to close."""
    messages = ticket.unanswered().filter(direction=Message.Direction.IN)
    FilteredMail.objects.bulk_create(
        [FilteredMail(reason=FilteredMail.Reason.SPAM, message=message) for message in messages],
        ignore_conflicts=True,
    )


def delete_expired_mail() -> None:
    FilteredMail.objects.filter(created_at__lt=timezone.now() - RETENTION).delete()
