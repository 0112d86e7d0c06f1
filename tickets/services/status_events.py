"""Tells subscribed integrations that a ticket's status changed."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from core.compiled import compiled
from tickets.jobs import POST
from tickets.models import Event, Integration, Ticket


@compiled
def _list_subscribers(channel_id: int | None) -> QuerySet[Integration, tuple[int]]:
    subscribers = Integration.objects.filter(Q(follows_all=True) | Q(pk=channel_id), active=True)
    return subscribers.values_list("pk")


def enqueue_status_events(ticket: Ticket) -> None:
    for (integration_id,) in _list_subscribers(ticket.channel_id):
        payload = {
            "type": "status",
            "ticket_id": ticket.pk,
            "external_id": ticket.external_id,
            "status": ticket.status,
            "at": timezone.now().isoformat(),
        }
        POST.enqueue(Event.objects.create(integration_id=integration_id, payload=payload).pk)
