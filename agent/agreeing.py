"""With `Rules.needs_yes`, code states the staged actions and asks for the customer's consent."""

from agent.context import Context
from approvals.gate import judge
from approvals.verdicts import Tier

STAFF_DECISION_NOTICE = "If you agree, a member of our team will review it and decide."


def request_consent(context: Context, *, is_hand_off: bool = False) -> bool:
    """Replace actions that lack consent, and the reply, with a request for it.

    Returns whether it did. No tier is exempt: an approval does not stand in for consent.
    """
    facts, intents = context.brief.facts, context.intents
    if not (facts.rules.needs_yes and intents):
        return False
    stated = [intent.model_dump_json() for intent in intents]
    if context.said_yes and set(stated) <= set(context.brief.awaiting_yes):
        return False
    lines = ["This is what we would do:", *(f"- {intent.details(facts)}" for intent in intents)]
    if is_hand_off or judge(facts, intents).tier == Tier.PERSON:
        lines.append(STAFF_DECISION_NOTICE)
    context.reply = "\n".join([*lines, 'Shall we go ahead? Please answer "yes".'])
    context.intents, context.stated, context.cited = [], stated, []
    return True
