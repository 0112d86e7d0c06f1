"""Takes a message off the list of filtered mail and puts it on a ticket."""

from dataclasses import replace

from django.db import transaction

from core.audit import record
from core.errors import Refused
from core.models import User
from tickets.accepting import is_repeat
from tickets.mail.accepting import Delivery, add_mail_to_ticket
from tickets.mail.reading import read_mail
from tickets.models import FilteredMail, Message, Ticket
from tickets.services.transitions import escalate_ticket, lock_surviving_ticket

NOT_LISTED = "This mail is no longer in the list. It has been released, or it has expired."


def release_filtered_mail(*, filtered_mail_id: int, by: User) -> Ticket:
    """Raises Refused if it has been released already."""
    entry = FilteredMail.objects.filter(pk=filtered_mail_id).first()
    if entry is None:
        raise Refused(NOT_LISTED)
    if entry.message:
        return _release_spam(entry, entry.message, by=by)
    mail = read_mail(bytes(entry.raw))
    # Masking a card number changes the stored bytes, and so their digest.
    mail = replace(mail, digest=entry.digest, problem=entry.problem or mail.problem)
    delivery = Delivery(entry.mailbox, is_vouched=entry.is_vouched, is_released=True)
    with transaction.atomic():
        if is_repeat(mail.digest):
            raise Refused(NOT_LISTED)
        _delete_entry(entry)
        ticket = add_mail_to_ticket(mail, delivery)
        record("mail.released", ticket, by=by, reason=entry.reason)
    return ticket


@transaction.atomic
def _release_spam(entry: FilteredMail, message: Message, *, by: User) -> Ticket:
    """A person gets the ticket, since triage would close it again."""
    ticket = lock_surviving_ticket(message.ticket_id)
    _delete_entry(entry)
    escalate_ticket(ticket, f"{by} released a message from spam.", owner=by)
    # At the ticket's new revision, the message awaits an answer again.
    Message.objects.filter(pk=message.pk).update(
        revision=ticket.revision, reply_block_reason=Message.ReplyBlockReason.RELEASED
    )
    record("mail.released", ticket, by=by, reason=entry.reason)
    return ticket


def _delete_entry(entry: FilteredMail) -> None:
    deleted_count, _ = FilteredMail.objects.filter(pk=entry.pk).delete()
    if not deleted_count:
        raise Refused(NOT_LISTED)
