from datetime import timedelta
from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from core.jobs import Kind, Queue
from tickets.models import Ticket
from tickets.signals import opened

# People send a thought in several messages. The agent starts once they have paused this long.
CHAT_PAUSE = timedelta(seconds=2)

ANSWER = Kind("answer", Queue.BULK, "agent.runs.answer", "agent.runs.give_up", "ticket")
PROBE_MODEL = Kind("probe_model", Queue.LIVE, "agent.probing.recheck_model_access")
PROBE_INTERVAL = timedelta(minutes=5)


def schedule_model_probe() -> None:
    PROBE_MODEL.enqueue("access", at=timezone.now() + PROBE_INTERVAL)


@receiver(opened)
def wake_agent(*, ticket: Ticket, **kwargs: Any) -> None:
    if ticket.medium == Ticket.Medium.CHAT:
        ANSWER.enqueue(ticket.pk, at=timezone.now() + CHAT_PAUSE, queue=Queue.LIVE)
    else:
        ANSWER.enqueue(ticket.pk)
