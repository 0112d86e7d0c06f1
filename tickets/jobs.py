from core.jobs import Kind, Queue
from tickets.models import Event

DELIVER = Kind("deliver", Queue.LIVE, "tickets.outbox.deliver", "tickets.outbox.give_up", "ticket")
HOLD = Kind("hold", Queue.LIVE, "tickets.holding.send_holding_reply", subject="ticket")

POLL = Kind("poll", Queue.LIVE, "tickets.mail.imap.poll")
REFETCH_MAIL = Kind(
    "mail.refetch",
    Queue.BULK,
    "tickets.mail.imap.refetch_mail",
    "tickets.mail.imap.give_up_refetch",
)
POST = Kind("event", Queue.LIVE, "tickets.webhooks.post_event", payload_model=Event)
