"""Queues failed replies again."""

from django.db import transaction
from django.db.models import F, QuerySet

from core.audit import record
from core.models import User
from tickets.jobs import DELIVER
from tickets.models import Message
from tickets.services.transitions import add_note, lock_ticket


def get_retryable_messages() -> QuerySet[Message]:
    """Return failed replies, except erased ones and those from before a change of customer.

    A holding reply or a one-time link is out of date by the time that it has failed.
    """
    return Message.objects.filter(
        delivery=Message.Delivery.FAILED,
        kind=Message.Kind.REPLY,
        pk__gt=F("ticket__sealed_through"),
    ).exclude(mail_id="")


@transaction.atomic
def retry_message(*, message: Message, by: User) -> bool:
    """Queue `message` again, and return False if it is not retryable."""
    ticket = lock_ticket(message.ticket_id)
    retryable = get_retryable_messages().filter(pk=message.pk, ticket=ticket)
    if not retryable.update(delivery=Message.Delivery.QUEUED):
        return False
    add_note(ticket, f"{by} queued an undelivered reply again.")
    record("message.retried", message, by=by)
    DELIVER.enqueue(ticket.pk)
    return True
