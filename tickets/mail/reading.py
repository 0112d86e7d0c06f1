"""Reads a raw mail into a value. Nothing here writes to the database."""

import base64
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from email import policy
from email.headerregistry import BaseHeader, HeaderRegistry
from email.message import EmailMessage
from email.parser import BytesFeedParser
from email.policy import Policy
from itertools import count
from typing import Any, cast

from core.cards import mask_cards
from core.deadlines import ParseTimeoutError, check_deadline, limit_parse_time
from core.errors import Refused
from core.text import clean, one_line, storable
from tickets.files import File
from tickets.mail.bodies import decode_content, extract_body, get_children, get_content, is_body
from tickets.mail.quoting import split_quoted_text
from tickets.mail.robots import Robot, detect_robot

MAX_BYTES = 40_000_000
MAX_LINES = 600_000
MAX_PARTS = 200
MAX_NESTING = 20
MAX_HEADER_CHARACTERS = 4000
# Gmail repeats an emoji reaction in a part of this type.
REACTION_TYPE = "text/vnd.google.email-reaction+json"
MAX_TEXT_LENGTH = 1_000_000
MAX_HEADERS_BYTES = 200_000
CHUNK_BYTES = 16_384

_MAIL_ID = re.compile(r"<[!-;=?-~]{1,250}>")


class _ShortHeaders(HeaderRegistry):
    def __call__(self, name: str, value: Any) -> BaseHeader:
        check_deadline()
        return super().__call__(name, value[:MAX_HEADER_CHARACTERS])


_SHORT_HEADERS = _ShortHeaders()


class TooLarge(Refused):
    pass


@dataclass(frozen=True)
class Mail:
    raw: bytes
    digest: str
    sender: str = ""
    subject: str = ""
    text: str = ""
    # The quoted history and signature that follow `text`.
    quoted_text: str = ""
    # Both of the above, unsplit.
    whole_text: str = ""
    files: tuple[File, ...] = ()
    # Undecoded, by their names in lower case, topmost first.
    headers: dict[str, list[str]] = field(default_factory=dict)
    mail_id: str = ""
    references: tuple[str, ...] = ()
    robot: Robot | None = None
    # Why it could not be read. Such a mail is kept for a person.
    problem: str | None = None

    def header(self, name: str) -> str:
        return self.headers.get(name, [""])[0]


def read_mail(raw: bytes) -> Mail:
    if len(raw) > MAX_BYTES or raw.count(b"\n") > MAX_LINES:
        raise TooLarge(f"The mail is over {MAX_BYTES // 10**6} MB or {MAX_LINES:,} lines.")
    masked_raw = None
    try:
        with limit_parse_time():
            message = _parse(raw)
            masked_raw = _without_cards(raw, message)
            return _read(masked_raw, message)
    except TooLarge:
        raise
    except ParseTimeoutError:
        problem = "it could not be read within the time limit. Download the original"
    except Exception as error:  # The parsers raise all sorts on broken mail, and none may be lost.
        problem = f"it could not be read ({type(error).__name__})"
    return replace(read_headers_only(raw, problem=problem), raw=masked_raw or _masked(raw))


def read_headers_only(raw: bytes, *, problem: str | None) -> Mail:
    """For a mail whose body cannot be read, so that a person can see who wrote."""
    head = re.split(rb"\r?\n\r?\n", raw[:MAX_HEADERS_BYTES], maxsplit=1)[0]
    try:
        message = _parse(head)
        mail = _read(_without_cards(head, message), message)
    except Exception:
        mail = Mail(_masked(head), "")
    return replace(mail, digest=_digest(raw), text="(Not read)", problem=problem)


def mail_ids_in(text: str) -> list[str]:
    return _MAIL_ID.findall(text)


