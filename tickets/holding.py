"""One honest reply to a customer who is left waiting for a person."""

from django.db import transaction

from core.leases import Lease
from tickets.models import Message, Ticket, Voice
from tickets.replying import get_auto_reply_block_reason, send_reply, sent_today
from tickets.services.transitions import Status, lock_ticket, mark_acknowledged


@transaction.atomic
def send_holding_reply(lease: Lease) -> None:
    ticket = lock_ticket(lease.subject)
    waits = ticket.status not in {Status.OPEN, Status.RESOLVED} and ticket.unanswered().exists()
    if ticket.holding_sent or not waits or get_auto_reply_block_reason(ticket):
        return
    if ticket.medium == Ticket.Medium.MAIL and (
        not ticket.contact or sent_today(ticket.contact, kinds=[Message.Kind.HOLDING])
    ):
        return
    voice = Voice.current()
    send_reply(ticket, f"{voice.holding} {voice.hours}", kind=Message.Kind.HOLDING)
    mark_acknowledged(ticket)
