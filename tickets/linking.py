"""Whose ticket it is: finding that out, and correcting it."""

from email.utils import parseaddr

from django.conf import settings
from django.db import transaction
from django.db.models import Max, Q, QuerySet

from billing.accounts.merge_history import MERGED, UNMERGED
from billing.identity import SharedAddress, account_holders, customer_at, customer_named
from billing.models import Contact, Customer
from core.audit import record
from core.compiled import compiled
from core.db import lock_name
from core.errors import Refused
from core.models import User
from tickets.models import Mailbox, Message, Relay, Ticket
from tickets.services.transitions import add_note, lock_ticket, register_customer_correction
from tickets.signals import customer_corrected

_mailboxes = compiled(lambda: Mailbox.objects.values_list("address"))
_relays = compiled(lambda: Relay.objects.values_list("address", "kind"))


def own_addresses() -> dict[str, str]:
    """The shop's addresses, each with its kind of relay, if it is one."""
    senders = [parseaddr(settings.DEFAULT_FROM_EMAIL)[1], *(one for (one,) in _mailboxes())]
    return {one.lower(): "" for one in senders} | {one.lower(): kind for one, kind in _relays()}


def identify(address: str, own: dict[str, str]) -> tuple[Customer | None, str | None]:
    """The customer at an address, and why a person is needed if that cannot be told."""
    try:
        return (None if address in own else customer_at(address)), None
    except SharedAddress as problem:
        return None, str(problem)


def set_customer(ticket: Ticket, customer: Customer | None) -> None:
    """For a locked ticket, which the caller then revises."""
    before = ticket.customer
    if before and before != customer and (not customer or before not in account_holders(customer)):
        _forget_account(ticket)
    ticket.customer = customer


@transaction.atomic
def link_sender(*, ticket_id: int, customer_id: str, by: User) -> bool:
    """Assign the ticket's sender to `customer_id`, or to nobody if that is empty.

    Return whether the sender's address was linked, which also corrects its other tickets.
    """
    ticket = Ticket.objects.filter(pk=ticket_id).first()
    customer = customer_named(customer_id) if customer_id else None
    if customer and customer.erased:
        raise Refused(f"Customer {customer_id} has been erased.")
    if ticket and ticket.customer_ref and ticket.medium == Ticket.Medium.CHAT:
        raise Refused("The shop's sign-in names this chat's customer, so it cannot be corrected.")
    if ticket and ticket.customer_ref and ticket.medium == Ticket.Medium.HELPDESK:
        ticket = lock_ticket(ticket_id)
        ticket.customer_ref = customer_id or ticket.customer_ref
        _correct_ticket(ticket, customer, by, f"assigned this ticket to {customer or 'nobody'}")
        record("ticket.reassigned", ticket, by=by, customer=customer and customer.pk)
        return False
    own = own_addresses()
    if not ticket or not ticket.contact or ticket.contact in own:
        raise Refused("This ticket has no sender's address that could be linked.")
    if ticket.is_anonymous_chat:
        if customer is None:
            _discard_claimed_address(lock_ticket(ticket_id), by)
            return False
        owner, problem = identify(ticket.contact, own)
        if problem or (owner and owner not in account_holders(customer)):
            raise Refused(f"The visitor typed {ticket.contact}, which belongs to another account.")
    _link_address(ticket.contact, customer, by)
    return True


def _discard_claimed_address(ticket: Ticket, by: User) -> None:
    """Anyone can type an address into a chat, so its owner's link and tickets are unaffected."""
    ticket.contact = ""
    _correct_ticket(ticket, None, by, "discarded the address that the visitor typed")
    record("ticket.reassigned", ticket, by=by, customer=None)


def _link_address(address: str, customer: Customer | None, by: User) -> None:
    link, _ = Contact.objects.update_or_create(address=address, defaults={"customer": customer})
    record("contact.linked", link, by=by, customer=customer and customer.pk)
    follows_address = Q(medium=Ticket.Medium.MAIL) | Q(customer_ref="")
    for ticket in _lock_tickets(Ticket.objects.filter(follows_address, contact=address)):
        _correct_ticket(ticket, customer, by, f"linked {address} to {customer or 'nobody'}")


@transaction.atomic
def merge_customers(*, kept_id: str, merged_id: str, by: User) -> None:
    """No record is moved, so that a merge can be undone."""
    lock_name("merging customers")
    kept, merged = customer_named(kept_id), customer_named(merged_id)
    if kept == merged:
        raise Refused("These are already one customer.")
    Customer.objects.filter(Q(pk=merged.pk) | Q(merged_into=merged)).update(merged_into=kept)
    record(MERGED, merged, by=by, into=kept.pk)


@transaction.atomic
def unmerge_customer(*, customer_id: str, by: User) -> None:
    lock_name("merging customers")
    customer = Customer.objects.filter(external_id=customer_id, merged_into__isnull=False).first()
    if customer is None:
        raise Refused(f"Customer {customer_id} has not been merged into another.")
    tickets = _lock_tickets(Ticket.objects.filter(customer__in=account_holders(customer)))
    customer.merged_into = None
    customer.save(update_fields=["merged_into"])
    record(UNMERGED, customer, by=by)
    own = own_addresses()
    for ticket in tickets:
        _forget_account(ticket)
        action = f"separated customer {customer_id} from this account"
        _correct_ticket(ticket, _identify_after_unmerge(ticket, own), by, action)


def _identify_after_unmerge(ticket: Ticket, own: dict[str, str]) -> Customer | None:
    """Identify the sender as at first. Redirect replies that would go to the other account."""
    at_address, _ = identify(ticket.contact, own)
    if not ticket.customer_ref:
        return at_address if ticket.contact else ticket.customer
    if ticket.medium == Ticket.Medium.MAIL and not ticket.is_identified_by_id:
        return at_address  # A signed-in chat that went on by mail.
    customer = customer_named(ticket.customer_ref)
    is_mailed = ticket.contact and ticket.medium != Ticket.Medium.HELPDESK
    if is_mailed and at_address not in account_holders(customer):
        ticket.contact = customer.email
    return customer


def _lock_tickets(tickets: QuerySet[Ticket]) -> list[Ticket]:
    return [lock_ticket(pk) for pk in tickets.order_by("pk").values_list("pk", flat=True)]


def _forget_account(ticket: Ticket) -> None:
    """What was written so far may hold another account's data. Only staff see it from now on."""
    ticket.sealed_through = ticket.messages.aggregate(last=Max("pk", default=0))["last"]
    ticket.messages.filter(delivery=Message.Delivery.QUEUED).update(
        delivery=Message.Delivery.FAILED
    )
    ticket.confirmations.all().delete()


def _correct_ticket(ticket: Ticket, customer: Customer | None, by: User, action: str) -> None:
    """The sender's own words follow them. All else stays with the account that it is about."""
    set_customer(ticket, customer)
    ticket.messages.filter(direction=Message.Direction.IN).update(
        customer=ticket.sender_customer_id
    )
    customer_corrected.send(Ticket, ticket=ticket)
    register_customer_correction(ticket, by=by)
    add_note(ticket, f"{by} {action}.")
