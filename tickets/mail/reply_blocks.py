"""Decides from a mail's headers whether the reply to it needs approval."""

from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from django.utils import timezone

from tickets.mail.addresses import is_no_reply_address
from tickets.mail.reading import Mail
from tickets.mail.senders import get_header_addresses, is_bulk, is_shop_only_in_copy
from tickets.models import Message, Relay

Reason = Message.ReplyBlockReason

MAX_MAIL_AGE = timedelta(days=14)


def find_reply_block_reason(
    mail: Mail, *, writer: str, own: dict[str, str], received_at: datetime | None
) -> str:
    """Return a `Message.ReplyBlockReason` for a reply to `writer`, or an empty string."""
    if is_bulk(mail, own):
        return Reason.BULK
    if _is_machine_generated(mail, writer, own):
        return Reason.MACHINE_GENERATED
    if is_shop_only_in_copy(mail, own):
        return Reason.ONLY_IN_COPY
    if received_at and _is_old(mail, received_at):
        return Reason.OLD_MAIL
    return ""


def _is_machine_generated(mail: Mail, writer: str, own: dict[str, str]) -> bool:
    if own.get(mail.sender) == Relay.Kind.FORM:
        return False
    # An address that was found only in the text of an unlisted sender's mail may be anyone's.
    is_writer_guessed = not own.get(mail.sender) and writer not in {
        mail.sender,
        *get_header_addresses(mail, "reply-to"),
    }
    return bool(mail.robot) or is_no_reply_address(writer) or is_writer_guessed


def _is_old(mail: Mail, received_at: datetime) -> bool:
    """The Date header counts too: some clients reset `received_at` when they move a mail."""
    try:
        written_at = parsedate_to_datetime(mail.header("date"))
    except ValueError, OverflowError:
        written_at = received_at
    written_at = written_at.replace(tzinfo=written_at.tzinfo or UTC)
    return min(written_at, received_at) < timezone.now() - MAX_MAIL_AGE
