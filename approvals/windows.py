"""Whether it is still time, by the lead's rules. Windows end when the customer wrote."""

from datetime import datetime, timedelta

from approvals.facts import Facts
from billing.entries import ItemEntry, OrderEntry, find
from core.formats import count, day


def get_window_error(facts: Facts, name: str, *, since: datetime) -> str | None:
    days: int | None = getattr(facts.rules, f"{name}_days")
    label = name.replace("_", " ")
    if days == 0:
        return f"The rules leave {label} refunds to a person."
    if days is not None and facts.asked_at - since > timedelta(days=days):
        return f"The window for {label} refunds, {count(days, 'day')}, has passed."
    return None


def get_stale_status_error(facts: Facts, reported_at: datetime | None) -> str | None:
    if reported_at and facts.asked_at - reported_at > timedelta(days=facts.rules.state_days):
        return f"that was last reported on {day(reported_at)}, which is too long ago"
    return None


def return_deadline(facts: Facts, order: OrderEntry, item: ItemEntry) -> datetime | None:
    arrival, days = order.arrival(item), _return_days(facts, order, item)
    return (
        arrival + timedelta(days=days)
        if arrival and days and not _is_excluded(facts, item)
        else None
    )


def get_return_error(facts: Facts, order: OrderEntry, item: ItemEntry) -> str | None:
    days = _return_days(facts, order, item)
    if order.arrival(item) is None:
        return f"The records do not show {item.name} as delivered."
    if _is_excluded(facts, item):
        return f"The category {item.category} is excluded from returns."
    if days == 0:
        return f"The rules leave returns of {item.name} to a person."
    if (deadline := return_deadline(facts, order, item)) and facts.asked_at > deadline:
        return f"The window for returning {item.name}, {count(days or 0, 'day')}, has passed."
    return None


def _return_days(facts: Facts, order: OrderEntry, item: ItemEntry) -> int | None:
    seller = find(facts.require_account().sellers, order.seller_of(item))
    return (
        seller.return_days if seller and seller.return_days is not None else facts.rules.return_days
    )


def _is_excluded(facts: Facts, item: ItemEntry) -> bool:
    excluded = {name.strip() for name in facts.rules.excluded_categories.casefold().split(",")}
    return item.category.casefold() in excluded - {""}
