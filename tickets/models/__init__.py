from tickets.models.channels import Channel, Event, Integration, Mailbox, Relay, Voice, Widget
from tickets.models.filtered_mail import FilteredMail
from tickets.models.tickets import Attachment, Confirmation, Message, Original, Ticket

__all__ = [
    "Attachment",
    "Channel",
    "Confirmation",
    "Event",
    "FilteredMail",
    "Integration",
    "Mailbox",
    "Message",
    "Original",
    "Relay",
    "Ticket",
    "Voice",
    "Widget",
]
