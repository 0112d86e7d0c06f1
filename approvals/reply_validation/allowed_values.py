"""The values that a reply may mention: those in the records, and those derived from them."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta

from django.utils import timezone

from approvals.facts import Facts
from approvals.reply_validation.context import ValidationContext
from approvals.windows import return_deadline
from billing.prices import prices_of
from core.money import Money
from core.values import Value
from memory.models import Memory

_NUMBERS_BY_WORD = {
    word: number
    for number, word in enumerate(
        "one two three four five six seven eight nine ten eleven twelve".split(),  # noqa: SIM905
        start=1,
    )
} | {"fourteen": 14, "fifteen": 15, "twenty": 20, "thirty": 30, "sixty": 60, "ninety": 90}
_QUANTITY = rf"\d{{1,3}}|{'|'.join(_NUMBERS_BY_WORD)}"
_QUANTITY_PATTERN = re.compile(rf"(?<![\da-z.])(?:{_QUANTITY})(?![\da-z]|\.\d)", re.IGNORECASE)
_BUSINESS_DAYS_PATTERN = re.compile(
    rf"\b(?:(?:{_QUANTITY})(?: to |[-\u2013]))?(?:{_QUANTITY}) (?:business|working) days?",
    re.IGNORECASE,
)
_SATURDAY = 5


def iter_record_values(facts: Facts) -> Iterator[object]:
    """A customer's own claims are not among them, even once they are remembered."""
    yield from (facts.now, facts.asked_at)
    yield from _flatten_values(
        [memory for memory in facts.memories if memory.kind != Memory.Kind.CLAIM]
    )
    yield from _flatten_values(facts.account)


def get_record_amounts(facts: Facts) -> set[Money]:
    amounts = {value for value in iter_record_values(facts) if isinstance(value, Money)}
    for payment in facts.account.payments if facts.account else ():
        amounts |= {payment.refunded, payment.left}
    for order in facts.account.orders if facts.account else ():
        prices = prices_of(order)
        amounts |= {prices.of_fee(fee) for fee in order.fee_entries}
        amounts |= {Money(part, prices.currency) for part in (order.discount, order.tax) if part}
        for units in (item.units for item in order.items):
            amounts |= {prices.of(units), prices.of(units[:1]), prices.of(units[-1:])}
    for finding in facts.findings:
        amounts.add(finding.amount)
        if finding.original:
            amounts.add(finding.original.amount + finding.payment.amount)
    return amounts


def get_allowed_dates(context: ValidationContext) -> set[date]:
    facts = context.facts
    timestamps = [value for value in iter_record_values(facts) if isinstance(value, datetime)]
    start_times = [facts.now]
    for order in facts.account.orders if facts.account else ():
        timestamps += filter(None, (return_deadline(facts, order, item) for item in order.items))
        if not order.arrival(order.whole):
            start_times += [order.placed_at, *(row.updated_at for row in order.parcel_entries)]
    cited_texts = [source.text for source in context.sources]
    return {*map(timezone.localdate, timestamps), *estimate_dates(start_times, cited_texts)}


def estimate_dates(start_times: Iterable[datetime], policy_texts: Iterable[str]) -> set[date]:
    """Add each count of business days that `policy_texts` give to each of `start_times`."""
    durations = " ".join(_BUSINESS_DAYS_PATTERN.findall("\n".join(policy_texts)))
    day_counts = find_quantities(durations)
    return {
        _add_business_days(timezone.localdate(start_time), day_count)
        for start_time in start_times
        for day_count in day_counts
    }


def find_quantities(text: str) -> set[int]:
    words = _QUANTITY_PATTERN.findall(text.lower())
    return {int(word) if word.isdecimal() else _NUMBERS_BY_WORD.get(word, 0) for word in words}


def _add_business_days(start: date, day_count: int) -> date:
    while day_count:
        start += timedelta(days=1)
        day_count -= start.weekday() < _SATURDAY
    return start


def _flatten_values(value: object) -> Iterator[object]:
    if isinstance(value, Value):
        value = [getattr(value, name) for name in type(value).model_fields]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _flatten_values(item)
    elif value:
        yield value
