from typing import Any

from django.dispatch import receiver

from approvals.jobs import EXECUTE
from approvals.models import Action, Proposal
from approvals.services.return_settlements import enqueue_open_settlements
from approvals.services.ticket_revisions import apply_ticket_revision, move_undecided_proposal
from billing.models import Refund
from billing.signals import refund_changed
from core.errors import Refused
from tickets.models import Ticket
from tickets.signals import ProposalEffect, customer_corrected, idle, merging, revised


@receiver(revised)
def update_live_proposal(
    *, ticket: Ticket, status: str, reason: str, effect: ProposalEffect, **kwargs: Any
) -> str | None:
    return apply_ticket_revision(ticket, status=status, reason=reason, effect=effect)


@receiver(merging)
def move_proposal(*, source: Ticket, target: Ticket, revision: int, **kwargs: Any) -> int | None:
    return move_undecided_proposal(source, target, revision=revision)


@receiver(customer_corrected)
def refuse_correction_during_execution(*, ticket: Ticket, **kwargs: Any) -> None:
    statuses = [Proposal.Status.APPROVED, Proposal.Status.EXECUTING]
    if ticket.proposals.filter(status__in=statuses).exists():
        raise Refused(f"{ticket} has a refund under way. Finish or cancel that first.")


@receiver(idle)
def resume_return_settlements(*, ticket: Ticket, **kwargs: Any) -> None:
    enqueue_open_settlements(ticket.pk)


@receiver(refund_changed)
def follow_refund(*, refund: Refund, **kwargs: Any) -> None:
    EXECUTE.enqueue(Action.objects.values_list("proposal__ticket", flat=True).get(refund=refund))
