"""A person's own refund, through the same gate and executor as the agent's."""

from django.db import transaction
from django.utils import timezone

from approvals.deciding import may_approve
from approvals.facts import load_facts
from approvals.intents import IssueRefund
from approvals.models import Proposal
from approvals.services.proposals import create_proposal, schedule_execution
from core.errors import Refused
from core.models import User
from tickets.services.transitions import register_staff_refund
from tickets.staff import lock_as_seen


@transaction.atomic
def refund_as_staff(
    *, ticket_id: int, revision: int, refund: IssueRefund, reply: str, by: User
) -> Proposal:
    """It goes ahead if this person may approve it, and otherwise waits for one who may."""
    ticket = lock_as_seen(ticket_id, revision)
    if ticket.proposals.filter(status=Proposal.Status.EXECUTING).exists():
        raise Refused("A refund is under way on this ticket. Let it finish first.")
    register_staff_refund(ticket, by=by)
    facts = load_facts(ticket, asked_at=timezone.now(), named=[refund.payment_id])
    proposal = create_proposal(
        ticket=ticket,
        facts=facts,
        intents=[refund.resolve_line_items(facts)],
        reply=reply,
        drafted_by=Proposal.Author.STAFF,
        by=by,
    )
    if may_approve(by, proposal):
        schedule_execution(proposal, by=by)
    return proposal
