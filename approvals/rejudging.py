"""Whether what was decided earlier still holds on today's records."""

from collections.abc import Collection, Sequence
from uuid import UUID

from approvals.facts import Facts, load_facts
from approvals.gate import judge
from approvals.intents import AnyIntent, IssueRefund, read_intent
from approvals.models import Action, Proposal
from approvals.verdicts import Check, Tier, Verdict
from billing.catalogue import products_named
from billing.models import Order, Subscription
from billing.models.money import payments_with_ids
from billing.processors import processor
from billing.shops import shop_named
from core.db import release_connection
from memory.memories import recall_all


def refetch(verdict: Verdict) -> None:
    """Ask the processors for the present state of every record that the verdict rests on."""
    order_pks = {pk for check in verdict.checks for pk in check.order_pks}
    subscription_pks = {pk for check in verdict.checks for pk in check.subscription_pks}
    payments = payments_with_ids([pk for check in verdict.checks for pk in check.payment_pks])
    subscriptions = (
        list(Subscription.objects.filter(pk__in=subscription_pks)) if subscription_pks else []
    )
    orders = list(Order.objects.filter(pk__in=order_pks)) if order_pks else []
    release_connection()
    for order in orders:
        shop_named(order.shop).refetch(order)
    for payment in payments:
        processor(payment.processor).refetch_payment(payment)
    for subscription in subscriptions:
        processor(subscription.processor).refetch_subscription(subscription)


def fresh_facts(
    proposal: Proposal,
    intents: Sequence[AnyIntent],
    *,
    without: Collection[UUID] = (),
    with_memories: bool = False,
) -> Facts:
    named = [intent.target for intent in intents]
    facts = load_facts(
        proposal.ticket,
        asked_at=proposal.asked_at,
        named=named,
        without=without,
        verified=proposal.customer_id is not None,
        customer_id=proposal.customer_id,
    )
    if products := products_named([one for intent in intents for one in intent.product_ids]):
        facts = facts.model_copy(update={"products": products})
    if with_memories and facts.account:
        return facts.model_copy(update={"memories": recall_all(facts.account.customer_pks)})
    return facts


def find_changed_preconditions(before: Verdict, now: Verdict) -> str | None:
    """What a person who approved `before` did not know, or None if their approval still holds."""
    changes = [_change(old, new) for old, new in zip(before.checks, now.checks, strict=True)]
    return " ".join(filter(None, changes)) or (now.rule if now.tier == Tier.NOBODY else None)


def changes_since_reservation(action: Action) -> str | None:
    """For a refund that is about to be paid some time after it was reserved."""
    proposal = action.proposal
    actions = list(proposal.actions.all())
    intents = [read_intent(one.intent) for one in actions]
    if not isinstance(intents[action.position], IssueRefund):
        return None
    facts = fresh_facts(proposal, intents, without={one.pk for one in actions})
    now = judge(facts, intents).checks[action.position]
    return _change(proposal.verdict.checks[action.position], now)


def _change(before: Check, now: Check) -> str | None:
    if now.tier == Tier.NOBODY:
        return now.rule
    changes = [state.describe() for state in now.preconditions if state not in before.preconditions]
    if now.tier.rank > before.tier.rank or not set(before.payment_pks) <= set(now.payment_pks):
        changes.append(now.rule)
    return " ".join(changes) or None
