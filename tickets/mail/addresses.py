"""Extracts and classifies mail addresses."""

import re
from collections.abc import Iterable
from email.utils import getaddresses

ADDRESS_PATTERN = r"[\w.+'-]{1,64}@[\w-]+(?:\.[\w-]+)+"
_NO_REPLY = re.compile(
    r"(?:^|[._+-])(?:no|do[._-]?not|dont|ne[._-]?pas)[._-]?(?:reply|repondre|responder)"
    r"|^mailer-daemon$"
)


def parse_addresses(header_values: Iterable[str]) -> list[str]:
    """Return the distinct well-formed addresses in `header_values`, in lower case."""
    found = (address.lower() for value in header_values for _, address in getaddresses([value]))
    return [address for address in dict.fromkeys(found) if re.fullmatch(ADDRESS_PATTERN, address)]


def is_no_reply_address(address: str) -> bool:
    return bool(_NO_REPLY.search(address.partition("@")[0]))


def strip_subaddress(address: str) -> str:
    """Return `help@shop.example` for `help+orders@shop.example`."""
    return re.sub(r"\+[^@]*", "", address)
