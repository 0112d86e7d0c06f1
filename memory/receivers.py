from typing import Any

from django.dispatch import receiver

from memory.memories import move_claims
from tickets.models import Ticket
from tickets.signals import customer_corrected


@receiver(customer_corrected)
def move_claims_to_sender(*, ticket: Ticket, **kwargs: Any) -> None:
    move_claims(ticket_id=ticket.pk, customer_pk=ticket.sender_customer_id)
