"""The desk's list of tickets: its filters, and search."""

from django.contrib.postgres.search import SearchQuery
from django.db.models import Q, QuerySet
from django.utils import timezone

from billing.models import Customer
from core.models import User
from core.text import one_line
from tickets.models import Message, Ticket
from tickets.models.tickets import MESSAGE_WORDS, SUBJECT_WORDS

SNOOZED, ALL = "snoozed", "all"
MOST_MATCHES = 500


def find_tickets(
    *, status: str, owner: str, medium: str, words: str, user: User
) -> QuerySet[Ticket]:
    tickets = Ticket.objects.select_related("customer", "owner").order_by("-pk")
    snoozed = Q(status=Ticket.Status.WITH_STAFF, snoozed_until__gt=timezone.now())
    if status == SNOOZED:
        tickets = tickets.filter(snoozed).order_by("snoozed_until")
    elif status in Ticket.Status.values:
        order = "-waiting_since" if status == Ticket.Status.RESOLVED else "waiting_since"
        tickets = tickets.filter(~snoozed, status=status).order_by(order)
    if owner in {"me", "nobody"}:
        tickets = tickets.filter(owner=user if owner == "me" else None)
    if medium in Ticket.Medium.values:
        tickets = tickets.filter(medium=medium)
    words = one_line(words)
    return tickets.filter(pk__in=_matching(words)) if words else tickets


def _matching(words: str) -> set[int]:
    """The latest tickets that match in each way. Each way has an index of its own."""
    query = SearchQuery(words, config="english", search_type="websearch")
    customers = Customer.objects.filter(Q(external_id=words) | Q(email=words.lower()))
    tickets = Ticket.objects.order_by("-pk").values_list("pk", flat=True)
    messages = Message.objects.order_by("-pk").values_list("ticket", flat=True)
    number = words.removeprefix("#")
    ways = [
        tickets.filter(pk=int(number) if number.isdecimal() else 0),
        tickets.filter(contact=words.lower()),
        tickets.filter(external_id=words).exclude(external_id=""),
        tickets.filter(customer__in=list(customers)),
        tickets.alias(words=SUBJECT_WORDS).filter(words=query),
        messages.alias(words=MESSAGE_WORDS).filter(words=query),
    ]
    return {pk for way in ways for pk in way[:MOST_MATCHES]}
