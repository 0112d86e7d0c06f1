"""Stores what goes out. A reply is sent later, from the outbox."""

from datetime import datetime, timedelta
from email.utils import make_msgid, parseaddr

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from core.compiled import compiled
from core.errors import Refused
from core.models import User
from core.presence import present_at
from core.text import storable
from tickets.files import File, attach
from tickets.jobs import DELIVER
from tickets.mail.presets import server_settings
from tickets.models import Message, Ticket
from tickets.services.participants import get_copy_recipients
from tickets.services.transitions import mark_replied

Delivery, Medium = Message.Delivery, Ticket.Medium

# Ends a loop with a robot that `is_suspected_loop` does not recognise.
MOST_UNATTENDED_MAILS_A_DAY = 30

# What an anonymous visitor reads in place of a reply that holds account data.
MAILED_NOTICE = "Our answer concerns an account, so we are sending it to that account's address."
WITHHELD_NOTICE = "Our answer concerns an account, so we cannot show it to a guest."


def send_reply(
    ticket: Ticket,
    text: str,
    *,
    by: User | None = None,
    kind: str = Message.Kind.REPLY,
    files: tuple[File, ...] = (),
    has_account_data: bool = False,
    is_approved: bool = False,
) -> Message:
    """Queue a message to the ticket's contact. A reply by mail is copied to participants.

    `has_account_data` keeps `text` from an anonymous visitor. `is_approved` means that staff have
    approved a text that they did not write.
    """
    require_recipient(ticket)
    if files and ticket.medium != Medium.MAIL:
        raise Refused("Attachments can be sent only by mail.")
    is_private = has_account_data and ticket.is_anonymous_chat
    is_mail_reply = kind == Message.Kind.REPLY and ticket.medium == Medium.MAIL
    message = ticket.messages.create(
        direction=Message.Direction.OUT,
        customer_id=ticket.customer_id if has_account_data else ticket.sender_customer_id,
        kind=kind,
        revision=ticket.revision,
        text=storable(text),
        address=ticket.contact,
        cc=get_copy_recipients(ticket, account_id=ticket.customer_id) if is_mail_reply else [],
        author=by,
        # SMTP has no idempotency key. A fixed id lets mail programs drop a second copy.
        mail_id=make_msgid(domain=parseaddr(from_address(ticket))[1].rpartition("@")[2]),
        delivery=_get_delivery(
            ticket, kind, is_private=is_private, is_reviewed=is_approved or by is not None
        ),
    )
    attach(message, files)
    if kind == Message.Kind.REPLY:
        mark_replied(ticket, message.created_at)
    if message.delivery == Delivery.QUEUED:
        DELIVER.enqueue(ticket.pk)
    if is_private:
        notice = MAILED_NOTICE if message.delivery == Delivery.QUEUED else WITHHELD_NOTICE
        send_reply(ticket, notice, kind=Message.Kind.HOLDING)
    return message


def can_mail(ticket: Ticket) -> bool:
    return bool(settings.MAILERS or (ticket.mailbox and server_settings(ticket.mailbox).smtp_url))


def from_address(ticket: Ticket) -> str:
    return ticket.mailbox.address if ticket.mailbox else str(settings.DEFAULT_FROM_EMAIL)


def has_recipient(ticket: Ticket) -> bool:
    return ticket.medium != Medium.MAIL or bool(ticket.contact)


def require_recipient(ticket: Ticket) -> None:
    if not has_recipient(ticket):
        raise Refused("This ticket has no address to reply to.")


def get_auto_reply_block_reason(ticket: Ticket) -> str | None:
    """Return why a reply on `ticket` needs a person's approval, or None if it needs none."""
    if ticket.channel and ticket.channel.shadow:
        return f"{ticket.channel} is in shadow mode."
    if ticket.medium != Medium.MAIL:
        return None
    if blocked := _select_reply_blocks(ticket.pk, ticket.answered_revision):
        return str(Message.ReplyBlockReason(blocked[-1][0]).label)
    if sent_today(ticket.contact, kinds=Message.Kind.values) >= MOST_UNATTENDED_MAILS_A_DAY:
        return "This address has had so many replies today that it may be a robot."
    return None


def sent_today(address: str, *, kinds: list[str]) -> int:
    return sum(kind in kinds for kind, _ in get_unattended_mails(address))


def get_unattended_mails(address: str) -> list[tuple[str, datetime]]:
    """Return the kind and time of each message that no person wrote to `address` in 24 hours."""
    return _sent_unattended(address, timezone.now() - timedelta(days=1))


@compiled
def _sent_unattended(address: str, since: datetime) -> QuerySet[Message, tuple[str, datetime]]:
    ours = Message.objects.filter(direction=Message.Direction.OUT, author=None).order_by()
    return ours.filter(address=address, created_at__gt=since).values_list("kind", "created_at")


@compiled
def _select_reply_blocks(ticket_id: int, revision: int) -> QuerySet[Message, tuple[str]]:
    unanswered = Message.objects.filter(ticket=ticket_id, revision__gt=revision)
    return unanswered.exclude(reply_block_reason="").values_list("reply_block_reason")


def _get_delivery(ticket: Ticket, kind: str, *, is_private: bool, is_reviewed: bool) -> str:
    if ticket.medium == Medium.HELPDESK:
        return Delivery.QUEUED
    if ticket.medium == Medium.MAIL or kind == Message.Kind.CONFIRMATION or is_private:
        return Delivery.QUEUED if can_mail(ticket) else Delivery.KEPT
    # A visitor who has closed the chat gets the answer by mail as well. Anyone can type any address
    # there, so only what staff have read is mailed to an unconfirmed one.
    may_mail = kind == Message.Kind.REPLY and (is_reviewed or not ticket.is_anonymous_chat)
    if may_mail and ticket.contact and can_mail(ticket) and not present_at(ticket.visitor):
        return Delivery.QUEUED
    return Delivery.IN_CHAT
