"""Amounts as spreadsheets write them."""

import re
from functools import cache

from babel import UnknownLocaleError, numbers

from core.errors import Refused
from core.money import decimals

_AMOUNT = re.compile(r"([^0-9.,]*)([0-9.,]+(?:[ '][0-9.,]+)*)([^0-9]*)")
_SPACES_AND_SIGNS = str.maketrans("\u00a0\u202f\u2009\u2019\u2212\u2013", "   '--")
# By decimal mark. Groups are threes, or the Indian twos before a three.
_NUMBER = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{2,3}})*[{group} '][0-9]{{3}})"
        rf"(?:[{mark}]([0-9]+))?"
    )
    for mark, group in (".,", ",.")
}


def readings(text: str, currency: str) -> dict[str, str]:
    """The plain decimals that the text could mean, by which decimal mark it would be using."""
    match = _AMOUNT.fullmatch(text.translate(_SPACES_AND_SIGNS)) if len(text) <= 50 else None
    if not match:
        return {}
    before, number, after = match.groups()
    around = before + after
    sign = "-" if "-" in around or ("(" in before and ")" in after) else ""
    symbol = around.strip(" -+()'")
    if symbol and symbol.casefold() not in _symbols(currency):
        raise Refused(f"{text!r} is not an amount in {currency}, the row's currency.")
    found = {}
    for mark, pattern in _NUMBER.items():
        if parts := pattern.fullmatch(number):
            whole = re.sub(r"\D", "", parts[1]) or "0"
            found[mark] = f"{sign}{whole}.{parts[2] or 0}"
    if len(set(found.values())) > 1 and decimals(currency) == 0:
        # Yen have no fractions, so the mark groups thousands.
        return {mark: plain for mark, plain in found.items() if mark not in number}
    return found


@cache
def _symbols(currency: str) -> set[str]:
    locales = ["en_US", "en_CA", "en_AU", "ja_JP", "zh_CN", f"und_{currency[:2]}"]
    symbols = {currency}
    for locale in locales:
        try:
            symbols.add(numbers.get_currency_symbol(currency, locale))
        except UnknownLocaleError:
            continue  # Not every currency code starts with a country's.
    return {symbol.casefold() for symbol in symbols}
