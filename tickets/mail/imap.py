"""Reads a mailbox over IMAP, read-only: nothing is deleted, moved or marked as seen."""

import imaplib
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from core.db import release_connection
from core.hosts import needs_tls
from core.jobs import TryLater
from core.leases import Lease
from tickets.jobs import POLL, REFETCH_MAIL
from tickets.mail.accepting import accept_from, accept_unfetched
from tickets.mail.health import note_problem
from tickets.mail.oauth import SignInFailed, xoauth2
from tickets.mail.presets import server_settings
from tickets.mail.reading import MAX_BYTES
from tickets.models import Mailbox

TIMEOUT_SECONDS = 60
BATCH = 200
REFETCH_INTERVAL = timedelta(minutes=5)


def poll_all() -> None:
    for pk in _polled().values_list("pk", flat=True):
        POLL.enqueue(pk)


def poll(lease: Lease) -> None:
    for mailbox in _polled().filter(pk=lease.subject):
        try:
            with signed_in(mailbox) as client:
                _read_new(mailbox, client)
        except SignInFailed as error:
            note_problem(mailbox, str(error), urgent=True)
        except (TryLater, OSError, imaplib.IMAP4.error) as error:
            note_problem(mailbox, f"the server could not be read ({error})"[:300], urgent=False)


def refetch_mail(lease: Lease) -> None:
    """Retry a FETCH that the server refused. The subject is `mailbox id/UIDVALIDITY/UID`."""
    mailbox_id, validity, uid = map(int, lease.subject.split("/"))
    delay = REFETCH_INTERVAL.total_seconds()
    if mailbox := _polled().filter(pk=mailbox_id).first():
        try:
            with signed_in(mailbox) as client:
                # After a renumbering, `uid` identifies another mail.
                if _select_inbox(client) == validity and _fetch_mail(mailbox, client, uid):
                    return
        except (SignInFailed, OSError, imaplib.IMAP4.error) as error:
            raise TryLater(f"FETCH of UID {uid} failed: {error}", seconds=delay) from error
    raise TryLater(f"UID {uid} is not available.", seconds=delay)


def give_up_refetch(lease: Lease, reason: str) -> None:
    mailbox_id, _, uid = lease.subject.partition("/")
    for mailbox in Mailbox.objects.filter(pk=int(mailbox_id)):
        accept_unfetched(mailbox, uid)


def _polled() -> QuerySet[Mailbox]:
    if settings.SAMPLE_SHOP:
        return Mailbox.objects.none()  # Real mail must not meet sample customers.
    return Mailbox.objects.filter(active=True).exclude(provider=Mailbox.Provider.WEBHOOK)


@contextmanager
def signed_in(mailbox: Mailbox) -> Iterator[imaplib.IMAP4]:
    server = server_settings(mailbox)
    token = xoauth2(mailbox, username=server.username).encode() if mailbox.oauth_client_id else None
    release_connection()
    client = _connect(server.imap_url)
    try:
        try:
            if token:
                answers = iter([token])  # A second challenge holds an error, and takes no answer.
                client.authenticate("XOAUTH2", lambda challenge: next(answers, b""))
            else:
                client.login(server.username, mailbox.password)
        except client.abort:
            raise
        except (client.error, ValueError) as error:
            response = str(error)[:200] if isinstance(error, client.error) else "invalid characters"
            raise SignInFailed(f"the IMAP server refused its sign-in ({response})") from error
        yield client
    finally:
        with suppress(OSError, client.error):
            client.logout()


def _connect(address: str) -> imaplib.IMAP4:
    url = urlsplit(address)
    host = url.hostname or ""
    # imaplib's own default does not check certificates.
    if url.scheme == "imaps":
        context = ssl.create_default_context()
        return imaplib.IMAP4_SSL(
            host, url.port or 993, ssl_context=context, timeout=TIMEOUT_SECONDS
        )
    client = imaplib.IMAP4(host, url.port or 143, timeout=TIMEOUT_SECONDS)
    if needs_tls(host):
        client.starttls(ssl.create_default_context())
    return client


def _read_new(mailbox: Mailbox, client: imaplib.IMAP4) -> None:
    started, row = timezone.now(), Mailbox.objects.filter(pk=mailbox.pk)
    validity = _select_inbox(client)
    if validity != mailbox.uid_validity:
        # A new mailbox, or one that the server has renumbered. What we already have is a repeat.
        mailbox.last_uid = _last_uid_before(client, mailbox)
        row.update(uid_validity=validity, last_uid=mailbox.last_uid)
    uids = [
        uid for uid in _search(client, f"UID {mailbox.last_uid + 1}:*") if uid > mailbox.last_uid
    ]
    for uid in uids[:BATCH]:
        if not _fetch_mail(mailbox, client, uid):
            # A job of its own, so that this mail delays none behind it.
            REFETCH_MAIL.enqueue(
                f"{mailbox.pk}/{validity}/{uid}", at=timezone.now() + REFETCH_INTERVAL
            )
        row.update(last_uid=uid)
    if len(uids) > BATCH:
        POLL.enqueue(mailbox.pk)
    else:
        row.update(polled_at=started, problem="", alerted=False)
    release_connection()


def _select_inbox(client: imaplib.IMAP4) -> int:
    """Open the inbox read-only, and return its UIDVALIDITY."""
    _data(client.select("INBOX", readonly=True))
    return int(client.response("UIDVALIDITY")[1][0])


def _fetch_mail(mailbox: Mailbox, client: imaplib.IMAP4, uid: int) -> bool:
    """Fetch and accept the mail `uid` if it still exists. Return False if the server refuses."""
    release_connection()
    status, parts = client.uid("FETCH", str(uid), f"(INTERNALDATE BODY.PEEK[]<0.{MAX_BYTES + 1}>)")
    if status != "OK":
        return False
    for part in parts:
        if isinstance(part, tuple):
            accept_from(mailbox, part[1], received_at=_parse_internal_date(parts))
    return True


def _parse_internal_date(parts: list[Any]) -> datetime | None:
    """Return the INTERNALDATE of a FETCH response. It may precede or follow the body."""
    for part in filter(None, parts):
        attributes = part[0] if isinstance(part, tuple) else part
        if match := re.search(rb'INTERNALDATE " ?([^"]+)"', attributes):
            with suppress(ValueError):
                return datetime.strptime(match[1].decode(), "%d-%b-%Y %H:%M:%S %z")
    return None


def _last_uid_before(client: imaplib.IMAP4, mailbox: Mailbox) -> int:
    """Just below the first mail that came after the mailbox was added or, later, last read."""
    since = mailbox.created_at.replace(microsecond=0)
    if mailbox.polled_at:
        since = max(since, mailbox.polled_at - timedelta(days=1))
    newest = max(_search(client, "UID *"), default=0)
    # The server compares only days, in a zone of its own.
    for uid in _search(client, f"SINCE {since - timedelta(days=2):%d-%b-%Y}"):
        received_at = _parse_internal_date(_data(client.uid("FETCH", str(uid), "(INTERNALDATE)")))
        if received_at and received_at >= since:
            return uid - 1
    return newest


def _search(client: imaplib.IMAP4, criteria: str) -> list[int]:
    return sorted(int(uid) for uid in (_data(client.uid("SEARCH", criteria))[0] or b"").split())


def _data(answer: tuple[str, list[Any]]) -> list[Any]:
    status, data = answer
    if status != "OK":
        raise imaplib.IMAP4.error(f"it answered {status}")
    return data
