"""Sends one message as mail, through its mailbox's own server or the installation's."""

import smtplib
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends import smtp
from django.db.models import QuerySet

from core.compiled import compiled
from core.db import release_connection
from core.hosts import needs_tls
from core.jobs import DestinationUnavailableError, TryLater
from core.mail import (
    classify_mail_errors,
    open_smtp_connection,
    send_with_default_mailer,
    submit_mail,
)
from tickets.mail.health import get_smtp_destination
from tickets.mail.oauth import SignInFailed, xoauth2
from tickets.mail.presets import server_settings
from tickets.models import Attachment, Mailbox, Message
from tickets.replying import from_address


def send_as_mail(message: Message) -> None:
    """Raises DestinationUnavailableError or DeliveryRejectedError."""
    mail, mailbox = _as_mail(message), message.ticket.mailbox
    if mailbox and server_settings(mailbox).smtp_url and not settings.SAMPLE_SHOP:
        send_through(mailbox, mail)
    else:
        send_with_default_mailer(mail)


def send_through(mailbox: Mailbox, *mails: EmailMessage) -> None:
    """With no mails, it only signs in."""
    server, destination = server_settings(mailbox), get_smtp_destination(mailbox)
    url = urlsplit(server.smtp_url)
    try:
        token = xoauth2(mailbox, username=server.smtp_username) if mailbox.oauth_client_id else ""
    except (SignInFailed, TryLater) as error:
        raise DestinationUnavailableError(destination, str(error)) from error
    release_connection()
    backend = smtp.EmailBackend(
        alias=mailbox.address,
        host=url.hostname,
        port=url.port,
        use_ssl=url.scheme == "smtps",
        use_tls=url.scheme == "smtp" and needs_tls(url.hostname or ""),
        username=server.smtp_username,
        password="" if token else mailbox.password,
        timeout=30,
    )
    with classify_mail_errors(destination), open_smtp_connection(backend) as connection:
        if token:
            connection.ehlo_or_helo_if_needed()
            try:
                connection.auth("XOAUTH2", lambda challenge=None: "" if challenge else token)
            except smtplib.SMTPAuthenticationError:
                # The access token may have been revoked, so the next attempt fetches a new one.
                Mailbox.objects.filter(pk=mailbox.pk).update(access_expires_at=None)
                raise
        for mail in mails:
            submit_mail(backend, mail, destination=destination)


@compiled
def _mails_before(ticket_id: int, message_id: int) -> QuerySet[Message, tuple[str, str]]:
    earlier = Message.objects.filter(ticket=ticket_id, pk__lt=message_id).exclude(mail_id="")
    return earlier.reverse().values_list("mail_id", "direction")[:10]


_attached_to = compiled(lambda message: Attachment.objects.filter(message=message).defer(None))


def _as_mail(message: Message) -> EmailMessage:
    ticket = message.ticket
    thread = _mails_before(ticket.pk, message.pk)[::-1]
    headers = {"Message-ID": message.mail_id}
    if theirs := [mail_id for mail_id, direction in thread if direction == Message.Direction.IN]:
        headers["In-Reply-To"] = theirs[-1]
    # Amazon SES and others replace Message-ID. Replies and bounces still quote References.
    headers["References"] = " ".join([*(mail_id for mail_id, _ in thread), message.mail_id])
    if message.author_id is None:
        headers |= {"Auto-Submitted": "auto-replied", "X-Auto-Response-Suppress": "OOF, AutoReply"}
    subject = ticket.subject or "Your message"
    if message.kind == Message.Kind.CONFIRMATION and not theirs:
        subject = "Please confirm your message"  # A stranger in the chat chose the other one.
    elif ticket.is_anonymous_chat:
        subject = "Your message in our chat"
    elif not subject.lower().startswith("re:"):
        subject = f"Re: {subject}"
    mail = EmailMessage(
        subject,
        message.text,
        from_address(ticket),
        [message.address],
        cc=message.cc,
        headers=headers,
    )
    for attachment in _attached_to(message.pk):
        mail.attach(attachment.name, bytes(attachment.content), attachment.content_type)
    return mail
