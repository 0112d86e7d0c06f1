"""Creates, replaces, schedules and withdraws proposals. The caller must hold the ticket's lock."""

from collections.abc import Sequence
from typing import Any

from django.utils import timezone
from django.utils.text import capfirst

from approvals.annex import Annex
from approvals.evidence import Line, SharedLabel
from approvals.facts import Facts
from approvals.gate import is_automatic_but_for_size, judge
from approvals.intents import AnyIntent, read_intent
from approvals.jobs import EXECUTE
from approvals.models import Action, Proposal
from approvals.models.proposals import actions_of
from approvals.rejudging import find_changed_preconditions, fresh_facts
from approvals.services.return_settlements import (
    find_refunded_returns,
    get_return_cautions,
    update_return_settlements,
)
from approvals.services.staff_replies import check_staff_reply
from approvals.settling import DECISION, finish
from approvals.verdicts import Ruling, Tier
from core.audit import record
from core.errors import Refused
from core.models import User
from core.text import clean
from tickets.models import Ticket
from tickets.replying import get_auto_reply_block_reason, require_recipient
from tickets.services.transitions import escalate_ticket, wait_for_approval, wait_for_execution

Status = Proposal.Status

# A replacement starts with the defaults of these fields, and copies every other field.
LIFECYCLE_FIELDS = {"id", "created_at", "reminded_at", "outcome", *DECISION}


def create_proposal(
    *,
    ticket: Ticket,
    facts: Facts,
    intents: Sequence[AnyIntent],
    reply: str,
    drafted_by: str,
    cautions: Sequence[Ruling] = (),
    annex: Annex = Annex(),  # noqa: B008
    summary: str = "",
    answers_messages: bool = True,
    by: User | None = None,
) -> Proposal:
    """Authorize and store a proposal. Raises Refused if nobody may execute `intents`.

    Without `by`, it is routed by its verdict, and `summary` is the note for staff if it is
    referred. With `by`, it stays undecided until the caller passes it to `schedule_execution`.
    """
    order_returns = find_refunded_returns(facts, intents)
    proposal = Proposal(
        ticket=ticket,
        customer_id=ticket.customer_id if facts.account else None,
        revision=ticket.revision,
        drafted_by=drafted_by,
        reply=reply,
        annexed=annex.model_dump(mode="json"),
        asked_at=facts.asked_at,
        return_pks=[order_return.pk for order_return in order_returns],
        answers_messages=answers_messages,
        keeps_ticket_with_staff=not answers_messages and ticket.status == Ticket.Status.WITH_STAFF,
    )
    cautions = [*cautions, *get_return_cautions(order_returns)]
    return _submit_proposal(proposal, facts, intents, cautions, summary=summary, by=by)


def replace_proposal(
    original: Proposal,
    *,
    intents: Sequence[AnyIntent] | None = None,
    by: User | None = None,
    **changes: Any,
) -> Proposal:
    """Close `original` and submit a copy with the field values in `changes`, on current records.

    With `by` this is an edit, which raises Refused if the records changed since `original`.
    """
    if intents is None:
        intents = [read_intent(action.intent) for action in actions_of(original)]
    copied_values = {
        field.attname: getattr(original, field.attname)
        for field in Proposal._meta.concrete_fields
        if field.name not in LIFECYCLE_FIELDS
    }
    proposal = Proposal(**copied_values | changes)
    proposal.ticket = original.ticket
    proposal.is_an_edit |= by is not None
    facts = fresh_facts(original, intents, with_memories=True)
    cautions = original.verdict.cautions
    return _submit_proposal(proposal, facts, intents, cautions, original=original, by=by)


