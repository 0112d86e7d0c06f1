"""Checks of a real installation. Each says what it saw, or raises Refused with how to fix it."""

import imaplib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from django.conf import settings
from django.core.mail import mailers

from agent.live import model_in_use
from agent.probing import probe_models
from agent.providers import CREDENTIAL_SETTINGS
from agent.stops import ModelTrouble, Stop
from approvals.models import Limit, ToolServer
from approvals.remote import refresh
from billing.models import Payment
from core.errors import Refused
from core.formats import count
from core.mail import describe_mail_error
from core.model_access import is_model_configured
from core.models import Levers, User
from core.money import Money
from desk.serving import missing_parts
from evals.backtest import QUARTER, agents_drafts, agreement
from memory.embedding import embed
from memory.models import Policy
from tickets.mail import imap, sending
from tickets.mail.presets import server_settings
from tickets.models import Channel, Mailbox


class NotSetUp(Refused):
    """Interlock works without it."""


@dataclass(frozen=True)
class Result:
    state: Literal["ok", "not set up", "failed"]
    text: str


def run_check(name: str) -> Result:
    try:
        return Result("ok", CHECKS[name]())
    except Refused as error:
        return Result("not set up" if isinstance(error, NotSetUp) else "failed", str(error))


def check_model() -> str:
    if not is_model_configured():
        raise Refused(
            "Set ANTHROPIC_API_KEY or INTERLOCK_MODEL_PROVIDER. "
            "Until then playbook rules draft, and every reply waits."
        )
    model = model_in_use(Levers.current().pinned_model)
    try:
        cents = probe_models(model)
    except ModelTrouble as error:
        raise Refused(
            f"{error} Check {CREDENTIAL_SETTINGS[settings.MODEL_PROVIDER]}, the account's "
            f"spend limit, and that it may use {model} and {settings.SMALL_MODEL}."
        ) from error
    except Stop as stop:
        raise Refused(f"{stop.detail} If you have added tools, check their schemas.") from stop
    return (
        f"{model} and {settings.SMALL_MODEL} take our tools at {settings.MODEL_PROVIDER_NAME}. "
        f"This cost {cents:.1f} cents."
    )


def check_mail() -> str:
    mailboxes = list(Mailbox.objects.filter(active=True))
    for mailbox in mailboxes:
        try:
            if mailbox.provider != Mailbox.Provider.WEBHOOK:
                with imap.signed_in(mailbox):
                    pass
            elif not settings.ANYMAIL.get("WEBHOOK_SECRET"):
                raise Refused("its webhook is closed until ANYMAIL_WEBHOOK_SECRET is set")
            if server_settings(mailbox).smtp_url:
                sending.send_through(mailbox)
            elif not settings.MAILERS:
                raise Refused("it has no SMTP server, and EMAIL_URL is not set")
        except (Refused, OSError, imaplib.IMAP4.error) as error:
            raise Refused(f"{mailbox.address}: {error}. See Mailboxes in the admin.") from error
    if settings.MAILERS:
        try:
            with mailers.default:
                pass
        except OSError as error:
            raise Refused(
                f"The mail server failed ({describe_mail_error(error)}). Check EMAIL_URL."
            ) from error
    if not mailboxes:
        raise NotSetUp("No mail comes in until you add a mailbox in the admin.")
    return f"Signed in for {', '.join(mailbox.address for mailbox in mailboxes)}. Nothing was sent."


def check_ledger() -> str:
    summary = "Payments are loaded."
    if settings.STRIPE_API_KEY:
        summary = _check_stripe()
    elif Payment.objects.filter(processor="stripe").exists():
        raise Refused("Some payments were made through Stripe. Set STRIPE_API_KEY.")
    if not Payment.objects.exists():
        raise NotSetUp("There are no payments yet. Run sync_stripe or import_ledger.")
    return summary


def _check_stripe() -> str:
    from billing.stripe import guests, permissions

    if missing := permissions.find_missing_permissions():
        raise Refused(f"STRIPE_API_KEY lacks permission to {', '.join(missing)}.")
    if not settings.STRIPE_WEBHOOK_SECRET:
        raise Refused("Set STRIPE_WEBHOOK_SECRET, or new charges and disputes will be missed.")
    sentences = ["Stripe answers, and payments are loaded.", guests.describe_unmatched_payments()]
    if missing := permissions.find_missing_read_permissions(permissions.OPTIONAL_RESOURCES):
        sentences.append(f"Optional permissions that STRIPE_API_KEY lacks: {', '.join(missing)}.")
    return " ".join(filter(None, sentences))


def check_policies() -> str:
    try:
        embed("test")
    except Refused as error:
        raise Refused(f"Search goes by words alone: {error}. Allow huggingface.co.") from error
    if not (documents := Policy.get_searchable().count()):
        raise NotSetUp("Questions on policy go to a person until you run import_policies.")
    return f"{count(documents, 'document')} can be searched."


def check_limits() -> str:
    limits = {limit.currency: Money(limit.automatic, limit.currency) for limit in Limit.in_force()}
    recent = Payment.objects.order_by("-pk").values_list("currency", flat=True)[:10_000]
    if without := sorted(set(recent) - set(limits)):
        raise NotSetUp(
            f"Every refund in {', '.join(without)} waits for a person until you add limits."
        )
    return (
        f"Proven refunds are automatic up to {' and '.join(map(str, limits.values()))} a customer."
    )


def check_team() -> str:
    approvers = User.objects.with_perm("approvals.decide_proposal")
    told = User.objects.with_perm("core.change_levers").exclude(email="")
    if not (settings.NOTIFY_WEBHOOK or (settings.MAILERS and told.exists())):
        raise NotSetUp(
            "No alert can reach anyone. Set INTERLOCK_NOTIFY_WEBHOOK, or set EMAIL_URL and give "
            "someone on call an address."
        )
    return f"{count(approvers.count(), 'user')} can approve, and alerts have somewhere to go."


def check_shadow_mode() -> str:
    channels = list(Channel.objects.filter(active=True))
    if not channels:
        raise NotSetUp("There is no mailbox or widget yet. Each starts in shadow mode.")
    states = (
        f"{one} {'waits for a click' if one.shadow else 'answers by itself'}" for one in channels
    )
    seen = agreement(agents_drafts(), over=QUARTER)
    return f"{'; '.join(states)}.{f' {seen}.' if seen.decisions else ''}"


def check_live() -> str:
    if not Levers.current().live:
        raise NotSetUp(
            "Not live: every action through a real processor or shop waits for approval. "
            "A lead goes live under Set-up, or with: interlock levers --live"
        )
    return "Live: real processors and shops are used without approval, within the limits."


def check_tool_servers() -> str:
    for server in (servers := ToolServer.objects.all()):
        refresh(server)
        server.refresh_from_db()
        if server.problem:
            raise Refused(f"{server}: {server.problem} Check its URL and token in the admin.")
    if not servers:
        raise NotSetUp("There are none.")
    return f"{count(len(servers), 'server')} answered."


def check_workers() -> str:
    if missing := missing_parts():
        raise Refused(f"Not running: {', '.join(missing)}. Start them with interlock up.")
    return "All are running."


CHECKS: dict[str, Callable[[], str]] = {
    "Model": check_model,
    "Mail": check_mail,
    "Ledger": check_ledger,
    "Policies": check_policies,
    "Limits": check_limits,
    "Team": check_team,
    "Shadow mode": check_shadow_mode,
    "MCP servers": check_tool_servers,
    "Workers": check_workers,
    "Going live": check_live,
}
