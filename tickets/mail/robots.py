"""Detects mail that a program sent: by RFC 3834 and 3464, and by the habits of other servers."""

import re
from email.message import EmailMessage
from email.message import Message as MimeMessage
from enum import StrEnum, auto

from flufl.bounce import all_failures

# flufl.bounce matches about a hundred patterns against each line.
MAX_REPORT_LENGTH = 200_000

_BOUNCE_SUBJECT = re.compile(
    r"undeliver|returned mail|failure notice|non.?delivery|unzustellbar|non remis|no se puede entr"
    r"|(mail |message )?(delivery (status|fail|has fail|notif|report|delay)|not delivered)",
    re.IGNORECASE,
)
# Matched at the start, so that a person's "Re: Automatic reply: ..." is not.
_AUTO_REPLY_SUBJECT = re.compile(
    r"[\[( ]*(auto(matic|mated)?[ _-]?(reply|response?|svar)|out of (the )?office( auto ?reply)?"
    r"|automatische antwort|abwesenheitsnotiz|r[ée]ponse automatique|respuesta autom[áa]tica"
    r"|risposta automatica|resposta autom[áa]tica|automatisch antwoord|automatiskt? svar)"
    r" *([:\])]|- |re:|until |$)",
    re.IGNORECASE,
)
_AUTO_REPLY_HEADERS = ("X-Autoreply", "X-Autorespond", "X-Autoreply-From", "X-Mail-Autoreply")


class Robot(StrEnum):
    BOUNCE = auto()
    AUTO_REPLY = auto()
    # Any other program's mail, such as a contact form's or a dispute notice.
    GENERATED = auto()


def detect_robot(message: EmailMessage, sender: str, subject: str) -> Robot | None:
    is_report = message.get_content_subtype() == "report"
    report_type = str(message.get_param("report-type")).lower() if is_report else ""
    return_path = _get_header(message, "Return-Path").strip("<> ").partition("@")[0]
    has_null_sender = "Return-Path" in message and return_path in {"", "mailer-daemon"}
    submitted = re.split(r"[;( ]", _get_header(message, "Auto-Submitted"))[0]
    is_generated = submitted not in {"", "no"}
    local_part = sender.partition("@")[0] or _get_header(message, "From")
    has_bounce_subject = bool(_BOUNCE_SUBJECT.match(subject))
    has_bounce_sign = has_null_sender or is_generated or has_bounce_subject
    is_postmaster = local_part.startswith("postmaster")
    if (
        report_type.endswith("delivery-status")
        or "X-Failed-Recipients" in message
        or "mailer-daemon" in local_part
        or (is_postmaster and has_bounce_sign)
        or (has_null_sender and has_bounce_subject)
        # The body alone is not enough: a customer may paste a bounce into a request.
        or ((is_postmaster or has_null_sender or has_bounce_subject) and any(get_failures(message)))
    ):
        return Robot.BOUNCE
    if (
        report_type.endswith("disposition-notification")
        or submitted == "auto-replied"
        or (has_null_sender and (not is_generated or "In-Reply-To" in message))
        or any(name in message for name in _AUTO_REPLY_HEADERS)
        or _get_header(message, "Precedence") == "auto_reply"
        or _AUTO_REPLY_SUBJECT.match(subject)
    ):
        return Robot.AUTO_REPLY
    return Robot.GENERATED if is_generated or is_report else None


def get_failures(message: MimeMessage) -> tuple[set[str], set[str]]:
    """Return the recipients that a delivery report names as delayed, and as failed."""
    try:
        leaves = (part for part in message.walk() if not part.is_multipart())
        if sum(len(part.get_payload()) for part in leaves) > MAX_REPORT_LENGTH:
            return set(), set()
        delayed, failed = (
            {address.decode(errors="replace").lower() for address in addresses if address}
            for addresses in all_failures(message)
        )
    except Exception:  # Its detectors raise arbitrary errors on malformed mail.
        return set(), set()
    return delayed, failed


def _get_header(message: EmailMessage, name: str) -> str:
    return str(message.get(name, "")).strip().lower()
