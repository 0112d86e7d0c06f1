"""Builds the mail and Redis settings from their environment variables."""

from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from core.hosts import needs_tls

# The others drop or reject threading headers, or need packages that are not installed.
ANYMAIL_SERVICES = (
    *("mailgun", "mailjet", "mailtrap", "mandrill", "postal", "postmark", "resend"),
    *("scaleway", "sendgrid", "sparkpost"),
)
SMTP_SCHEMES = ("smtp", "smtps", "smtp+tls", "smtp+ssl", "smtp+insecure")
IMPLICIT_TLS_PORT = 465


def build_anymail_mailer(service: str) -> dict[str, Any]:
    if service not in ANYMAIL_SERVICES:
        raise ImproperlyConfigured(
            f"ANYMAIL_SERVICE is {service!r}, expected one of: {', '.join(ANYMAIL_SERVICES)}. "
            "For another service, unset it and set EMAIL_URL to the service's SMTP server."
        )
    return {"BACKEND": f"anymail.backends.{service}.EmailBackend"}


def build_smtp_mailer(email_url: str) -> dict[str, Any]:
    """`smtp://` with credentials requires TLS unless the host is loopback."""
    url = urlsplit(email_url)
    if url.scheme not in SMTP_SCHEMES or not url.hostname:
        raise ImproperlyConfigured(
            f"EMAIL_URL must have a host and one of these schemes: {', '.join(SMTP_SCHEMES)}."
        )
    if url.scheme == "smtp":
        is_encrypted = bool(url.username) and needs_tls(url.hostname)
    else:
        is_encrypted = url.scheme != "smtp+insecure"
    use_ssl = url.scheme == "smtp+ssl" or (is_encrypted and url.port == IMPLICIT_TLS_PORT)
    return {
        "BACKEND": "django.core.mail.backends.smtp.EmailBackend",
        "OPTIONS": {
            "host": url.hostname,
            "port": url.port or (25 if url.scheme == "smtp" else None),
            "username": unquote(url.username or ""),
            "password": unquote(url.password or ""),
            "use_tls": is_encrypted and not use_ssl,
            "use_ssl": use_ssl,
            "timeout": 30,
        },
    }


def require_redis_certificate(redis_url: str) -> str:
    """Default `ssl_cert_reqs` to `required`. Without it, Celery accepts any certificate."""
    url = urlsplit(redis_url)
    if url.scheme != "rediss" or "ssl_cert_reqs" in parse_qs(url.query):
        return redis_url
    return url._replace(query=f"{url.query}&ssl_cert_reqs=required".lstrip("&")).geturl()
