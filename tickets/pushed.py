"""Messages that another system passes in. It says who wrote them."""

from django.db import transaction

from billing.identity import account_holders, customer_named
from core.db import lock_name
from core.errors import Refused
from tickets.accepting import Incoming, receive
from tickets.files import File
from tickets.linking import identify, own_addresses
from tickets.models import Integration, Ticket
from tickets.services.transitions import lock_surviving_ticket


@transaction.atomic
def open_ticket(
    *,
    helpdesk: Integration | None,
    external_id: str,
    customer_id: str,
    address: str,
    subject: str,
    text: str,
    verified: bool,
    files: tuple[File, ...] = (),
) -> Ticket:
    ticket = Ticket(subject=subject, channel=helpdesk, external_id=external_id)
    if bool(helpdesk) != bool(external_id):
        raise Refused("An external_id goes with a key that has an integration, and only with one.")
    if helpdesk:
        ticket.medium = Ticket.Medium.HELPDESK
        lock_name(f"external id {helpdesk.pk} {external_id}")
        if known := Ticket.objects.filter(channel=helpdesk, external_id=external_id).first():
            raise Refused(f"That external_id is ticket {known.pk}. Add a message to it.")
    at_address, problem = identify(address, own_addresses()) if address else (None, None)
    ticket.customer, ticket.contact = at_address, address
    if customer_id:
        ticket.customer, problem = customer_named(customer_id, include_guests=False), None
        ticket.is_identified_by_id, ticket.customer_ref = True, customer_id
        ticket.contact = address or ticket.customer.email
        on_file = ticket.contact == ticket.customer.email
        if not (helpdesk or on_file or at_address in account_holders(ticket.customer)):
            raise Refused(
                "That email is not on file for that customer, so no reply could go to it."
            )
    if not (helpdesk or ticket.contact):
        raise Refused("Give an email, or a customer who has one, for the reply to go to.")
    receive(ticket, Incoming(text, ticket.contact, verified, files=files, problem=problem))
    return ticket


@transaction.atomic
def add_message(
    *, ticket_id: int, text: str, verified: bool, files: tuple[File, ...] = ()
) -> Ticket:
    ticket = lock_surviving_ticket(ticket_id)
    if ticket.medium == Ticket.Medium.CHAT:
        raise Refused("Only its visitor can write in a chat.")
    receive(ticket, Incoming(text, ticket.contact, verified, files=files))
    return ticket
