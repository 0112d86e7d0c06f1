from agent.context import Context
from agent.toolbox import Kind, tool
from approvals.reply_validation.validator import validate_reply
from core.errors import Refused


@tool(Kind.ENDING, needs_account=False)
def send_reply(context: Context, text: str, cites: tuple[str, ...] = ()) -> str:
    """End with this reply to the customer. It is sent once all staged actions have succeeded.
    `cites` lists the ids of the policy passages that it rests on."""
    if not text.strip():
        raise Refused("The reply is empty.")
    if unknown := [label for label in cites if label not in context.sources]:
        raise Refused(f"You have not been shown a passage {unknown[0][:30]}.")
    cited = [
        source
        for label, source in context.sources.items()
        if label in cites or not (cites and source.is_passage)
    ]
    if violations := validate_reply(text, context.build_validation_context(cited)):
        errors = " ".join(violation.message for violation in violations[:10])
        raise Refused(f"{errors} What was staged stays staged; send a new reply.")
    context.reply, context.cited = text, cited
    return "Held with the staged actions."


@tool(Kind.ENDING, needs_account=False)
def hand_off(context: Context, summary: str) -> str:
    """End by passing the ticket to a person. Say what is asked and what the records show."""
    context.summary = summary[:4000]
    return "Handed off."
