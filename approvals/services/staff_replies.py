"""Validation of a reply that a person wrote or edited."""

from collections.abc import Sequence

from approvals.facts import Facts
from approvals.intents import AnyIntent
from approvals.models import Proposal
from approvals.reply_validation.context import ValidationContext
from approvals.reply_validation.validator import Violation, ViolationType, validate_reply
from core.errors import Refused
from tickets.models import Message

# A person can know a date, or act outside Interlock, so the other types are warnings on the card.
_BLOCKING_TYPES = {ViolationType.FORMAT, ViolationType.AMOUNT, ViolationType.REFUND_CLAIM}
_EDIT_BLOCKING_TYPES = _BLOCKING_TYPES | {ViolationType.LINK, ViolationType.IDENTIFIER}


def list_reply_violations(
    proposal: Proposal, facts: Facts, intents: Sequence[AnyIntent], *, reply: str, draft: str
) -> list[Violation]:
    """Validate `reply`, which may repeat the ids and dates of `draft` and of the customer."""
    ticket = proposal.ticket
    inbound_messages = ticket.messages.filter(direction=Message.Direction.IN)
    texts = [
        str(ticket.pk),
        ticket.subject,
        draft,
        *map("\n".join, inbound_messages.values_list("text", "quoted_text")),
    ]
    context = ValidationContext(facts, intents, proposal.annex.sources, "\n".join(texts))
    return validate_reply(reply, context)


def check_staff_reply(
    proposal: Proposal, facts: Facts, intents: Sequence[AnyIntent], *, original: Proposal | None
) -> None:
    """Raise Refused if `proposal.reply` has a blocking violation. `original` is what was edited."""
    if not proposal.reply and not intents:
        raise Refused("The reply is empty.")
    draft = original.reply if original else ""
    violations = list_reply_violations(proposal, facts, intents, reply=proposal.reply, draft=draft)
    is_edited_draft = original and original.drafted_by != Proposal.Author.STAFF
    blocking_types = _EDIT_BLOCKING_TYPES if is_edited_draft else _BLOCKING_TYPES
    if errors := [
        violation.message for violation in violations if violation.type in blocking_types
    ]:
        raise Refused(" ".join(errors))
