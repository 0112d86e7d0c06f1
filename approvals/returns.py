"""What follows when a return comes back, or does not."""

from django.db import transaction
from django.utils import timezone

from approvals.facts import load_facts
from approvals.intents import IssueRefund
from approvals.jobs import SETTLE_RETURN
from approvals.models import Action, Proposal
from approvals.services.proposals import create_proposal
from billing.models import Return
from core.audit import record
from core.errors import Refused
from core.leases import Lease
from core.models import User
from tickets.models import Ticket
from tickets.services.transitions import Status, escalate_ticket, lock_surviving_ticket

Settlement = Return.Settlement


@transaction.atomic
def receive_return(*, return_id: int, by: User) -> Return:
    """Marking it again changes nothing."""
    order_return = Return.objects.select_for_update().filter(pk=return_id).first()
    if (
        order_return is None
        or not Action.objects.filter(pk=order_return.key, status=Action.Status.DONE).exists()
    ):
        raise Refused(f"There is no return RT-{return_id} that the customer has been told of.")
    if order_return.received_at is None:
        order_return.status, order_return.received_at = Return.Status.RECEIVED, timezone.now()
        order_return.save()
        record("return.received", order_return, by=by)
        SETTLE_RETURN.enqueue(str(order_return.key))
    return order_return


def expire_returns() -> None:
    awaited = Return.objects.filter(status=Return.Status.REQUESTED)
    awaited.filter(due_at__lt=timezone.now()).update(status=Return.Status.EXPIRED)


@transaction.atomic
def settle_return(lease: Lease) -> None:
    """Propose the refund of a received return. The job's subject is the action that started it.

    On a busy ticket this does nothing: the `idle` signal enqueues the job again.
    """
    start_action = Action.objects.select_related("proposal").get(pk=lease.subject)
    ticket = lock_surviving_ticket(start_action.proposal.ticket_id)
    lease.check()
    order_return = Return.objects.select_for_update().get(key=start_action.pk)
    if order_return.settlement not in Return.OPEN_SETTLEMENTS:
        return
    if order_return.kind != Return.Kind.REFUND and order_return.difference >= 0:
        _set_settlement(order_return, Settlement.NOT_OWED)
    elif not _is_ticket_busy(ticket):
        _propose_refund(ticket, order_return, was_shipped=bool(start_action.instructions))


def _is_ticket_busy(ticket: Ticket) -> bool:
    return (
        ticket.status == Status.OPEN or ticket.proposals.filter(status__in=Proposal.LIVE).exists()
    )


def _propose_refund(ticket: Ticket, order_return: Return, *, was_shipped: bool) -> None:
    facts = load_facts(ticket, asked_at=timezone.now(), named=[order_return.order.external_id])
    if facts.account and facts.account.is_already_refunded(order_return.units):
        _set_settlement(order_return, Settlement.REFUNDED)
        return
    # There is one finding for each of the order's payments that the refund spans.
    refunds = [
        IssueRefund.of(finding)
        for finding in facts.findings
        if set(finding.keys) == set(order_return.units)
    ]
    arrival = f"Your {order_return.get_kind_display()} {order_return} has reached us."
    try:
        if not refunds:
            raise Refused("The records show no payment to refund it to.")
        create_proposal(
            ticket=ticket,
            facts=facts,
            intents=refunds,
            reply=arrival if was_shipped else "",
            drafted_by=Proposal.Author.CODE,
            answers_messages=False,
        )
    except Refused as error:
        _set_settlement(order_return, Settlement.ESCALATED)
        escalate_ticket(ticket, f"{order_return} is due a refund, which was not proposed. {error}")


def _set_settlement(order_return: Return, settlement: Settlement) -> None:
    order_return.settlement = settlement
    order_return.save(update_fields=["settlement"])
