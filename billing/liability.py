"""Whose balance bears a refund in a marketplace: a seller's, or the platform's."""

from collections import Counter

from billing.account import Account
from billing.allocations import AllocationType
from billing.entries import OrderEntry, find
from billing.prices import prices_of, shares
from core.money import Money


def format_liable_parties(
    account: Account, order: OrderEntry | None, amount: Money, keys: tuple[str, ...]
) -> str:
    """Goods are their seller's. Fees without a seller, and the platform's own slips, are not."""
    if order is None or not order.sellers:
        return ""
    prices, weights, key_set = prices_of(order), Counter[str](), set(keys)
    whole = any(AllocationType.from_key(key) == AllocationType.PURCHASE for key in keys)
    for item in order.items:
        weights[order.seller_of(item)] += prices.of(
            unit for unit in item.units if whole or unit in key_set
        ).minor
    for fee in order.fee_entries:
        if (whole and order.item_entries) or fee.allocation_key in keys:
            weights[fee.seller_ref] += prices.of_fee(fee).minor
    weights = +weights or Counter({"": 1})
    names = [
        f"the seller {seller.name if (seller := find(account.sellers, ref)) else ref}"
        if ref
        else "the platform"
        for ref in weights
    ]
    if len(names) == 1:
        return names[0]
    parts = zip(names, shares(amount.minor, list(weights.values())), strict=True)
    return " and ".join(f"{name} ({Money(part, amount.currency)})" for name, part in parts)
