"""Keeps `Return.settlement` consistent with the proposals that refund the return."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.facts import Facts
from approvals.intents import AnyIntent, IssueRefund
from approvals.jobs import SETTLE_RETURN
from approvals.models import Action, Proposal
from approvals.verdicts import Ruling, Tier
from billing.models import Reason, Return
from core.compiled import compiled

Settlement = Return.Settlement

# A withdrawn proposal changes nothing, so the refund of an open return is proposed again.
SETTLEMENT_BY_PROPOSAL_STATUS: dict[str, Settlement] = {
    Proposal.Status.DONE: Settlement.REFUNDED,
    Proposal.Status.REJECTED: Settlement.REJECTED,
    Proposal.Status.SENT_BACK: Settlement.NEEDS_APPROVAL,
    Proposal.Status.REPLACED: Settlement.NEEDS_APPROVAL,
    Proposal.Status.STOPPED: Settlement.ESCALATED,
    Proposal.Status.FAILED: Settlement.ESCALATED,
}
CAUTION_BY_SETTLEMENT: dict[str, str] = {
    Settlement.NEEDS_APPROVAL: "was sent back or edited",
    Settlement.REJECTED: "was rejected",
    Settlement.ESCALATED: "was left to staff",
}


def find_refunded_returns(facts: Facts, intents: Sequence[AnyIntent]) -> list[Return]:
    """Return the received returns that `intents` refund, whoever drafted them."""
    refunds = [
        intent
        for intent in intents
        if isinstance(intent, IssueRefund) and intent.reason == Reason.RETURN
    ]
    if not refunds or facts.account is None:
        return []
    units = {
        key
        for refund in refunds
        for finding in facts.findings
        if (finding.payment.external_id, finding.reason) == (refund.payment_id, Reason.RETURN)
        and (not refund.item_ids or sorted(refund.item_ids) == sorted(finding.item_ids))
        for key in finding.keys
    }
    order_pks = [order.pk for order in facts.account.orders]
    received_returns = Return.objects.filter(order__in=order_pks, received_at__isnull=False)
    return list(received_returns.filter(units__overlap=sorted(units)))


def get_return_cautions(order_returns: Sequence[Return]) -> list[Ruling]:
    """Once a person has intervened in a return's refund, it is never automatic again."""
    return [
        Ruling(tier=Tier.APPROVAL, rule=f"An earlier refund of {order_return} {caution}.")
        for order_return in order_returns
        if (caution := CAUTION_BY_SETTLEMENT.get(order_return.settlement))
    ]


def update_return_settlements(proposal: Proposal) -> None:
    """Apply the final `proposal.status` to its returns. Only a refund changes a closed one."""
    if not proposal.return_pks:
        return
    settlement = SETTLEMENT_BY_PROPOSAL_STATUS[proposal.status]
    order_returns = Return.objects.filter(pk__in=proposal.return_pks)
    if settlement != Settlement.REFUNDED:
        order_returns = order_returns.filter(settlement__in=Return.OPEN_SETTLEMENTS)
    order_returns.update(settlement=settlement)


@compiled
def _get_open_return_keys(ticket_id: int) -> QuerySet[Return, tuple[UUID]]:
    on_ticket = Q(proposal__ticket=ticket_id) | Q(proposal__ticket__merged_into=ticket_id)
    return Return.objects.filter(
        Exists(Action.objects.filter(on_ticket, pk=OuterRef("key"))),
        received_at__isnull=False,
        settlement__in=Return.OPEN_SETTLEMENTS,
    ).values_list("key")


def enqueue_open_settlements(ticket_id: int) -> None:
    """Enqueue each received, unsettled return of the ticket, or of one merged in."""
    for (key,) in _get_open_return_keys(ticket_id):
        SETTLE_RETURN.enqueue(str(key))
