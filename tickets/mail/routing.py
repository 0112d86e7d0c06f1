"""Decides whose message a mail is, and which ticket it belongs to."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from tickets.linking import identify
from tickets.mail.addresses import is_no_reply_address
from tickets.mail.reading import Mail
from tickets.mail.senders import Sender, find_form_writer
from tickets.models import Message, Ticket
from tickets.services.transitions import lock_surviving_ticket


@dataclass(frozen=True)
class Route:
    sender: Sender
    # Locked. None if the mail starts a ticket.
    ticket: Ticket | None = None
    is_participant: bool = False


def route_mail(mail: Mail, sender: Sender, own: dict[str, str]) -> Route:
    route = _find_thread(mail, sender)
    if route.ticket or mail.sender in own:
        return route
    writer = find_form_writer(mail, own)
    if writer in {"", sender.address}:
        return route
    # A Reply-To header never redirects the mail of a customer on file.
    if not is_no_reply_address(sender.address) and any(identify(sender.address, own)):
        return route
    return _find_thread(mail, Sender(writer, verified=False))


def _find_thread(mail: Mail, sender: Sender) -> Route:
    """Only someone who is on a ticket can join it, whatever ids a mail quotes."""
    if not (mail.references and sender.address):
        return Route(sender)
    siblings = Message.objects.filter(ticket=OuterRef("ticket"))
    is_contact = Exists(siblings.filter(address=sender.address, is_from_participant=False))
    # Never a chat that an anonymous visitor can read: they may have claimed this address.
    is_joinable = Q(ticket__medium=Ticket.Medium.MAIL) | (
        Q(ticket__medium=Ticket.Medium.CHAT)
        & ~Exists(siblings.filter(direction=Message.Direction.IN, verified=False))
    )
    referenced = Message.objects.filter(is_joinable, mail_id__in=mail.references)
    ticket_ids = referenced.values_list("ticket", flat=True)
    if ticket_id := ticket_ids.filter(is_contact).last():
        return Route(sender, lock_surviving_ticket(ticket_id))
    if ticket_id := ticket_ids.filter(ticket__participants__has_key=sender.address).last():
        participant = Sender(sender.address, verified=False)
        return Route(participant, lock_surviving_ticket(ticket_id), is_participant=True)
    return Route(sender)
