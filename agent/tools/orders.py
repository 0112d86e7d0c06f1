from contextlib import suppress
from typing import Any

from agent.compact import Shown, as_json
from agent.context import Context
from agent.showing_orders import show_order, show_parcel, show_product
from agent.toolbox import Kind, tool
from agent.tools.billing import search_entries
from approvals.eligibility import find_cancellation_refunds, is_returnless_refund
from approvals.intents import (
    CancelOrder,
    ChangeAddress,
    ExchangeItems,
    IssueRefund,
    MessageSeller,
    ReplaceItem,
    StartReturn,
)
from billing import catalogue
from billing.entries import OrderEntry, ProductEntry, find
from billing.findings.orders import get_purchase_payments, split_refund
from billing.models import Reason
from billing.prices import prices_of
from billing.units import get_available_units
from core.errors import Refused
from core.text import one_line, storable

ORDERS = ["orders"]
type Staged = dict[str, str]


@tool(Kind.READ, lanes=ORDERS)
def search_orders(context: Context, containing: str = "") -> Shown:
    """This customer's orders, newest first. Filter by words of an item's name, a status, an
    amount, a month (2026-03) or a weekday of delivery."""
    return search_entries(context.account.orders, lambda order: _shown(context, order), containing)


@tool(Kind.READ, lanes=ORDERS)
def get_order(context: Context, order_id: str) -> Shown:
    """One of this customer's orders, with its items, fees, parcels and returns."""
    return _shown(context, context.account.order(order_id))


@tool(Kind.READ, lanes=ORDERS)
def track_parcel(context: Context, order_id: str) -> Shown:
    """Where the parcels of one of this customer's orders were last reported."""
    order = context.account.order(order_id)
    return {"order": order.status, "parcels": [show_parcel(one) for one in order.parcel_entries]}


def _show_products(context: Context, found: list[Any]) -> Shown:
    products = [show_product(ProductEntry.model_validate(one)) for one in found]
    context.add_data("catalogue", "\n".join(" ".join(map(str, one.values())) for one in products))
    return {"source": "the catalogue", "found": products}


@tool(lanes=["orders", "general"], needs_account=False, then=_show_products)
def search_products(context: Context, query: str) -> list[Any]:
    """Search the catalogue by words. A product's id gives all its variants."""
    return [product.model_dump(mode="json") for product in catalogue.search_products(query)]


@tool(Kind.STAGED, lanes=ORDERS)
def start_return(context: Context, order_id: str, item_ids: list[str]) -> Staged:
    """Stage a return. Give an id once for each unit. Code sends the instructions, and the refund
    follows when the goods are back: do not stage one."""
    if refunds := _build_returnless_refunds(context, order_id, tuple(item_ids)):
        return context.stage(*refunds) | {"note": "It is refunded now, and need not be sent back."}
    return context.stage(StartReturn(order_id=order_id, item_ids=tuple(item_ids)))


def _build_returnless_refunds(
    context: Context, order_id: str, item_ids: tuple[str, ...]
) -> list[IssueRefund]:
    facts, account = context.brief.facts, context.account
    with suppress(Refused):  # The gate says what is wrong with it.
        order = account.order(order_id)
        value = prices_of(order).of(get_available_units(account, order, item_ids))
        parts = split_refund(value, get_purchase_payments(account, order, facts.findings))
        if (
            is_returnless_refund(facts, value)
            and sum(part.minor for _, part in parts) == value.minor
        ):
            return [
                IssueRefund(
                    payment_id=payment.external_id,
                    amount=part,
                    reason=Reason.RETURN,
                    item_ids=item_ids,
                )
                for payment, part in parts
            ]
    return []


@tool(Kind.STAGED, lanes=ORDERS)
def cancel_order(context: Context, order_id: str, reason: str = "") -> Staged:
    """Stage the cancellation of an order that has not been dispatched, with its refund."""
    order = find(context.account.orders, order_id)
    findings = find_cancellation_refunds(context.brief.facts, order)
    cancellation = CancelOrder(order_id=order_id, reason=one_line(reason))
    return context.stage(cancellation, *map(IssueRefund.of, findings))


@tool(Kind.STAGED, lanes=ORDERS)
def replace_item(context: Context, order_id: str, item_ids: list[str]) -> Staged:
    """Stage sending the same goods again, for items that were damaged or lost."""
    return context.stage(ReplaceItem(order_id=order_id, item_ids=tuple(item_ids)))


def _stage_exchange(context: Context, looked_up: Any) -> Staged:
    exchange = ExchangeItems.model_validate(looked_up)
    staged = context.stage(exchange)
    more = exchange.difference(context.brief.facts, context.account.order(exchange.order_id))
    prices = [f"{one.external_id} {one.options} {one.amount.plain}" for one in exchange.products]
    context.add_data("exchange", "\n".join([*prices, more.plain.lstrip("-")]))
    return staged | {"costs_the_customer": more.plain}


@tool(Kind.STAGED, lanes=ORDERS, then=_stage_exchange)
def exchange_items(
    context: Context, order_id: str, item_ids: list[str], new_product_ids: list[str]
) -> Any:
    """Stage an exchange of each item for another variant of it, before dispatch or after delivery.
    Code works out and settles the difference."""
    order = find(context.account.orders, order_id)
    old = [
        item.product_ref for item in (order.items if order else ()) if item.external_id in item_ids
    ]
    return ExchangeItems(
        order_id=order_id,
        item_ids=tuple(item_ids),
        new_product_ids=tuple(new_product_ids),
        products=catalogue.products_named([*old, *new_product_ids]),
    ).model_dump(mode="json")


@tool(Kind.STAGED, lanes=ORDERS)
def change_address(context: Context, address: str, order_id: str = "") -> Staged:
    """Stage a new address for an order that has not been dispatched or, with no order, for the
    customer's account. Give the whole address."""
    return context.stage(ChangeAddress(order_id=order_id, address=one_line(address, 501)))


@tool(
    Kind.STAGED,
    lanes=ORDERS,
    only_if=lambda brief: (
        brief.facts.account and any(one.sellers for one in brief.facts.account.orders)
    ),
)
def message_seller(context: Context, order_id: str, seller_id: str, text: str) -> Staged:
    """Stage a message to one of an order's sellers."""
    return context.stage(MessageSeller(order_id=order_id, seller_id=seller_id, text=storable(text)))


def _shown(context: Context, order: OrderEntry) -> Shown:
    context.quotable.append(as_json(shown := show_order(context.brief.facts, order)))
    return shown