def _submit_proposal(
    proposal: Proposal,
    facts: Facts,
    intents: Sequence[AnyIntent],
    cautions: Sequence[Ruling],
    *,
    by: User | None,
    original: Proposal | None = None,
    summary: str = "",
) -> Proposal:
    """The only path by which a proposal is stored."""
    ticket = proposal.ticket
    intents = sorted(intents, key=lambda intent: intent.order)
    proposal.reply = clean(proposal.reply).strip()
    _authorize_proposal(proposal, facts, intents, cautions, is_unattended=by is None)
    verdict = proposal.verdict
    if original and by and (changes := find_changed_preconditions(original.verdict, verdict)):
        raise Refused(f"The records have changed since this was drafted. {changes}")
    if by:  # The agent's drafts were validated by `send_reply`, with all that the run had read.
        check_staff_reply(proposal, facts, intents, original=original)

    if original and by:
        close_proposal(original, Status.REPLACED, by=by)
    elif original:
        withdraw_proposal(original, outcome=f"Put to a person. {verdict.rule}")
    if by:
        proposal.status = Status.REFERRED
    elif verdict.tier == Tier.PERSON:
        # A merge may have added messages that a resubmitted proposal does not answer.
        is_current = proposal.revision == ticket.revision
        escalate_ticket(ticket, f"{summary or f'Proposed: {proposal.headline}.'} {verdict.rule}")
        proposal.status = Status.REFERRED
        if is_current:
            proposal.revision = ticket.revision
    else:
        proposal.status = Status.PENDING
    _save_proposal(proposal, intents, by=by)
    if proposal.status == Status.PENDING and verdict.tier == Tier.AUTOMATIC:
        schedule_execution(proposal, by=None)
    elif proposal.status == Status.PENDING and not proposal.keeps_ticket_with_staff:
        wait_for_approval(ticket)
    return proposal


def _authorize_proposal(
    proposal: Proposal,
    facts: Facts,
    intents: Sequence[AnyIntent],
    cautions: Sequence[Ruling],
    *,
    is_unattended: bool,
) -> None:
    """Set the verdict and every field that is derived from `intents`."""
    block_reason = get_auto_reply_block_reason(proposal.ticket) if is_unattended else None
    blocks = [Ruling(tier=Tier.APPROVAL, rule=block_reason)] if block_reason else []
    verdict = judge(facts, intents, [*cautions, *blocks])
    if verdict.tier == Tier.NOBODY:
        raise Refused(verdict.rule)
    proposal.judgement = verdict.model_dump(mode="json")
    proposal.headline = capfirst(", ".join(intent.describe() for intent in intents)) or "Reply only"
    proposal.evidence = evidence_for(facts, intents)
    amounts = [check.amount for check in verdict.checks if check.amount]
    if len({amount.currency for amount in amounts}) == 1:
        proposal.minor = sum(amount.minor for amount in amounts)
        proposal.currency = amounts[0].currency
        proposal.only_limits = verdict.tier == Tier.AUTOMATIC or is_automatic_but_for_size(
            facts, intents, cautions
        )


def evidence_for(facts: Facts, intents: Sequence[AnyIntent]) -> list[Line]:
    lines: list[Line] = []
    for index, intent in enumerate(intents):
        lines += [
            (label, text)
            for label, text in intent.evidence(facts, intents[:index])
            if label not in SharedLabel or (label, text) not in lines
        ]
    return lines


def _save_proposal(proposal: Proposal, intents: Sequence[AnyIntent], *, by: User | None) -> None:
    proposal.save()
    Action.objects.bulk_create(
        Action(proposal=proposal, position=position, intent=intent.model_dump(mode="json"))
        for position, intent in enumerate(intents)
    )
    verdict = proposal.verdict
    amounts = [str(check.amount) for check in verdict.checks if check.amount]
    details = {"ticket": proposal.ticket_id, "tier": verdict.tier, "amounts": amounts}
    record("proposal.made", proposal, by=by, **details, versions=verdict.versions)


def schedule_execution(proposal: Proposal, *, by: User | None) -> None:
    """Mark `proposal` approved, automatically if `by` is None. A reply alone is sent at once."""
    proposal.status, proposal.decided_by, proposal.decided_at = Status.APPROVED, by, timezone.now()
    if by:
        record("proposal.approved", proposal, by=by)
    if proposal.verdict.checks:
        proposal.save(update_fields=DECISION)
        if not proposal.keeps_ticket_with_staff:
            wait_for_execution(proposal.ticket)
        EXECUTE.enqueue(proposal.ticket_id)
    else:
        require_recipient(proposal.ticket)
        finish(proposal, [])


def close_proposal(proposal: Proposal, status: str, *, by: User) -> None:
    """Record that `by` rejected, sent back or edited `proposal`."""
    proposal.status, proposal.decided_by, proposal.decided_at = status, by, timezone.now()
    proposal.save()
    update_return_settlements(proposal)
    record(f"proposal.{status}", proposal, by=by)


def withdraw_proposal(proposal: Proposal, *, outcome: str) -> None:
    proposal.status, proposal.outcome = Status.WITHDRAWN, outcome
    proposal.save()
    record("proposal.withdrawn", proposal)
