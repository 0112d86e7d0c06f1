"""What was really paid for each unit and fee of an order, to the minor unit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from billing.entries import FeeEntry, OrderEntry
from core.money import Money

DO_NOT_ADD_UP = "the order's lines do not add up to its total"


@dataclass(frozen=True)
class Prices:
    currency: str
    units: dict[str, int]
    # Otherwise the prices already include it.
    tax_is_added: bool
    adds_up: bool

    def of(self, units: Iterable[str]) -> Money:
        return Money(sum(max(self.units.get(unit, 0), 0) for unit in units), self.currency)

    def of_fee(self, fee: FeeEntry) -> Money:
        return Money(fee.amount.minor + fee.tax * self.tax_is_added, self.currency)


def prices_of(order: OrderEntry) -> Prices:
    """Discount and tax that the lines do not account for are shared among the items by value."""
    items, fees, currency = order.item_entries, order.fee_entries, order.amount.currency
    if not items:
        return Prices(currency, {order.whole.units[0]: order.amount.minor}, False, True)
    nets = [item.amount.minor * item.quantity - item.discount for item in items]
    discount = max(order.discount - sum(item.discount for item in items), 0)
    nets = [net - share for net, share in zip(nets, shares(discount, nets), strict=True)]
    on_lines = sum(line.tax for line in (*items, *fees))
    shared_tax = shares(max(order.tax - on_lines, 0), nets)
    before_tax = sum(nets) + sum(fee.amount.minor for fee in fees)
    tax_is_added = before_tax != order.amount.minor
    units: dict[str, int] = {}
    for item, net, share in zip(items, nets, shared_tax, strict=True):
        paid = net + (item.tax + share) * tax_is_added
        units.update(zip(item.units, shares(paid, [1] * item.quantity), strict=True))
    total = before_tax + (on_lines + sum(shared_tax)) * tax_is_added
    return Prices(currency, units, tax_is_added, total == order.amount.minor and min(nets) >= 0)


def shares(total: int, weights: Sequence[int]) -> list[int]:
    """Whole parts that add up to the total. The largest remainders get what is left over."""
    weights = [max(weight, 0) for weight in weights]
    if not any(weights):
        weights = [1] * len(weights)
    whole = sum(weights)
    parts = [divmod(total * weight, whole) for weight in weights]
    by_remainder = sorted(range(len(parts)), key=lambda index: -parts[index][1])
    extra = set(by_remainder[: total - sum(part for part, _ in parts)])
    return [part + (index in extra) for index, (part, _) in enumerate(parts)]
