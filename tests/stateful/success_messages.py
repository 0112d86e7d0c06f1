"""What must be true for each success message that staff are shown."""

import re

from billing.identity import customer_at, customer_named
from billing.models import Customer, Return

DELIVERIES = {"on its way": "queued", "in the chat": "in_chat"}


def get_last_delivery(ticket, kind):
    return ticket.messages.filter(kind=kind).last().delivery


# Each predicate takes the ticket, the user and the pattern's groups.
PREDICATES = {
    r"The ticket is yours, and the agent is silent\.": lambda ticket, user: (
        ticket.owner == user and ticket.agent_silenced
    ),
    r"The ticket is with (\w+), and the agent is silent\.": lambda ticket, user, name: (
        ticket.owner.username == name and ticket.agent_silenced
    ),
    r"The agent has the ticket again\.": lambda ticket, user: not ticket.agent_silenced,
    r"Resolved\.": lambda ticket, user: ticket.status == "resolved",
    r"Snoozed\. .*": lambda ticket, user: ticket.is_snoozed,
    r"It is in the list\.": lambda ticket, user: (
        ticket.status == "with_staff" and not ticket.is_snoozed
    ),
    r"Your reply is (on its way|in the chat)\.( .* once its refund is done\.)?": lambda ticket, user, route, wait: (
        get_last_delivery(ticket, "reply") == DELIVERIES[route]
        and bool(wait) == (ticket.status == "waiting_refund")
    ),
    r"A one-time link is on its way to .*": lambda ticket, user: (
        get_last_delivery(ticket, "confirmation") == "queued"
    ),
    r"Note saved\.": lambda ticket, user: ticket.messages.last().author == user,
    r"Refund \S+: under way\.": lambda ticket, user: ticket.proposals.last().status == "approved",
    r"Refund \S+: waiting for a lead\.": lambda ticket, user: ticket.proposals.last().is_undecided,
    r"RT-(\d+) is marked as received\.": lambda ticket, user, pk: (
        Return.objects.get(pk=pk).received_at
    ),
    r"Merged into ticket (\d+)\.": lambda ticket, user, pk: ticket.merged_into_id == int(pk),
    r"This ticket now belongs to no customer\.": lambda ticket, user: ticket.customer is None,
    r"(\S+) now belongs to no customer\.": lambda ticket, user, address: (
        ticket.customer is None and (ticket.medium != "mail" or customer_at(address) is None)
    ),
    r"(\S+) now belongs to (\w)\.": lambda ticket, user, address, account: (
        customer_at(address) == customer_named(account)
    ),
    r"Customer (\w) is now part of this account\.": lambda ticket, user, account: (
        customer_named(account) == customer_named(ticket.customer.external_id)
    ),
    r"Customer (\w) is an account of its own again\.": lambda ticket, user, account: (
        Customer.objects.get(external_id=account).merged_into is None
    ),
    r"Approved: .*": lambda ticket, user: ticket.proposals.filter(
        decided_by=user, status__in=["approved", "done"]
    ).exists(),
    r"Ticket \d+ is back with the agent\.": lambda ticket, user: ticket.status == "open",
    r"Ticket \d+ is back with staff\.": lambda ticket, user: ticket.status == "with_staff",
    r"Rejected\. The ticket is yours now\.": lambda ticket, user: (
        ticket.owner == user and ticket.status == "with_staff"
    ),
    r"The task is closed\.": lambda ticket, user: ticket.proposals.filter(
        actions__tasks__claimed_by=user, actions__tasks__closed_at__isnull=False
    ).exists(),
}


def assert_message_is_true(message, ticket, user):
    for pattern, is_true in PREDICATES.items():
        if match := re.fullmatch(pattern, message):
            assert is_true(ticket, user, *match.groups()), f"{message!r} is false: {ticket.status}"
            return
    raise AssertionError(f"PREDICATES has no pattern for {message!r}.")
