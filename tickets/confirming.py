"""An unverified sender proves who they are by a one-time link, sent to the address on file."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from core.audit import record
from core.errors import Refused
from core.models import User
from tickets.linking import identify, own_addresses, set_customer
from tickets.models import Confirmation, Message, Ticket
from tickets.replying import can_mail, get_auto_reply_block_reason, send_reply, sent_today
from tickets.services.transitions import lock_ticket, register_sender_verification

VALID_FOR = timedelta(hours=24)
MOST_LINKS_A_DAY = 3


def unverified(ticket: Ticket) -> QuerySet[Message]:
    return ticket.messages.filter(
        direction=Message.Direction.IN, verified=False, is_from_participant=False
    )


def can_confirm(ticket: Ticket) -> bool:
    # Behind a helpdesk, its own caller says who is writing.
    on_file = bool(ticket.customer_id and ticket.contact)
    return on_file and ticket.medium != Ticket.Medium.HELPDESK and can_mail(ticket)


def offer_confirmation(ticket: Ticket) -> None:
    """Send a link for a locked ticket, if that may be done without a person's click."""
    if (
        can_confirm(ticket)
        and unverified(ticket).exists()
        and not _live().filter(ticket=ticket).exists()
        and not get_auto_reply_block_reason(ticket)
        and sent_today(ticket.contact, kinds=[Message.Kind.CONFIRMATION]) < MOST_LINKS_A_DAY
    ):
        _send_link(ticket, by=None)


@transaction.atomic
def ask_to_confirm(*, ticket_id: int, by: User) -> None:
    ticket = lock_ticket(ticket_id)
    if not can_confirm(ticket):
        raise Refused("A link needs a mail server, and a sender who is linked to a customer.")
    _send_link(ticket, by=by)


def find_confirmation(token: str) -> Confirmation:
    if found := _live().select_related("ticket").filter(digest=_digest(token)).first():
        return found
    raise Refused("This link has been used or has expired. Write to us again for a new one.")


@transaction.atomic
def confirm(*, token: str, through: int) -> None:
    """Vouch for the messages that the page showed, the last of which is `through`."""
    ticket = lock_ticket(find_confirmation(token).ticket_id)
    confirmation = find_confirmation(token)  # Again, now that nobody else can be using it.
    ticket.confirmations.all().delete()
    shown = unverified(ticket).filter(pk__lte=through, address=confirmation.address)
    if not shown.update(verified=True, revision=ticket.revision + 1):
        return
    # Whoever holds the chat may not be who opened the link, so the rest goes to the mailbox.
    ticket.medium, ticket.contact = Ticket.Medium.MAIL, confirmation.address
    if not ticket.is_identified_by_id:  # The address may have changed owner since it was claimed.
        set_customer(ticket, identify(confirmation.address, own_addresses())[0])
    register_sender_verification(ticket, resumes_agent=confirmation.wakes_agent)
    record("ticket.confirmed", ticket)


def _send_link(ticket: Ticket, *, by: User | None) -> None:
    token = secrets.token_urlsafe(24)
    ticket.confirmations.create(digest=_digest(token), address=ticket.contact, wakes_agent=not by)
    link = settings.PUBLIC_URL + reverse("confirm", args=[token])
    text = (
        "We received a message in your name, but could not verify that it came from you. Before "
        f"we look at your account, please read it and confirm that it is yours:\n\n{link}\n\n"
        "The link works once, for 24 hours. If you did not write to us, ignore this mail."
    )
    send_reply(ticket, text, by=by, kind=Message.Kind.CONFIRMATION)


def _live() -> QuerySet[Confirmation]:
    return Confirmation.objects.filter(created_at__gt=timezone.now() - VALID_FOR)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
