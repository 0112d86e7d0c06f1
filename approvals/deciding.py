"""What a person does with a proposal. Each decision binds to the id that was on screen."""

from collections.abc import Mapping

from django.db import transaction

from approvals.intents import AnyIntent, IssueRefund, read_intent
from approvals.models import Proposal
from approvals.models.proposals import actions_of, proposal_with_id
from approvals.rejudging import fresh_facts
from approvals.reply_validation.validator import Violation
from approvals.services.proposals import close_proposal, replace_proposal, schedule_execution
from approvals.services.staff_replies import list_reply_violations
from billing.models import Return
from core.compiled import first
from core.errors import Refused
from core.formats import moment
from core.model_access import is_model_configured
from core.models import Levers, User
from core.money import Money
from tickets.services.transitions import add_note, escalate_ticket, lock_ticket, request_redraft

Status = Proposal.Status


class AlreadyDecided(Refused):
    def __init__(self, proposal: Proposal) -> None:
        super().__init__(f"{proposal} can no longer be decided. {what_happened(proposal)}")


def what_happened(proposal: Proposal) -> str:
    if not proposal.decided_at:
        return proposal.outcome
    verbs: dict[str, str] = {
        Status.REJECTED: "Rejected",
        Status.SENT_BACK: "Sent back",
        Status.REPLACED: "Edited",
    }
    who = f"by {proposal.decided_by}" if proposal.decided_by else "automatically"
    decided = f"{verbs.get(proposal.status, 'Approved')} {who} on {moment(proposal.decided_at)}."
    return f"{decided} {proposal.outcome}".strip()


def may_approve(user: User, proposal: Proposal) -> bool:
    return user.has_perm("approvals.decide_proposal") and (
        not proposal.verdict.needs_lead or user.has_perm("approvals.decide_large_proposal")
    )


def can_send_back(proposal: Proposal) -> bool:
    """Whether a new draft would follow. Playbook rules cannot follow a note."""
    has_model = is_model_configured() and not Levers.current().agent_off
    return has_model or _is_redrafted_by_settlement(proposal)


def _is_redrafted_by_settlement(proposal: Proposal) -> bool:
    """The agent stays paused on such a ticket, and `settle_return` drafts the refund again."""
    return proposal.keeps_ticket_with_staff and not proposal.answers_messages


@transaction.atomic
def approve(
    *,
    proposal_id: int,
    by: User,
    reply: str | None = None,
    amounts: Mapping[int, Money] | None = None,
) -> Proposal:
    """Approve it, or a copy with another reply or with lower `amounts`, by action position."""
    proposal = _lock_undecided(proposal_id, by)
    staged = [read_intent(action.intent) for action in actions_of(proposal)]
    intents = _lower_amounts(staged, amounts or {})
    reply = proposal.reply if reply is None else reply.replace("\r\n", "\n").strip()
    if (intents, reply) != (staged, proposal.reply.replace("\r\n", "\n")):
        proposal = replace_proposal(proposal, intents=intents, reply=reply, by=by)
    if not may_approve(by, proposal):
        raise Refused(f"Only a lead may approve this. {proposal.verdict.rule}")
    schedule_execution(proposal, by=by)
    return proposal


def preview_reply_violations(
    proposal: Proposal, *, reply: str, amounts: Mapping[int, Money]
) -> list[Violation]:
    """Validate an edit on current records, without storing it."""
    staged = [read_intent(action.intent) for action in actions_of(proposal)]
    intents = _lower_amounts(staged, amounts)
    facts = fresh_facts(proposal, intents, with_memories=True)
    return list_reply_violations(proposal, facts, intents, reply=reply, draft=proposal.reply)


@transaction.atomic
def reject(*, proposal_id: int, by: User, note: str = "") -> Proposal:
    proposal = _lock_undecided(proposal_id, by)
    close_proposal(proposal, Status.REJECTED, by=by)
    escalate_ticket(
        proposal.ticket, f"{by} rejected: {proposal.headline}. {note}".strip(), owner=by
    )
    return proposal


@transaction.atomic
def send_back(*, proposal_id: int, by: User, note: str) -> Proposal:
    proposal = _lock_undecided(proposal_id, by)
    if not can_send_back(proposal):
        raise Refused("No model is in use that could draft this again. Edit it or reject it.")
    if not note.strip():
        raise Refused("Write a note that tells the agent what to change.")
    ticket = proposal.ticket
    close_proposal(proposal, Status.SENT_BACK, by=by)
    if not proposal.answers_messages:
        note = f"{_describe_return_refund(proposal)} {note}"
    stays_with_staff = _is_redrafted_by_settlement(proposal)
    request_redraft(ticket, by=by, stays_with_staff=stays_with_staff)
    add_note(ticket, note, by=by, for_agent=not stays_with_staff)
    return proposal


def _describe_return_refund(proposal: Proposal) -> str:
    """No customer message asks for this refund, so the note must tell the agent what it was."""
    order_returns = Return.objects.filter(pk__in=proposal.return_pks).select_related("order")
    subjects = ", ".join(
        f"{order_return} of order {order_return.order.external_id}"
        for order_return in order_returns
    )
    return f"Draft again: {proposal.headline} for the received return {subjects}."


def _lock_undecided(proposal_id: int, by: User) -> Proposal:
    if not by.has_perm("approvals.decide_proposal"):
        raise Refused(f"{by} may not decide proposals.")
    if (seen := first(proposal_with_id(proposal_id))) is None:
        raise Refused(f"There is no proposal {proposal_id}.")
    ticket = lock_ticket(seen.ticket_id)
    (proposal,) = proposal_with_id(proposal_id)  # Again, now that nobody else can be deciding it.
    if proposal.ticket_id != ticket.pk:  # A merge moved it in the meantime.
        return _lock_undecided(proposal_id, by)
    proposal.ticket = ticket
    if not proposal.is_undecided:
        raise AlreadyDecided(proposal)
    return proposal


def _lower_amounts(intents: list[AnyIntent], amounts: Mapping[int, Money]) -> list[AnyIntent]:
    return [_lowered(intent, amounts.get(index)) for index, intent in enumerate(intents)]


def _lowered(intent: AnyIntent, amount: Money | None) -> AnyIntent:
    if amount is None or not isinstance(intent, IssueRefund):
        return intent
    if amount > intent.amount:
        raise Refused(f"The amount can be lowered, but not raised above {intent.amount}.")
    return intent.model_copy(update={"amount": amount})
