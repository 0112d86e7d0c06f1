"""Until a lead goes live, an action that would take effect outside Interlock needs approval."""

from collections.abc import Sequence

from approvals.facts import Facts
from approvals.intents import AnyIntent, CancelSubscription, IssueRefund
from approvals.intents.orders import ShopIntent
from approvals.verdicts import Check, Ruling, Tier

NOT_LIVE_RULE = (
    "Interlock is not live yet, so every action through a real processor or shop waits for "
    "approval. A lead goes live under Set-up."
)


def get_go_live_rulings(
    facts: Facts, intents: Sequence[AnyIntent], checks: Sequence[Check]
) -> list[Ruling]:
    # A refused intent may name a record that does not exist.
    is_blocked = not facts.levers.live and any(
        check.tier != Tier.NOBODY and _has_external_effect(facts, intent)
        for intent, check in zip(intents, checks, strict=True)
    )
    return [Ruling(tier=Tier.APPROVAL, rule=NOT_LIVE_RULE)] if is_blocked else []


def _has_external_effect(facts: Facts, intent: AnyIntent) -> bool:
    account = facts.require_account()
    match intent:
        case IssueRefund():
            return account.payment(intent.payment_id).processor not in facts.exempt_processors
        case CancelSubscription():
            subscription = account.subscription(intent.subscription_id)
            return subscription.processor not in facts.exempt_processors
        case ShopIntent():
            shop = account.order(intent.order_id).shop if intent.order_id else ""
            return shop not in facts.exempt_shops
    return True
