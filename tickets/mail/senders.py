"""Who wrote a mail, to whom, and whether the shop's own receiving server vouches for that."""

import re
from dataclasses import dataclass

from tickets.mail.addresses import (
    ADDRESS_PATTERN,
    is_no_reply_address,
    parse_addresses,
    strip_subaddress,
)
from tickets.mail.authentication_results import is_vouched_for
from tickets.mail.reading import Mail
from tickets.models import Relay

_IN_A_FORWARD = re.compile(
    rf"^[>* ]*(?:from|von|de|van|da) ?:.{{0,200}}?\b({ADDRESS_PATTERN})",
    re.IGNORECASE | re.MULTILINE,
)
_IN_A_FORM = re.compile(
    rf"^[* ]*(?:your )?(?:e-?mail|from)[\w *]{{0,12}}:[\s*<]*({ADDRESS_PATTERN})",
    re.IGNORECASE | re.MULTILINE,
)
_LIST_HEADERS = ("mailing-list", "list-post", "x-beenthere", "sender")
MAX_SEARCHED_LENGTH = 20_000


@dataclass(frozen=True)
class Sender:
    address: str
    verified: bool


def is_authenticated(mail: Mail, *, server_id: str) -> bool:
    return is_vouched_for(mail.sender, mail.header("authentication-results"), server_id)


def get_relayed_sender(mail: Mail, *, server_id: str, own: dict[str, str]) -> Sender:
    """Return who wrote a mail that one of the shop's `own` addresses sent on."""
    kind = own[mail.sender]
    if not kind:
        return Sender(find_form_writer(mail, own), verified=False)
    address = next((one for one in _get_original_senders(mail, kind) if one not in own), "")
    # A group reports how it found the original. Were there two reports, one would be the sender's.
    reports = mail.headers.get("x-original-authentication-results", [])
    return Sender(
        address,
        verified=kind == Relay.Kind.GROUP
        and len(reports) == 1
        and is_authenticated(mail, server_id=server_id)
        and is_vouched_for(address, reports[0], server_id),
    )


def find_form_writer(mail: Mail, own: dict[str, str]) -> str:
    """Return the writer's address if `mail` is from a contact form that nobody has listed."""
    if mail.header("list-post"):
        return ""  # Its Reply-To is the list.
    candidates = get_header_addresses(mail, "reply-to")
    if mail.sender in own or is_no_reply_address(mail.sender):
        candidates += _find_in_text(_IN_A_FORM, mail)
    return next((one for one in candidates if one not in own and not is_no_reply_address(one)), "")


def is_bulk(mail: Mail, own: dict[str, str]) -> bool:
    """Whether it came from a list or in bulk, and not through one of the shop's own relays."""
    if mail.sender in own:
        return False
    lists = " ".join(mail.header(name) for name in _LIST_HEADERS).lower()
    if any(own.get(one) == Relay.Kind.GROUP for one in re.findall(ADDRESS_PATTERN, lists)):
        return False
    precedence = mail.header("precedence").lower()
    return precedence in {"bulk", "list", "junk"} or bool(mail.header("list-id"))


def is_shop_only_in_copy(mail: Mail, own: dict[str, str]) -> bool:
    to, cc = get_header_addresses(mail, "to"), get_header_addresses(mail, "cc")
    shop = _get_shop_recipients(mail, own)
    return bool(to and shop & set(cc) and not shop & set(to))


def get_copied_addresses(mail: Mail, own: dict[str, str]) -> list[str]:
    """Return the recipients of `mail` other than the shop."""
    shop = _get_shop_recipients(mail, own)
    # If no recipient is known as the shop's, the To address is an alias that forwards to it.
    recipients = get_header_addresses(mail, *(("to", "cc") if shop else ("cc",)))
    return [one for one in recipients if one not in shop and not is_no_reply_address(one)]


def get_header_addresses(mail: Mail, *names: str) -> list[str]:
    return parse_addresses(value for name in names for value in mail.headers.get(name, []))


def _get_shop_recipients(mail: Mail, own: dict[str, str]) -> set[str]:
    known = {*own, *get_header_addresses(mail, "delivered-to", "x-original-to")}
    recipients = get_header_addresses(mail, "to", "cc")
    return {one for one in recipients if one in known or strip_subaddress(one) in known}


def _get_original_senders(mail: Mail, kind: str) -> list[str]:
    if kind == Relay.Kind.GROUP:
        return get_header_addresses(mail, "x-original-from", "x-original-sender", "reply-to")
    if kind == Relay.Kind.FORWARDER:
        return _find_in_text(_IN_A_FORWARD, mail)
    candidates = get_header_addresses(mail, "reply-to") + _find_in_text(_IN_A_FORM, mail)
    return [address for address in candidates if not is_no_reply_address(address)]


def _find_in_text(pattern: re.Pattern[str], mail: Mail) -> list[str]:
    return [address.lower() for address in pattern.findall(mail.whole_text[:MAX_SEARCHED_LENGTH])]
