"""Shows what the agent would do with a message, and changes nothing."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from agent.brief import Brief, brief_for
from agent.conclusions import Conclusion
from agent.context import Context
from agent.loop import converse
from agent.models import Lap
from agent.playbooks import follow_playbooks
from agent.thread import LONGEST_NEW_TURN, Thread, Turn
from billing.account import Account
from evals.variations import DryTape, Purse
from tickets.models import Message, Ticket


@dataclass(frozen=True)
class DryRun:
    ticket: Ticket
    brief: Brief
    conclusion: Conclusion
    laps: list[Lap]
    staff_reply: str = ""

    @property
    def cents(self) -> float:
        return sum(lap.cents for lap in self.laps)

    @property
    def actions(self) -> list[str]:
        return [intent.details(self.brief.facts) for intent in self.conclusion.intents]


def try_message(
    ticket: Ticket,
    text: str,
    *,
    model: str,
    purse: Purse,
    at: datetime | None = None,
    staff_reply: str = "",
) -> DryRun:
    """The ticket need not be stored. Its sender counts as verified."""
    turn = Turn(
        pk=0,
        source="customer",
        at=at or timezone.now(),
        text=text[:LONGEST_NEW_TURN],
        is_truncated=len(text) > LONGEST_NEW_TURN,
        unanswered=True,
    )
    brief = brief_for(ticket, Thread(subject=ticket.subject, turns=(turn,), verified=True))
    if at:
        account = brief.facts.account and _as_it_was(brief.facts.account, at)
        memories = tuple(one for one in brief.facts.memories if one.created_at < at)
        facts = brief.facts.model_copy(update={"now": at, "account": account, "memories": memories})
        brief = brief.model_copy(update={"facts": facts})
    tape = DryTape([], model=model, purse=purse)
    conclusion = (converse if model else follow_playbooks)(Context(brief, tape))
    return DryRun(ticket, brief, conclusion, tape.laps, staff_reply)


def try_past_ticket(ticket: Ticket, *, model: str, purse: Purse) -> DryRun:
    """Its opening, up to the first thing that staff sent."""
    answer = ticket.messages.filter(direction=Message.Direction.OUT).first()
    opening = list(ticket.messages.filter(pk__lt=answer.pk) if answer else ticket.messages.all())
    text = "\n\n".join(f"{message.text}\n{message.quoted_text}".strip() for message in opening)
    return try_message(
        ticket,
        text,
        model=model,
        purse=purse,
        at=opening[-1].created_at,
        staff_reply=answer.text if answer else "",
    )


def _as_it_was(account: Account, at: datetime) -> Account:
    """Without later records. Statuses, and refunds that bear no date, are as they are today."""
    payments = [
        payment.model_copy(
            update={
                "refund_entries": tuple(
                    one
                    for one in payment.refund_entries
                    if not one.created_at or one.created_at < at
                )
            }
        )
        for payment in account.payments
        if payment.captured_at <= at
    ]
    return account.model_copy(
        update={
            "payments": tuple(payments),
            "invoices": tuple(one for one in account.invoices if one.issued_at <= at),
            "orders": tuple(one for one in account.orders if one.placed_at <= at),
        }
    )
