"""Loads past mail as closed tickets. It starts no run and sends nothing."""

import mailbox
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from datetime import UTC, datetime
from email.utils import getaddresses, parsedate_to_datetime
from enum import StrEnum
from pathlib import Path

from django.db import transaction

from core.errors import Refused
from tickets.accepting import is_repeat
from tickets.linking import identify, own_addresses
from tickets.mail.reading import Mail, TooLarge, read_headers_only, read_mail
from tickets.models import Message, Ticket

type Track = Callable[[list[str]], Iterable[str]]


class ImportResult(StrEnum):
    """What became of one mail. The value is its label in the command's summary."""

    CUSTOMER_MESSAGE = "from customers"
    STAFF_MESSAGE = "from staff"
    DUPLICATE = "already there"
    MISSING_DATE = "left out for having no date"
    TOO_LARGE = "left out as too large"
    AUTOMATED_OR_UNREADABLE = "left out as automatic or unreadable"
    UNMATCHED_REPLY = "left out as answering nothing"


def import_mbox(path: Path, *, staff: Collection[str], track: Track) -> Counter[ImportResult]:
    """`staff` holds addresses, or domains as @shop.example, besides the shop's own."""
    own, counts = own_addresses(), Counter[ImportResult]()
    ours = {*own, *(one.lower() for one in staff)}
    if not path.is_file():
        raise Refused(f"There is no file {path}.")
    with closing(mailbox.mbox(path, create=False)) as box:
        # Exports often put the newest first, and an answer can only join what it answers.
        dates = {
            key: _date(read_headers_only(box.get_bytes(key), problem=None))
            for key in box.iterkeys()
        }
        if not (dated := {key: at for key, at in dates.items() if at}):
            raise Refused(
                f"{path} holds no dated mail. An mbox starts each with a line `From ...`, "
                "and ends its lines with LF or CRLF."
            )
        counts[ImportResult.MISSING_DATE] = len(dates) - len(dated)
        for key in track(sorted(dated, key=dated.__getitem__)):
            try:
                mail = read_mail(box.get_bytes(key))
            except TooLarge:
                counts[ImportResult.TOO_LARGE] += 1
            else:
                by_staff = bool({mail.sender, f"@{mail.sender.rpartition('@')[2]}"} & ours)
                counts[_store(mail, dated[key], by_staff, own)] += 1
    return +counts


@transaction.atomic
def _store(mail: Mail, at: datetime, by_staff: bool, own: dict[str, str]) -> ImportResult:
    if mail.robot or mail.problem or not mail.sender:
        return ImportResult.AUTOMATED_OR_UNREADABLE
    if is_repeat(mail.digest):
        return ImportResult.DUPLICATE
    to = [address.lower() for _, address in getaddresses([mail.header("to")])]
    earlier = Message.objects.filter(
        mail_id__in=mail.references,
        ticket__origin=Ticket.Origin.IMPORTED,
        ticket__contact__in=to if by_staff else [mail.sender],
    )
    ticket = Ticket.objects.filter(pk__in=earlier.values("ticket")).last()
    if ticket is None and by_staff:
        return ImportResult.UNMATCHED_REPLY
    ticket = ticket or Ticket.objects.create(
        origin=Ticket.Origin.IMPORTED,
        status=Ticket.Status.RESOLVED,
        subject=mail.subject,
        contact=mail.sender,
        customer=identify(mail.sender, own)[0],
        created_at=at,
        waiting_since=at,
    )
    outgoing = {
        "direction": Message.Direction.OUT,
        "kind": Message.Kind.REPLY,
        "delivery": Message.Delivery.SENT,
    }
    ticket.messages.create(
        **outgoing if by_staff else {"direction": Message.Direction.IN},
        customer_id=ticket.customer_id,
        revision=0,
        text=mail.text,
        quoted_text=mail.quoted_text,
        address=ticket.contact,
        mail_id=mail.mail_id,
        digest=mail.digest,
        created_at=at,
    )
    return ImportResult.STAFF_MESSAGE if by_staff else ImportResult.CUSTOMER_MESSAGE


def _date(mail: Mail) -> datetime | None:
    try:
        at = parsedate_to_datetime(mail.header("date"))
    except ValueError, OverflowError:
        return None
    return at if at.tzinfo else at.replace(tzinfo=UTC)
