from collections.abc import Callable, Sequence
from typing import Literal

from agent.compact import Shown, as_json
from agent.context import Context
from agent.showing import show_invoice, show_payment
from agent.toolbox import Kind, tool
from approvals.intents import CancelSubscription, IssueRefund
from billing.models import Reason
from core.money import Money


@tool(Kind.READ, lanes=["billing"])
def lookup_invoices(context: Context, containing: str = "") -> Shown:
    """This customer's invoices, newest first. Filter by an id, an amount or a month (2026-03)."""
    return search_entries(context.account.invoices, show_invoice, containing)


@tool(Kind.READ, lanes=["billing", "orders"])
def check_payments(context: Context, containing: str = "") -> Shown:
    """This customer's payments and refunds, newest first. Filter by an id, an amount or a month."""
    return search_entries(context.account.payments, show_payment, containing)


@tool(Kind.STAGED, lanes=["billing", "orders"])
def issue_refund(
    context: Context,
    payment_id: str,
    amount: str,
    currency: str,
    reason: Reason,
    item_ids: tuple[str, ...] = (),
    fee_id: str = "",
) -> dict[str, str]:
    """Stage a refund of one of this customer's payments. Write the amount as 1234.50. For part
    of an order, give each item's id, once for each unit, or a fee's id. To span payments, call
    once for each with the same ids. service_failure is a paid service that went wrong, such as a
    late delivery; a missed discount is goodwill."""
    money = Money.parse(amount, currency)
    refund = IssueRefund(
        payment_id=payment_id, amount=money, reason=reason, item_ids=item_ids, fee_id=fee_id
    )
    return context.stage(refund.resolve_line_items(context.brief.facts, context.intents))


@tool(Kind.STAGED, lanes=["billing"])
def cancel_subscription(
    context: Context, subscription_id: str, when: Literal["now", "period_end"]
) -> dict[str, str]:
    """Stage the cancellation of one of this customer's subscriptions, if they ask for it."""
    return context.stage(CancelSubscription(subscription_id=subscription_id, when=when))


def search_entries[E](entries: Sequence[E], show: Callable[[E], Shown], containing: str) -> Shown:
    words = containing.casefold().split()
    shown = (show(entry) for entry in reversed(entries))
    return {
        "source": "the shop's recent records, and older ones that the customer named",
        "found": [one for one in shown if all(word in as_json(one).casefold() for word in words)],
    }
