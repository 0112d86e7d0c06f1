"""Turns a mail into a message on a ticket. It is stored before anything is acknowledged."""

import re
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from core.text import storable
from tickets.accepting import Incoming, is_repeat, receive
from tickets.linking import identify, own_addresses, set_customer
from tickets.mail.bounces import handle_bounce
from tickets.mail.loops import is_suspected_loop
from tickets.mail.presets import server_settings
from tickets.mail.reading import Mail, TooLarge, read_headers_only, read_mail
from tickets.mail.reply_blocks import find_reply_block_reason
from tickets.mail.robots import Robot
from tickets.mail.routing import Route, route_mail
from tickets.mail.senders import Sender, get_copied_addresses, get_relayed_sender, is_authenticated
from tickets.mail.staff_replies import find_staff_thread, store_staff_mail
from tickets.models import Mailbox, Message, Relay, Ticket
from tickets.services.filtered_mail import store_filtered_mail
from tickets.services.participants import update_participants

# Reply prefixes in any language, and the tags that gateways and helpdesks add.
SUBJECT_DECORATION = re.compile(r"\b\w{1,4}(\[\d+\])? ?[:\uff1a]|\[[^\[\]]{1,40}\]")


@dataclass(frozen=True)
class Ignored:
    reason: str


@dataclass(frozen=True)
class Delivery:
    """How a mail reached us."""

    mailbox: Mailbox | None
    # The caller states that the From address is genuine.
    is_vouched: bool = False
    # When the mailbox's server received it, if that is known.
    received_at: datetime | None = None
    # Staff took it off the list of filtered mail.
    is_released: bool = False


def accept_mail(raw: bytes, *, verified: bool) -> Ticket | Ignored:
    """For a caller who says whether the sender is genuine, and can be told of a refusal."""
    return _accept(read_mail(raw), Delivery(None, is_vouched=verified))


def accept_from(
    mailbox: Mailbox, raw: bytes, *, received_at: datetime | None = None
) -> Ticket | Ignored:
    """Never refuses, so that no mail holds up those behind it."""
    try:
        mail = read_mail(raw)
    except TooLarge as error:
        mail = read_headers_only(raw, problem=f"{error} Read it in the mailbox itself")
    return _accept(mail, Delivery(mailbox, received_at=received_at))


def accept_unfetched(mailbox: Mailbox, uid: str) -> None:
    """The server lists this mail and will not give it. A person is told, and the rest go on."""
    stand_in = f"Subject: A mail to {mailbox.address} (UID {uid})".encode()
    problem = "the server would not give it. Read it in the mailbox itself"
    _accept(read_headers_only(stand_in, problem=problem), Delivery(mailbox))


@transaction.atomic
def _accept(mail: Mail, delivery: Delivery) -> Ticket | Ignored:
    if is_repeat(mail.digest):
        return Ignored("duplicate")
    if mail.robot not in {Robot.BOUNCE, Robot.AUTO_REPLY} or _is_form_submission(mail):
        return add_mail_to_ticket(mail, delivery)
    store_filtered_mail(
        mail,
        reason=str(mail.robot),
        contact=handle_bounce(mail) if mail.robot == Robot.BOUNCE else mail.sender,
        mailbox=delivery.mailbox,
        is_vouched=delivery.is_vouched,
    )
    return Ignored(str(mail.robot))


def _is_form_submission(mail: Mail) -> bool:
    """A listed contact form's mail is a person's words, even if it is marked as an auto-reply."""
    return (
        mail.robot == Robot.AUTO_REPLY
        and own_addresses().get(mail.sender) == Relay.Kind.FORM
        and not Message.objects.filter(
            direction=Message.Direction.OUT, mail_id=mail.mail_id
        ).exists()
    )


def add_mail_to_ticket(mail: Mail, delivery: Delivery) -> Ticket:
    """Store a mail that is not filtered. Call it in a transaction, after `is_repeat`."""
    own = own_addresses()
    server_id = server_settings(delivery.mailbox).server_id if delivery.mailbox else ""
    is_genuine = delivery.is_vouched or is_authenticated(mail, server_id=server_id)
    problem = mail.problem
    if not mail.robot and (staff_thread := find_staff_thread(mail)):
        author, ticket = staff_thread
        if is_genuine and not problem:
            store_staff_mail(mail, ticket, author=author)
            return Ticket.objects.get(pk=ticket.pk)
        problem = problem or (
            f"it looks like a reply by {author} on ticket {ticket.pk}, but its sender is not "
            "authenticated"
        )
    sender = Sender(mail.sender, is_genuine)
    if mail.sender in own:
        sender = get_relayed_sender(mail, server_id=server_id, own=own)
    return _store_inbound_mail(mail, route_mail(mail, sender, own), delivery, own, problem)


def _store_inbound_mail(
    mail: Mail, route: Route, delivery: Delivery, own: dict[str, str], problem: str | None
) -> Ticket:
    sender = route.sender
    ticket = route.ticket or Ticket(subject=mail.subject, channel=delivery.mailbox)
    if not route.is_participant:
        customer, identity_problem = identify(sender.address, own)
        set_customer(ticket, customer)
        ticket.contact, ticket.medium = sender.address, Ticket.Medium.MAIL
        problem = problem or identity_problem
    if not sender.address:
        problem = problem or "it does not name one sender outside the shop"
    # What a colleague forwards is the message, though it looks like history.
    is_forwarded = own.get(mail.sender) == Relay.Kind.FORWARDER
    text = mail.whole_text if is_forwarded else mail.text
    incoming = Incoming(
        text=f"{mail.subject}\n\n{text}" if _has_new_subject(mail, ticket) else text,
        quoted_text="" if is_forwarded else mail.quoted_text,
        address=sender.address,
        verified=sender.verified,
        digest=mail.digest,
        mail_id=mail.mail_id,
        reply_block_reason=_get_reply_block_reason(mail, ticket, sender, delivery, own),
        is_from_participant=route.is_participant,
        files=mail.files,
        raw=mail.raw,
        problem=problem,
    )
    receive(ticket, incoming)
    # The recipients of a form's or a forwarder's mail are not the writer's choice.
    if sender.address == mail.sender or own.get(mail.sender) == Relay.Kind.GROUP:
        update_participants(ticket, get_copied_addresses(mail, own), is_verified=sender.verified)
    return ticket


def _has_new_subject(mail: Mail, ticket: Ticket) -> bool:
    """A ticket keeps its first subject, so a request in a later one would be lost."""
    if ticket.pk is None:
        return False
    subject = SUBJECT_DECORATION.sub(" ", storable(mail.subject))
    new_words = set(subject.casefold().split()) - set(storable(ticket.subject).casefold().split())
    return bool(new_words) and not ticket.messages.filter(text__contains=subject.strip()).exists()


def _get_reply_block_reason(
    mail: Mail, ticket: Ticket, sender: Sender, delivery: Delivery, own: dict[str, str]
) -> str:
    if delivery.is_released:
        return Message.ReplyBlockReason.RELEASED
    if reason := find_reply_block_reason(
        mail, writer=sender.address, own=own, received_at=delivery.received_at
    ):
        return reason
    is_loop = is_suspected_loop(
        sender.address,
        mail.text,
        reply_address=ticket.contact,
        starts_ticket=ticket.pk is None,
        is_verified_customer=sender.verified and ticket.customer_id is not None,
    )
    return Message.ReplyBlockReason.SUSPECTED_LOOP if is_loop else ""
