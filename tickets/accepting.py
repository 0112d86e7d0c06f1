"""Puts a customer's message on a ticket, whichever way it came. Call these in a transaction."""

from dataclasses import dataclass

from core.compiled import compiled
from core.db import lock_name
from core.text import storable
from tickets.courtesies import is_courtesy_reply
from tickets.files import File, attach
from tickets.models import Message, Original, Ticket
from tickets.services.transitions import (
    WAITING_STATUSES,
    escalate_ticket,
    open_new_ticket,
    register_courtesy_message,
    register_customer_message,
    register_participant_message,
)


@dataclass(frozen=True)
class Incoming:
    text: str
    address: str
    verified: bool
    quoted_text: str = ""
    digest: str = ""
    mail_id: str = ""
    # A `Message.ReplyBlockReason`, or empty.
    reply_block_reason: str = ""
    is_from_participant: bool = False
    files: tuple[File, ...] = ()
    raw: bytes = b""
    # Why it needs a person, if it does.
    problem: str | None = None


_with_digest = compiled(lambda digest: Message.objects.filter(digest=digest).values_list("pk"))


def is_repeat(digest: str) -> bool:
    lock_name(f"message {digest}")
    return bool(_with_digest(digest))


def receive(ticket: Ticket, incoming: Incoming) -> Message:
    """The ticket is either not yet saved, or locked."""
    if ticket.pk is None:
        ticket.subject = storable(ticket.subject)
        open_new_ticket(ticket)
        revision = ticket.revision
    elif ticket.status in WAITING_STATUSES and _is_courtesy(ticket, incoming):
        revision = register_courtesy_message(ticket)
    elif incoming.is_from_participant:
        revision = register_participant_message(ticket)
    else:
        revision = register_customer_message(ticket)
    message = ticket.messages.create(
        direction=Message.Direction.IN,
        customer_id=ticket.sender_customer_id,
        revision=revision,
        text=storable(incoming.text),
        quoted_text=storable(incoming.quoted_text),
        address=incoming.address,
        verified=incoming.verified,
        reply_block_reason=incoming.reply_block_reason,
        is_from_participant=incoming.is_from_participant,
        mail_id=incoming.mail_id,
        digest=incoming.digest,
    )
    store_files_and_original(message, incoming.files, incoming.raw)
    if incoming.problem:
        escalate_ticket(ticket, f"This message needs a person: {incoming.problem}.")
    return message


def _is_courtesy(ticket: Ticket, incoming: Incoming) -> bool:
    """Whether the message has no content, and the caller left the ticket's identity unchanged."""
    if incoming.files or incoming.problem:
        return False
    stored = Ticket.objects.filter(pk=ticket.pk, customer=ticket.customer_id)
    return (
        is_courtesy_reply(ticket, incoming.text, incoming.quoted_text)
        and stored.filter(contact=ticket.contact).exists()
    )


def store_files_and_original(message: Message, files: tuple[File, ...], raw: bytes) -> None:
    attach(message, files)
    if raw:
        Original.objects.create(message=message, raw=raw)
