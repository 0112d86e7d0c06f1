"""Outgoing webhooks, signed as standardwebhooks.com specifies."""

import json
from typing import Any

from core.errors import Refused
from core.jobs import DestinationUnavailableError
from core.leases import Lease
from core.models import Job
from core.signing import signed_headers
from core.webhooks import post_webhook
from tickets.jobs import POST
from tickets.models import Event, Integration, Message


def post_reply(message: Message) -> None:
    ticket = message.ticket
    integration = Integration.objects.filter(pk=ticket.channel_id or 0, active=True).first()
    if integration is None:
        raise Refused("Its integration is not active")
    payload = {
        "type": "reply",
        "ticket_id": ticket.pk,
        "external_id": ticket.external_id,
        "text": message.text,
    }
    _post(integration, f"reply_{message.pk}", payload)


def post_event(lease: Lease) -> None:
    """Post a ticket's events in order, so that an old status never overwrites a newer one."""
    for event in Event.objects.filter(pk=lease.subject).select_related("integration"):
        if not event.integration.active:
            event.delete()
            return
        if (pending_ids := _get_pending_event_ids(event)) and pending_ids[0] < event.pk:
            # An empty reason leaves the earlier event's reason as the one that the alert quotes.
            raise DestinationUnavailableError(_get_destination(event.integration), reason="")
        _post(event.integration, f"event_{event.pk}", event.payload)
        event.delete()
        if pending_ids:
            POST.enqueue(pending_ids[0])


def _get_pending_event_ids(event: Event) -> list[int]:
    """Return the ids of the ticket's other events for this integration, except failed ones."""
    others = Event.objects.filter(
        integration=event.integration_id, payload__ticket_id=event.payload["ticket_id"]
    ).exclude(pk=event.pk)
    subjects = [str(event_id) for event_id in others.values_list("pk", flat=True)]
    jobs = Job.objects.filter(kind=POST.name, subject__in=subjects)
    pending = jobs.exclude(due_at=None, leased_until=None)
    return sorted(map(int, pending.values_list("subject", flat=True)))


def _get_destination(integration: Integration) -> str:
    return f"The integration {integration}"


def _post(integration: Integration, event_id: str, payload: dict[str, Any]) -> None:
    destination = _get_destination(integration)
    if not integration.secret:
        raise DestinationUnavailableError(destination, "it needs a new secret")
    body = json.dumps(payload)
    headers = signed_headers(integration.secret, event_id, body)
    post_webhook(integration.url, body=body, headers=headers, destination=destination)
