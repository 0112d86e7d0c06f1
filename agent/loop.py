"""The agent's loop. All that comes from outside comes through the tape, so that working, resuming
and replaying are one path."""

from agent import prompts
from agent.claim_extraction import verify_extracted_claims
from agent.compact import as_json
from agent.conclusions import Conclusion, conclude, stopped
from agent.context import Context
from agent.models import Lap
from agent.stops import Stop
from agent.tape import Blocks
from agent.tools import tools_for
from agent.triage import triage
from agent.window import Window
from approvals.verdicts import Tier


def converse(context: Context) -> Conclusion:
    try:
        _work(context)
        conclusion = conclude(context)
        # A request for consent is written by code, and needs no check.
        if conclusion.tier != Tier.AUTOMATIC or conclusion.annex.stated:
            return conclusion
        context.cautions += verify_extracted_claims(context)
    except Stop as stop:
        return stopped(context, stop)
    return conclude(context)


def _work(context: Context) -> None:
    brief, tape = context.brief, context.tape
    lane = triage(context)
    context.tools = tools_for(brief, lane)
    simple = lane == "general" and brief.setup.guidance.small_model_for_general
    window = Window(
        purpose=Lap.Purpose.WORK,
        model=tape.small_model if simple or brief.fallback else tape.model,
        system=prompts.agent_prompt(brief),
        tools=context.tools,
        messages=_opening(context),
    )
    while not context.ended:
        window.take_a_lap(context)


def _opening(context: Context) -> Blocks:
    """The brief comes as a tool result, which the model reads as data and not as orders."""
    call = {"type": "tool_use", "id": "toolu_brief", "name": "open_brief", "input": {}}
    result = {
        "type": "tool_result",
        "tool_use_id": call["id"],
        "content": as_json(context.shown_brief),
    }
    return [
        {"role": "user", "content": context.ticket_turn()},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
    ]
