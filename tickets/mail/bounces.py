"""Matches a delivery report to the mail of ours that it is about."""

import re
from email import message_from_bytes

from tickets.mail.reading import Mail, mail_ids_in
from tickets.mail.robots import MAX_REPORT_LENGTH, get_failures
from tickets.models import Message
from tickets.services.transitions import add_note, flag_delivery_failure, lock_ticket


def handle_bounce(mail: Mail) -> str:
    """Flag the message that bounced, and return the address that the report is about."""
    report = mail.raw[:MAX_REPORT_LENGTH]
    delayed, failed = get_failures(message_from_bytes(report))
    text = report.decode("latin-1")
    message = _find_reported_message(text)
    if message is None:
        return min(failed | delayed, default="")
    actions = set(re.findall(r"^action: *(\w+)", text.lower(), re.MULTILINE))
    has_failed = "failed" in actions if actions else bool(failed or not delayed)
    if has_failed:
        _flag_failure(message, failed)
    return message.address


def _find_reported_message(report: str) -> Message | None:
    """The report also quotes the thread's earlier ids. The mail that bounced is the latest."""
    outbound = Message.objects.filter(direction=Message.Direction.OUT)
    return outbound.filter(mail_id__in=mail_ids_in(report)[:200]).last()


def _flag_failure(message: Message, failed_addresses: set[str]) -> None:
    ticket = lock_ticket(message.ticket_id)
    if failed_addresses and failed_addresses <= set(message.cc):
        add_note(ticket, "A copy of our reply to a participant bounced.")
        return
    standing = ticket.messages.filter(pk=message.pk).exclude(delivery=Message.Delivery.FAILED)
    if standing.update(delivery=Message.Delivery.FAILED):
        flag_delivery_failure(
            ticket,
            f"Our reply to {message.address} bounced.",
            is_acknowledgment=message.kind == Message.Kind.HOLDING,
        )
