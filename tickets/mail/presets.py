"""A mailbox's server settings: its own where it has them, else its provider's."""

from dataclasses import dataclass, fields, replace

from tickets.models import Mailbox

# Microsoft's Authentication-Results header names no server.
NO_SERVER_ID = "(microsoft)"


@dataclass(frozen=True)
class ServerSettings:
    username: str = ""
    smtp_username: str = ""
    imap_url: str = ""
    smtp_url: str = ""
    server_id: str = ""
    oauth_authorize_url: str = ""
    oauth_token_url: str = ""
    oauth_scope: str = ""


def server_settings(mailbox: Mailbox) -> ServerSettings:
    tenant = f"https://login.microsoftonline.com/{mailbox.address.rpartition('@')[2]}/oauth2/v2.0"
    presets: dict[str, ServerSettings] = {
        Mailbox.Provider.GOOGLE: ServerSettings(
            imap_url="imaps://imap.gmail.com",
            smtp_url="smtps://smtp.gmail.com",
            server_id="mx.google.com",
            oauth_authorize_url="https://accounts.google.com/o/oauth2/v2/auth",
            oauth_token_url="https://oauth2.googleapis.com/token",
            oauth_scope="https://mail.google.com/",
        ),
        Mailbox.Provider.MICROSOFT: ServerSettings(
            imap_url="imaps://outlook.office365.com",
            smtp_url="smtp://smtp.office365.com:587",
            server_id=NO_SERVER_ID,
            oauth_authorize_url=f"{tenant}/authorize",
            oauth_token_url=f"{tenant}/token",
            oauth_scope="offline_access https://outlook.office.com/IMAP.AccessAsUser.All "
            "https://outlook.office.com/SMTP.Send",
        ),
    }
    preset = replace(
        presets.get(mailbox.provider, ServerSettings()),
        username=mailbox.address,
        smtp_username=mailbox.username or mailbox.address,
    )
    own = {field.name: getattr(mailbox, field.name) for field in fields(ServerSettings)}
    return replace(preset, **{name: value for name, value in own.items() if value})
