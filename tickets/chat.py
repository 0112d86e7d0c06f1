"""Chat: who a visitor is, and their conversation."""

import hashlib
import time
from dataclasses import dataclass
from datetime import timedelta

import jwt
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from billing.identity import customer_named
from billing.models import Customer
from core.db import lock_name
from core.errors import Refused
from core.rates import count_request
from core.text import one_line, storable
from tickets.accepting import Incoming, is_repeat, receive
from tickets.linking import identify, own_addresses, set_customer
from tickets.models import Message, Ticket, Widget
from tickets.services.transitions import Status, lock_ticket

LONGEST_MESSAGE = 4000
LONGEST_IDENTITY_SECONDS = 24 * 3600
MESSAGES_A_MINUTE = 20
ANONYMOUS_MESSAGES_AN_HOUR = 600
NEW_CONVERSATION_AFTER = timedelta(days=7)


class UnknownVisitor(Refused):
    pass


@dataclass(frozen=True)
class Visitor:
    widget: Widget
    key: str
    # The customer id that the shop signed. Empty for an anonymous visitor.
    customer_ref: str = ""
    customer: Customer | None = None

    @property
    def signed(self) -> bool:
        return bool(self.customer_ref)


def visitor_from(widget: Widget, token: str) -> Visitor:
    """The token is a JWT that the shop signed, or else a secret that the browser made up."""
    if "." not in token:
        if len(token) < 32:
            raise UnknownVisitor("Reload the page to start a chat.")
        return Visitor(widget, _digest(widget.pk, "anonymous", token))
    try:
        claims = jwt.decode(
            token,
            jwt.Key.load(widget.secret, "HS256"),
            ["HS256"],
            options={"require": ["exp", "sub"]},
            leeway=60,
        )
    except jwt.PyJWTError as error:
        raise UnknownVisitor("Your sign-in has expired. Reload the page to go on.") from error
    if float(claims["exp"]) > time.time() + LONGEST_IDENTITY_SECONDS + 60:
        raise UnknownVisitor("A chat identity may be valid for a day at most.")
    customer_id = one_line(claims["sub"])
    try:
        customer = customer_named(customer_id, include_guests=False)
    except Refused:
        customer = None  # Signed in to the shop, but not in the ledger yet.
    return Visitor(widget, _digest(widget.pk, "signed", customer_id), customer_id, customer)


def conversation_of(visitor: Visitor) -> Ticket | None:
    ticket = Ticket.objects.filter(visitor=visitor.key, medium=Ticket.Medium.CHAT).last()
    if ticket and ticket.status == Status.RESOLVED:
        recent = ticket.messages.filter(created_at__gt=timezone.now() - NEW_CONVERSATION_AFTER)
        return ticket if recent.exists() else None
    return ticket


def shown_in_chat(ticket: Ticket) -> QuerySet[Message]:
    messages = ticket.thread().exclude(direction=Message.Direction.NOTE)
    return messages.filter(customer=None) if ticket.is_anonymous_chat else messages


@transaction.atomic
def say(visitor: Visitor, *, text: str, message_id: str, address: str = "") -> None:
    """`message_id` makes sending it again harmless. `address` is an anonymous visitor's claim."""
    count_request(f"chat {visitor.key}", most=MESSAGES_A_MINUTE, seconds=60)
    if not visitor.signed:
        count_request(f"widget {visitor.widget.pk}", most=ANONYMOUS_MESSAGES_AN_HOUR, seconds=3600)
    lock_name(f"chat {visitor.key}")
    digest = _digest(visitor.key, message_id)
    if is_repeat(digest):
        return
    if ongoing := conversation_of(visitor):
        ticket = lock_ticket(ongoing.pk)
    else:
        ticket = Ticket(medium=Ticket.Medium.CHAT, channel=visitor.widget, visitor=visitor.key)
        ticket.subject = one_line(storable(text), 60)
    problem = None
    if visitor.signed:
        ticket.customer_ref = visitor.customer_ref
        set_customer(ticket, visitor.customer)
        ticket.contact = visitor.customer.email if visitor.customer else ""
    elif address and not ticket.contact:
        ticket.contact = address.lower()
        ticket.customer, problem = identify(ticket.contact, own_addresses())
    receive(ticket, Incoming(text, ticket.contact, visitor.signed, digest=digest, problem=problem))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
