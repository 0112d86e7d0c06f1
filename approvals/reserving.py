"""The step before money moves: judge again on fresh records, under locks, and hold every amount."""

from collections.abc import Callable

from django.db import transaction
from django.utils import timezone

from approvals.gate import judge
from approvals.intents import read_intent
from approvals.models import Action, Proposal
from approvals.models.proposals import actions_of, proposal_with_id
from approvals.rejudging import find_changed_preconditions, fresh_facts
from approvals.services.proposals import replace_proposal
from approvals.settling import stop
from approvals.verdicts import Tier, Verdict
from billing.identity import account_holders, customer_with_id
from billing.models import Customer, Payment
from core.audit import record
from core.compiled import compiled
from core.db import lock_name
from core.leases import Lease
from tickets.models import Ticket
from tickets.replying import get_auto_reply_block_reason
from tickets.services.transitions import lock_ticket

Status = Proposal.Status


def _locking(model: type[Customer | Payment]) -> Callable[[list[int]], object]:
    rows = model.objects.select_for_update(no_key=True).order_by("pk").values_list("pk")
    return compiled(lambda pks: rows.filter(pk__any=pks))


_lock_customers, _lock_payments = _locking(Customer), _locking(Payment)


@transaction.atomic(durable=True)
def reserve(proposal_id: int, lease: Lease) -> bool:
    """Whether it was reserved. If not, it has been withdrawn, stopped or put to an approver."""
    ticket = lock_ticket(lease.subject)
    lease.check()
    (proposal,) = proposal_with_id(proposal_id)
    proposal.ticket = ticket
    if proposal.status != Status.APPROVED:
        return False
    automatic = proposal.decided_by_id is None
    _lock_money(proposal, automatic=automatic)
    actions = actions_of(proposal)
    intents = [read_intent(action.intent) for action in actions]
    facts = fresh_facts(proposal, intents)
    verdict = judge(facts, intents, proposal.verdict.cautions)

    if automatic and _needs_person(ticket, verdict):
        replace_proposal(proposal)
        return False
    if changes := find_changed_preconditions(proposal.verdict, verdict):
        stop(proposal, changes)
        return False
    if _exceeds_approver_limit(proposal, verdict):
        replace_proposal(proposal)
        return False

    for action, intent, check in zip(actions, intents, verdict.checks, strict=True):
        intent.reserve(action, facts, check, automatic=automatic)
        action.status, action.started_at = Action.Status.RESERVED, timezone.now()
        action.save()
    proposal.status = Status.EXECUTING
    proposal.save(update_fields=["status"])
    record("proposal.reserved", proposal, versions=verdict.versions)
    return True


def _exceeds_approver_limit(proposal: Proposal, verdict: Verdict) -> bool:
    """The limit is cumulative, so another approval may have used it up since this one."""
    if not verdict.needs_lead or proposal.verdict.needs_lead or proposal.decided_by is None:
        return False
    return not proposal.decided_by.has_perm("approvals.decide_large_proposal")


def _needs_person(ticket: Ticket, verdict: Verdict) -> bool:
    if verdict.tier == Tier.AUTOMATIC:
        return get_auto_reply_block_reason(ticket) is not None
    return verdict.tier in {Tier.APPROVAL, Tier.PERSON}


def _lock_money(proposal: Proposal, *, automatic: bool) -> None:
    """After the ticket, always in this order: customer, payments, the day's budget."""
    verdict, customers = proposal.verdict, customer_with_id(proposal.customer_id)
    _lock_customers([holder.pk for one in customers for holder in account_holders(one)])
    _lock_payments([pk for check in verdict.checks for pk in check.payment_pks])
    if automatic:
        for currency in sorted({check.amount.currency for check in verdict.checks if check.amount}):
            lock_name(f"daily budget {currency}")
