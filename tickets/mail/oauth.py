"""Signing in to IMAP and SMTP with OAuth 2."""

from datetime import timedelta
from urllib.parse import urlencode

from django.utils import timezone

from core.db import release_connection
from core.errors import Refused
from core.jobs import TryLater
from tickets.mail.presets import server_settings
from tickets.models import Mailbox


class SignInFailed(Refused):
    """Trying again will not help until a person has acted."""


def consent_url(mailbox: Mailbox, *, redirect_uri: str, state: str) -> str:
    server = server_settings(mailbox)
    query = {
        "client_id": mailbox.oauth_client_id,
        "response_type": "code",
        "redirect_uri": redirect_uri,
        "scope": server.oauth_scope,
        "state": state,
        "login_hint": server.smtp_username,  # For a shared mailbox, the delegate consents.
    }
    if mailbox.provider == Mailbox.Provider.GOOGLE:
        query |= {"access_type": "offline", "prompt": "consent"}  # Else it gives no refresh token.
    return f"{server.oauth_authorize_url}?{urlencode(query)}"


def redeem_code(mailbox: Mailbox, *, code: str, redirect_uri: str) -> None:
    _fetch_tokens(mailbox, grant_type="authorization_code", code=code, redirect_uri=redirect_uri)


def xoauth2(mailbox: Mailbox, *, username: str) -> str:
    """The SASL response that both protocols take."""
    expires_at = mailbox.access_expires_at
    if not (mailbox.access_token and expires_at and expires_at > timezone.now()):
        if not mailbox.refresh_token:
            raise SignInFailed("it has not been connected yet")
        _fetch_tokens(mailbox, grant_type="refresh_token", refresh_token=mailbox.refresh_token)
    return f"user={username}\1auth=Bearer {mailbox.access_token}\1\1"


def _fetch_tokens(mailbox: Mailbox, **grant: str) -> None:
    import httpx2

    client = {"client_id": mailbox.oauth_client_id, "client_secret": mailbox.oauth_client_secret}
    release_connection()
    try:
        answer = httpx2.post(
            server_settings(mailbox).oauth_token_url, data=grant | client, timeout=20
        )
        if answer.status_code in {400, 401}:
            raise SignInFailed(
                "its OAuth grant has expired or was refused, so connect it again "
                f"({' '.join(answer.text.split())[:200]})"
            )
        tokens = answer.raise_for_status().json()
        mailbox.access_token = tokens["access_token"]
    except (httpx2.HTTPError, ValueError, KeyError) as error:
        raise TryLater(f"the OAuth server failed ({type(error).__name__})") from None
    # Microsoft replaces the refresh token each time.
    mailbox.refresh_token = tokens.get("refresh_token") or mailbox.refresh_token
    lifetime = timedelta(seconds=int(tokens.get("expires_in", 3600)))
    mailbox.access_expires_at = timezone.now() + lifetime * 0.9
    mailbox.save(update_fields=["access_token", "refresh_token", "access_expires_at"])
