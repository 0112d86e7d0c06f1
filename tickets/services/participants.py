"""People in copy on a ticket. They share its thread and have no rights to the account."""

from tickets.models import Ticket
from tickets.services.transitions import add_note

MAX_PARTICIPANT_COUNT = 10


def update_participants(ticket: Ticket, addresses: list[str], *, is_verified: bool) -> None:
    """Add the `addresses` that a mail had in copy to the locked `ticket`.

    The verified customer's latest mail alone decides who may receive account data.
    """
    addresses = [address for address in addresses if address != ticket.contact]
    if is_verified:
        granted = dict.fromkeys(addresses, ticket.customer_id)
        updated = granted | {one: None for one in ticket.participants if one not in granted}
    else:
        updated = ticket.participants | {
            one: None for one in addresses if one not in ticket.participants
        }
    if excess := list(updated)[MAX_PARTICIPANT_COUNT:]:
        add_note(
            ticket,
            f"A ticket has at most {MAX_PARTICIPANT_COUNT} participants. "
            f"Addresses in copy that were left out: {len(excess)}.",
        )
        updated = {one: grantor for one, grantor in updated.items() if one not in excess}
    if updated != ticket.participants:
        ticket.participants = updated
        ticket.save(update_fields=["participants"])


def get_copy_recipients(ticket: Ticket, *, account_id: int | None) -> list[str]:
    """Return who gets a copy of a reply that is about `account_id`, or about no account."""
    return sorted(
        address
        for address, grantor_id in ticket.participants.items()
        if address != ticket.contact and account_id in {None, grantor_id}
    )