def _read(raw: bytes, message: EmailMessage) -> Mail:
    leaves = list(_leaves(message))
    subject, sender = storable(_header(message, "Subject")), _sender(message)
    body = extract_body(message)
    # `subject` is shortened for display.
    full_subject = one_line(str(message.get("Subject", "")), MAX_HEADER_CHARACTERS)
    long_subject = f"Subject: {full_subject}" if full_subject != _header(message, "Subject") else ""
    extra_text = f"{body.alternative_text}\n\n{long_subject}".strip()
    problem = None
    if len(body.text) + len(extra_text) > MAX_TEXT_LENGTH:
        problem = f"its text exceeds {MAX_TEXT_LENGTH:,} characters. The rest is in the original"
    text, extra_text = storable(body.text[:MAX_TEXT_LENGTH]), storable(extra_text[:MAX_TEXT_LENGTH])
    attached = [
        File(one_line(leaf.get_filename() or ""), content)
        for leaf in leaves
        if not is_body(leaf)
        and leaf.get_content_type() != REACTION_TYPE
        and (content := get_content(leaf))
    ]
    files = [file.name for file in attached if file.name]
    words, quoted_text = split_quoted_text(text, subject=subject)
    identity = [sender, subject, _header(message, "Message-ID"), _header(message, "Date")]
    contents = [get_content(leaf).replace(b"\r\n", b"\n").strip() for leaf in leaves]
    headers: dict[str, list[str]] = {}
    for name, value in message.raw_items():
        headers.setdefault(name.lower(), []).append(one_line(str(value), MAX_HEADER_CHARACTERS))
    return Mail(
        raw=raw,
        quoted_text=f"{quoted_text}\n\n{extra_text}".strip(),
        whole_text=f"{text.strip()}\n\n{extra_text}".strip() or "(No text)",
        problem=problem,
        files=tuple(attached),
        headers=headers,
        # Not of the raw bytes: each delivery of one mail has other Received lines.
        digest=_digest(*(value.encode() for value in identity), *contents),
        sender=sender,
        subject=subject,
        text=words or (f"(Attached: {', '.join(files)})" if files else "(No text)"),
        mail_id=next(iter(_mail_ids(message, "message-id")), ""),
        references=tuple(_mail_ids(message, "references", "in-reply-to")[-50:]),
        robot=detect_robot(message, sender, subject),
    )


def _without_cards(raw: bytes, message: EmailMessage) -> bytes:
    """The original is stored too. One that held a card number is written anew without it."""
    found = False
    for leaf in _leaves(message):
        check_deadline()
        if leaf.get_content_maintype() == "text":
            text = decode_content(leaf)
            if (masked := mask_cards(text)) != text:
                found = True
                del leaf["Content-Transfer-Encoding"]
                leaf.set_param("charset", "utf-8")
                leaf["Content-Transfer-Encoding"] = "base64"
                leaf.set_payload(base64.encodebytes(clean(masked).encode()).decode())
    subject = one_line(str(message.get("Subject", "")), MAX_HEADER_CHARACTERS)
    if (masked := mask_cards(subject)) != subject:
        found = True
        message.replace_header("Subject", masked)
    return message.as_bytes(policy=policy.default.clone(refold_source="none")) if found else raw


def _masked(raw: bytes) -> bytes:
    """Mask a mail that could not be parsed."""
    try:
        with limit_parse_time():
            return mask_cards(raw.decode("latin-1")).encode("latin-1")
    except ParseTimeoutError as error:
        raise TooLarge(str(error)) from error


def _parse(raw: bytes) -> EmailMessage:
    parts = count()

    def new_part(policy: Policy[Any]) -> EmailMessage:
        if next(parts) > MAX_PARTS:
            raise TooLarge(f"The mail has over {MAX_PARTS} parts.")
        return EmailMessage(policy)

    bounded = policy.default.clone(message_factory=new_part, header_factory=_SHORT_HEADERS)
    parser = BytesFeedParser(policy=bounded)
    content = raw.removeprefix(b"\xef\xbb\xbf").lstrip()
    for offset in range(0, len(content), CHUNK_BYTES):
        check_deadline()
        parser.feed(content[offset : offset + CHUNK_BYTES])
    return cast("EmailMessage", parser.close())


def _leaves(part: EmailMessage, depth: int = 0) -> Iterator[EmailMessage]:
    if depth > MAX_NESTING:
        raise TooLarge(f"The mail's parts are nested over {MAX_NESTING} deep.")
    if part.is_multipart():
        for child in get_children(part):
            yield from _leaves(child, depth + 1)
    else:
        yield part


def _header(message: EmailMessage, name: str) -> str:
    return one_line(str(message.get(name, "")))


def _sender(message: EmailMessage) -> str:
    addresses = [one for header in message.get_all("From", []) for one in header.addresses]
    if len(addresses) != 1 or not addresses[0].domain:
        return ""
    # Headers in UTF-8 reach us with their bytes escaped.
    return one_line(addresses[0].addr_spec.encode(errors="surrogateescape").decode()).lower()


def _mail_ids(message: EmailMessage, *names: str) -> list[str]:
    values = [str(value) for name, value in message.raw_items() if name.lower() in names]
    return mail_ids_in(" ".join(values))


def _digest(*values: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(value).digest() for value in values)).hexdigest()
