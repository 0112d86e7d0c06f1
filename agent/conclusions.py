"""How a run ends, and who must look at it."""

import textwrap
from collections.abc import Iterator

from agent.agreeing import request_consent
from agent.context import Context
from agent.models import Ending
from agent.stops import Stop
from approvals.annex import Annex
from approvals.gate import judge
from approvals.intents import AnyIntent
from approvals.verdicts import Ruling, Tier
from core.values import Value
from tickets.lanes import Lane

NEED_NO_ANSWER = (Ending.THANKS, Ending.SPAM)
CONSENT_MISSING = "The customer has not agreed to the staged actions, so approving only asks them."


class Conclusion(Value):
    ending: Ending
    tier: Tier
    intents: tuple[AnyIntent, ...] = ()
    reply: str = ""
    annex: Annex = Annex()
    cautions: tuple[Ruling, ...] = ()
    lane: Lane | None = None
    # What it tried that nobody may do.
    refusals: tuple[str, ...] = ()
    # For the person who gets the ticket.
    summary: str = ""


def conclude(context: Context) -> Conclusion:
    if context.summary is not None:
        return stopped(context, Stop(Ending.HANDED_OFF, context.summary))
    request_consent(context)
    cautions = tuple(Ruling(tier=Tier.APPROVAL, rule=rule) for rule in _reasons_to_wait(context))
    return Conclusion(
        ending=Ending.REPLIED,
        tier=judge(context.brief.facts, context.intents, cautions, assume_live=True).tier,
        intents=tuple(context.intents),
        reply=context.reply or "",
        annex=Annex(
            sources=tuple(context.cited), claims=tuple(context.claims), stated=tuple(context.stated)
        ),
        cautions=cautions,
        lane=context.lane,
        refusals=tuple(context.refusals),
    )


def stopped(context: Context, stop: Stop) -> Conclusion:
    """A person gets the ticket, with whatever was staged for them to judge."""
    summary = stop.detail or f"{stop.ending.label}."
    if stop.ending in NEED_NO_ANSWER:
        return Conclusion(ending=stop.ending, tier=Tier.AUTOMATIC, summary=summary)
    if stop.ending != Ending.HANDED_OFF:
        asked = textwrap.shorten(context.brief.asked[:1000], 200, placeholder="…")
        summary = " ".join(
            filter(None, [f"{stop.ending.label}.", stop.detail, f'The customer wrote: "{asked}"'])
        )
    summary += "".join(f" Refused: {rule}" for rule in dict.fromkeys(context.refusals))
    rules, reply, annex = ["The agent left the decision to a person."], "", Annex()
    if request_consent(context, is_hand_off=True):
        rules.append(CONSENT_MISSING)
        reply, annex = context.reply or "", Annex(stated=tuple(context.stated))
    return Conclusion(
        ending=stop.ending,
        tier=Tier.PERSON,
        intents=tuple(context.intents),
        reply=reply,
        annex=annex,
        cautions=tuple(Ruling(tier=Tier.PERSON, rule=rule) for rule in rules),
        summary=summary,
        lane=context.lane,
        refusals=tuple(context.refusals),
    )


def _reasons_to_wait(context: Context) -> Iterator[str]:
    yield from context.cautions
    if context.refusals:
        yield f"The model tried something that nobody may do. {context.refusals[0]}"
    if context.brief.thread.has_staff_note:
        yield "It was drafted after a note from staff."
    if context.brief.thread.cut_short:
        yield "The customer wrote more than the agent could read."
