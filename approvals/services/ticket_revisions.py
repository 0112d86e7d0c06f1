"""What a change to a ticket does to its live proposal. The caller must hold the ticket's lock."""

from approvals.models import Proposal
from approvals.models.proposals import live_proposal_of
from approvals.services.proposals import withdraw_proposal
from approvals.services.withdrawals import report_dropped_proposal
from core.compiled import first
from tickets.models import Ticket
from tickets.services.transitions import add_note
from tickets.signals import ProposalEffect

Status = Proposal.Status

TICKET_STATUSES: dict[str, str] = {
    Status.PENDING: Ticket.Status.WAITING_APPROVAL,
    Status.REFERRED: Ticket.Status.WITH_STAFF,
    Status.APPROVED: Ticket.Status.WAITING_REFUND,
    Status.EXECUTING: Ticket.Status.WAITING_REFUND,
}


def apply_ticket_revision(
    ticket: Ticket, *, status: str, reason: str, effect: ProposalEffect
) -> str | None:
    """Apply `effect`, and return the ticket status that replaces `status`, if any."""
    proposal = first(live_proposal_of(ticket.pk))
    if proposal is None:
        return None
    agent_redrafts = status == Ticket.Status.OPEN and proposal.drafted_by != Proposal.Author.STAFF
    if _is_withdrawn(proposal, effect, agent_redrafts=agent_redrafts):
        withdraw_proposal(proposal, outcome=f"Withdrawn because {reason}.")
        # The refund of a return is proposed again by its settlement.
        if proposal.answers_messages and not agent_redrafts:
            add_note(ticket, f"{proposal} ({proposal.headline}) was withdrawn because {reason}.")
            if not _is_automatic(proposal):
                report_dropped_proposal(proposal)
        return None
    is_with_staff = status == Ticket.Status.WITH_STAFF
    # Taking a ticket in order to decide its proposal is no reason to hold it afterwards.
    proposal.keeps_ticket_with_staff = is_with_staff and (
        proposal.keeps_ticket_with_staff
        or effect == ProposalEffect.KEEP_WITH_STAFF
        or not (proposal.is_undecided and proposal.answers_messages)
    )
    later_messages = ticket.unanswered().filter(revision__gt=proposal.revision)
    if proposal.is_undecided and not later_messages.exists():
        proposal.revision = ticket.revision
    proposal.save(update_fields=["keeps_ticket_with_staff", "revision"])
    return None if is_with_staff else TICKET_STATUSES[proposal.status]


def move_undecided_proposal(source: Ticket, target: Ticket, *, revision: int) -> int | None:
    """Move it unless `target` has a live one, and return the revision that it had on `source`."""
    proposal = first(live_proposal_of(source.pk))
    if proposal is None or not proposal.is_undecided or live_proposal_of(target.pk):
        return None
    previous_revision = proposal.revision
    proposal.ticket, proposal.revision = target, revision
    proposal.save(update_fields=["ticket", "revision"])
    return previous_revision


def _is_automatic(proposal: Proposal) -> bool:
    """An automatic approval is the agent's work in progress, which any revision makes stale."""
    return proposal.decided_at is not None and proposal.decided_by_id is None


def _is_withdrawn(proposal: Proposal, effect: ProposalEffect, *, agent_redrafts: bool) -> bool:
    if proposal.status == Status.EXECUTING:
        return False
    if proposal.status == Status.APPROVED:
        return effect == ProposalEffect.WITHDRAW or _is_automatic(proposal)
    if effect == ProposalEffect.REDRAFT:
        return agent_redrafts
    return effect == ProposalEffect.WITHDRAW
