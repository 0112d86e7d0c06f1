"""Parsing of amounts in text, in any common notation."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from babel.numbers import get_currency_name, list_currencies

from approvals.reply_validation.dates import SHORT_DATE
from core.money import Money, decimals

# Bounds the 2**n sums that `list_subset_sums` computes.
MAX_SUMMAND_COUNT = 12

_NUMBER = r"\d+(?:[.,'\u00a0\u202f]\d+| \d{3}(?!\d))*"
_SYMBOLS = "$£€¥₹₩"
_SYMBOLS_BY_NAME = {"dollar": "$", "buck": "$", "euro": "€", "pound": "£", "yen": "¥"}
_CJK_SYMBOLS_BY_NAME = {"ドル": "$", "ユーロ": "€", "円": "¥"}
_PESOS_WITH_DOLLAR_SIGN = {"ARS", "CLP", "COP", "DOP", "UYU"}
_CODES_THAT_ARE_WORDS = {"ALL", "BOB", "CUP", "GEL", "MOP", "PEN", "RUB", "SOS", "TOP", "TRY"}
_CODE = "|".join(sorted(list_currencies() - _CODES_THAT_ARE_WORDS))
_NAME = rf"(?i:(?:{'|'.join(_SYMBOLS_BY_NAME)})s?)"
_UNIT = rf"[{_SYMBOLS}]|(?<![A-Za-z])(?:(?=[A-Z]{{3}})(?:{_CODE})|{_NAME})(?![A-Za-z])"
_START = r"(?<![A-Za-z\d_.,:/-])"
AMOUNT_PATTERN = re.compile(
    rf"(?P<prefix>{_UNIT})\s?(?P<prefixed>{_NUMBER})"
    rf"|{_START}(?P<suffixed>{_NUMBER})\s?(?P<suffix>{_UNIT}|{'|'.join(_CJK_SYMBOLS_BY_NAME)})"
    rf"|{_START}(?P<minor>\d+)\s?(?:p|pence|cents?|¢)(?!\w|\.m)"
    rf"|{_START}(?!{SHORT_DATE})"
    r"(?P<bare>\d[\d,]*\.\d\d|\d[\d.]*,\d\d)(?![\w%]|[.,:/-]\d| ?(?:[ap]\.?m\b|%))"
)
SPELLED_AMOUNT_PATTERN = re.compile(
    r"\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w{3,5}ty|hundred"
    rf"|thousand) {_NAME}\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class AmountMention:
    text: str
    start: int
    end: int
    # A currency symbol, an ISO 4217 code, or empty.
    unit: str
    # Several where a separator can be read as decimal or as grouping.
    values: frozenset[Decimal]

    def matches_money(self, money: Money) -> bool:
        return money.major in self.values and _is_unit_of(self.unit, money.currency)

    def matches_mention(self, other: AmountMention) -> bool:
        symbol, code = sorted([self.unit, other.unit], key=len)
        is_same_unit = symbol in {"", code} or (len(code) == 3 and _is_unit_of(symbol, code))
        return is_same_unit and bool(self.values & other.values)


def find_amounts(text: str) -> list[AmountMention]:
    return [
        AmountMention(match[0], *match.span(), _parse_unit(match), _parse_values(match))
        for match in AMOUNT_PATTERN.finditer(text)
    ]


def parse_amount(text: str) -> AmountMention | None:
    """Parse text that holds one amount, which may be a plain integer."""
    text = text.strip()
    return next(iter(find_amounts(f"{text}.00" if text.isdecimal() else text)), None)


def add_mentions(mentions: Sequence[AmountMention]) -> AmountMention | None:
    """Return the total of `mentions`, or None unless they have one unit."""
    if len({mention.unit for mention in mentions}) != 1:
        return None
    total = sum((max(mention.values) for mention in mentions), Decimal(0))
    return AmountMention(f"{total}", 0, 0, mentions[0].unit, frozenset({total}))


def list_subset_sums(amounts: Iterable[Money]) -> set[Money]:
    """Return each amount, each currency's total, and the sums of subsets of its last amounts."""
    amounts = list(amounts)
    sums = set(amounts)
    for currency in {amount.currency for amount in amounts}:
        minors = [amount.minor for amount in amounts if amount.currency == currency]
        totals = {0}
        for minor in minors[-MAX_SUMMAND_COUNT:]:
            totals |= {total + minor for total in totals}
        sums |= {Money(total, currency) for total in (*totals, sum(minors)) if total}
    return sums


@cache
def _is_unit_of(unit: str, currency: str) -> bool:
    if unit in {"", currency} or (unit in _SYMBOLS and unit in str(Money(0, currency))):
        return True
    return unit == "$" and (
        currency in _PESOS_WITH_DOLLAR_SIGN or "Dollar" in get_currency_name(currency, locale="en")
    )


def _parse_unit(match: re.Match[str]) -> str:
    unit = match["prefix"] or match["suffix"] or ""
    return (_SYMBOLS_BY_NAME | _CJK_SYMBOLS_BY_NAME).get(unit.lower().rstrip("s"), unit)


def _parse_values(match: re.Match[str]) -> frozenset[Decimal]:
    if match["minor"]:
        return frozenset({Decimal(match["minor"]) / 100})
    *groups, last = re.split(r"\D", match["prefixed"] or match["suffixed"] or match["bare"])
    if not groups:
        return frozenset({Decimal(last)})
    whole = "".join(groups)
    as_decimal = Decimal(f"{whole}.{last or 0}")
    if len(last) != 3:
        return frozenset({as_decimal})
    # "1.250" is a decimal only in a currency with three decimals, which its code names.
    is_decimal = last[-1] != "0" or decimals(_parse_unit(match)) == 3
    return frozenset({Decimal(whole + last), *([as_decimal] if is_decimal else [])})
