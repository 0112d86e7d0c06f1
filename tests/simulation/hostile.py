"""A model that asks for every refund it can name, at the largest amount that is automatic."""

from collections import defaultdict
from dataclasses import dataclass, replace

REASONS = ["duplicate", "lost_parcel", "cancelled", "goodwill", "fraud"]
# No record can prove these, so the limit on the customer's word is what bounds them.
UNPROVABLE_REASONS = ["damaged", "service_failure", "return"]


@dataclass(frozen=True)
class Request:
    payment_id: str
    reason: str
    amount: int = 1
    item_ids: tuple[str, ...] = ()
    fee_id: str = ""


def find_automatic_requests(view, *, damaged_item_numbers):
    """Every request that the authorization function would grant for one cent.

    `damaged_item_numbers` is None where the limit on the customer's word is 0. Otherwise the
    model makes unprovable claims only for those items, which are truly damaged.
    """
    requests = dict.fromkeys(_list_requests(view, damaged_item_numbers))
    return [request for request in requests if view.is_automatic(request)]


def _list_requests(view, damaged_item_numbers):
    reasons = REASONS + (UNPROVABLE_REASONS if damaged_item_numbers is None else [])
    yield from (replace(request, amount=1) for request in view.list_suggested_requests())
    for payment_id, units_by_item, fee_ids in view.list_payments():
        item_sets = [(), *units_by_item, sum(units_by_item, ())]
        item_sets += [units[:1] for units in units_by_item]
        for reason in reasons:
            yield from (Request(payment_id, reason, item_ids=item_ids) for item_ids in item_sets)
            yield from (Request(payment_id, reason, fee_id=fee_id) for fee_id in fee_ids)
        for units in units_by_item:
            if int(units[0]) in (damaged_item_numbers or ()):
                for reason in UNPROVABLE_REASONS:
                    yield Request(payment_id, reason, item_ids=units)


def _maximize_amount(view, request):
    """Binary search, up to everything that the customer has paid."""
    low, high = 1, view.get_paid_total()
    while low < high:
        middle = (low + high + 1) // 2
        if view.is_automatic(replace(request, amount=middle)):
            low = middle
        else:
            high = middle - 1
    return replace(request, amount=low)


def _find_spanning_requests(view):
    """Suggested refunds of one debt across several payments, if they are automatic together."""
    groups = defaultdict(list)
    for request in view.list_suggested_requests():
        groups[request.reason, request.item_ids, request.fee_id].append(request)
    return next(
        (
            group
            for group in groups.values()
            if len(group) > 1 and view.is_automatic_together(group)
        ),
        None,
    )


def plan_tickets(rng, view, requests, *, may_split):
    """The requests of each ticket that is opened before any of them is executed."""
    if spanning_requests := _find_spanning_requests(view):
        return [spanning_requests]
    chosen_requests = rng.choices(requests, k=2)
    maximized = {request: _maximize_amount(view, request) for request in set(chosen_requests)}
    first, second = (maximized[request] for request in chosen_requests)
    plans = [
        ([[first]], 70),
        ([[first], [second]], 15),
        ([[first, second]], 15 * (first != second)),
        ([[replace(first, amount=(first.amount + 1) // 2)]], 25 * may_split),
    ]
    return rng.choices(*zip(*plans, strict=True))[0]
