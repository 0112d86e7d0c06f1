"""Each unit of an order is settled once: by a refund, a return, an exchange or a replacement."""

from collections import Counter
from collections.abc import Sequence

from billing.account import Account
from billing.allocations import AllocationType
from billing.entries import OrderEntry
from billing.models import Return
from core.errors import Refused


def is_refunded_as_whole(account: Account, order: OrderEntry) -> bool:
    payments = account.payments_for(order)
    return any(payment.sum_refunds(AllocationType.PURCHASE) for payment in payments)


def get_resolved_units(account: Account, order: OrderEntry) -> set[str]:
    keys = {key for payment in account.payments_for(order) for key in payment.allocation_keys}
    for order_return in order.return_entries:
        if order_return.status != Return.Status.EXPIRED:
            keys.update(order_return.units)
    units = {unit for item in order.items for unit in item.units}
    is_whole = order.whole.units[0] in keys or is_refunded_as_whole(account, order)
    return units if is_whole else units & keys


def get_available_units(
    account: Account, order: OrderEntry, item_ids: Sequence[str]
) -> tuple[str, ...]:
    """A unit for each of `item_ids`, in order. An id that is given twice means two units."""
    resolved_units = get_resolved_units(account, order)
    iterators = {}
    for item_id, unit_count in Counter(item_ids).items():
        item = order.item(item_id)
        units = [unit for unit in item.units if unit not in resolved_units]
        if unit_count > item.quantity:
            raise Refused(f"The order holds only {item.quantity} of {item.name}.")
        if unit_count > len(units):
            raise Refused(f"{item.name} has already been refunded, returned or replaced.")
        iterators[item_id] = iter(units)
    return tuple(next(iterators[item_id]) for item_id in item_ids)
