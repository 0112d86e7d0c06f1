"""Keeps one account's data off a ticket that now belongs to another."""

from billing.identity import account_holders
from billing.models import Customer
from tickets.models import Ticket
from tickets.services.transitions import create_resolved_ticket

SUBJECT = "Your account"


def get_or_create_account_ticket(ticket: Ticket, customer_id: int | None) -> Ticket:
    """Return `ticket` if it belongs to the account of `customer_id`, or else a new one that does.

    A null `customer_id` stands for text that holds no account data.
    """
    if customer_id is None or customer_id == ticket.customer_id:
        return ticket
    customer = Customer.objects.get(pk=customer_id)
    if ticket.customer in account_holders(customer):
        return ticket
    return create_resolved_ticket(
        Ticket(subject=SUBJECT, customer=customer, contact=customer.email, channel=ticket.mailbox)
    )
