"""Submits mail to an SMTP server or an Anymail service, and classifies the errors."""

import smtplib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email import policy

from anymail.exceptions import AnymailAPIError, AnymailError
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import EmailMessage, mailers
from django.core.mail.backends import smtp

from core.db import release_connection
from core.jobs import DeliveryRejectedError, DestinationUnavailableError

DEFAULT_DESTINATION = "The mail server"
AUTHENTICATION_REQUIRED, MESSAGE_TOO_LARGE = 530, 552
# Gmail reports its daily sending limit with a 550.
SENDING_LIMIT_STATUS = b"5.4.5"
PERMANENT_API_STATUSES = {400, 413, 422}


def send_with_default_mailer(mail: EmailMessage) -> None:
    if not settings.MAILERS:
        raise DestinationUnavailableError(DEFAULT_DESTINATION, "EMAIL_URL is not set")
    release_connection()
    with classify_mail_errors(DEFAULT_DESTINATION):
        backend = mailers.default
        if isinstance(backend, smtp.EmailBackend):
            with open_smtp_connection(backend):
                submit_mail(backend, mail, destination=DEFAULT_DESTINATION)
            return
        if type(backend).__module__ == "anymail.backends.mailjet":
            mail.extra_headers.pop("Message-ID", None)  # Mailjet rejects a mail that sets it.
        backend.send_messages([mail])
        # Anymail raises only if all recipients are rejected, including those in Cc.
        statuses = getattr(getattr(mail, "anymail_status", None), "recipients", {})
        to_statuses = {statuses[address].status for address in mail.to if address in statuses}
        if to_statuses and to_statuses <= {"rejected", "invalid", "failed"}:
            reason = f"the recipient's status is {', '.join(sorted(to_statuses))}"
            raise DeliveryRejectedError(DEFAULT_DESTINATION, reason)


@contextmanager
def open_smtp_connection(backend: smtp.EmailBackend) -> Iterator[smtplib.SMTP]:
    try:
        backend.open()
        assert backend.connection
        yield backend.connection
    finally:
        with suppress(OSError):  # A failed QUIT must not cause an accepted mail to be sent again.
            backend.close()


def submit_mail(backend: smtp.EmailBackend, mail: EmailMessage, *, destination: str) -> None:
    """Unlike `send_messages`, raise if the server accepts only the recipients in Cc."""
    assert backend.connection
    refused = backend.connection.sendmail(
        backend.prep_address(mail.from_email),
        [backend.prep_address(address) for address in mail.recipients()],
        mail.message(policy=policy.SMTP).as_bytes(),
    )
    if all(backend.prep_address(address) in refused for address in mail.to):
        # Permanent even for a 4xx, because each retry would send the others another copy.
        raise DeliveryRejectedError(
            destination, describe_mail_error(smtplib.SMTPRecipientsRefused(refused))
        )


@contextmanager
def classify_mail_errors(destination: str) -> Iterator[None]:
    """Convert a backend's error to DeliveryRejectedError or DestinationUnavailableError."""
    try:
        yield
    except (OSError, ValueError, AnymailError, ImproperlyConfigured) as error:
        reason = describe_mail_error(error)
        if _is_permanent(error):
            raise DeliveryRejectedError(destination, reason) from error
        if isinstance(error, smtplib.SMTPRecipientsRefused):
            # A separate episode, so that one full mailbox does not mask an outage of the server.
            destination += " (for some recipients)"
        raise DestinationUnavailableError(destination, reason) from error


def describe_mail_error(error: Exception) -> str:
    """Return the server's response, or the client's error if there was no response."""
    match error:
        case smtplib.SMTPRecipientsRefused():
            return "; ".join(_format_response(*response) for response in error.recipients.values())
        case smtplib.SMTPResponseException():
            return _format_response(error.smtp_code, error.smtp_error)
    return str(error) or type(error).__name__


def _format_response(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"


def _is_permanent(error: Exception) -> bool:
    """Return whether `error` is about this mail. One about the account or server can clear."""
    match error:
        case smtplib.SMTPRecipientsRefused():
            return all(_is_permanent_response(*response) for response in error.recipients.values())
        case smtplib.SMTPDataError():
            return _is_permanent_response(error.smtp_code, error.smtp_error)
        case smtplib.SMTPSenderRefused():
            return error.smtp_code == MESSAGE_TOO_LARGE
        case AnymailAPIError():
            return error.status_code in PERMANENT_API_STATUSES
    return not isinstance(error, OSError | ImproperlyConfigured)


def _is_permanent_response(code: int, text: bytes | str) -> bool:
    is_sending_limit = isinstance(text, bytes) and text.startswith(SENDING_LIMIT_STATUS)
    return code >= 500 and code != AUTHENTICATION_REQUIRED and not is_sending_limit
