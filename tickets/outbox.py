"""Delivers a ticket's queued messages in order, and tells a person of any that cannot be."""

import time

from django.db import OperationalError, connection, transaction
from django.db.models import QuerySet

from core.compiled import compiled
from core.leases import Lease
from tickets.jobs import DELIVER
from tickets.mail.sending import send_as_mail
from tickets.models import Message, Ticket
from tickets.models.tickets import ticket_with_id
from tickets.services.transitions import flag_delivery_failure, lock_ticket
from tickets.webhooks import post_reply

Delivery = Message.Delivery

TRIES_TO_MARK = 200

_queued = compiled(lambda ticket: Message.objects.filter(ticket=ticket, delivery=Delivery.QUEUED))


def deliver(lease: Lease) -> None:
    """Send the oldest queued message. Each gets its own run, and so its own retry period."""
    (ticket,) = ticket_with_id(int(lease.subject))
    if not (queued := _queued(ticket.pk)):
        return
    lease.check()
    message = queued[0]
    message.ticket = ticket
    send = post_reply if ticket.medium == Ticket.Medium.HELPDESK else send_as_mail
    send(message)
    _mark_sent(Message.objects.filter(pk=message.pk, delivery=Delivery.QUEUED))
    if len(queued) > 1:
        DELIVER.enqueue(ticket.pk)


def _mark_sent(message: QuerySet[Message]) -> None:
    """Outlast a restart of Postgres, since failing here would send the message again."""
    for tries_left in reversed(range(TRIES_TO_MARK)):
        try:
            message.update(delivery=Delivery.SENT)
        except OperationalError:
            if not tries_left:
                raise
            connection.close()
            time.sleep(0.1)
        else:
            return


@transaction.atomic
def give_up(lease: Lease, reason: str) -> None:
    """Fail only the message that was attempted, and go on to those behind it."""
    ticket = lock_ticket(lease.subject)
    lease.check()
    if message := ticket.messages.filter(delivery=Delivery.QUEUED).first():
        message.delivery = Delivery.FAILED
        message.save(update_fields=["delivery"])
        flag_delivery_failure(
            ticket,
            f"Our reply was not delivered. {reason}.",
            is_acknowledgment=message.kind == Message.Kind.HOLDING,
        )
        DELIVER.enqueue(ticket.pk)
