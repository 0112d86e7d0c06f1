"""Money is a whole number of minor units and a currency."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, total_ordering
from typing import Self

from babel import numbers

from core.errors import Refused

MAX_MINOR = 10**15

# ISO 4217, fixed here: stored amounts would shift a hundredfold if a library changed its table.
_DECIMALS = {
    **dict.fromkeys("BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF".split(), 0),  # noqa: SIM905
    **dict.fromkeys("BHD IQD JOD KWD LYD OMR TND".split(), 3),  # noqa: SIM905
}
_PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,16}(\.[0-9]{1,10})?")


def decimals(currency: str) -> int:
    return _DECIMALS.get(currency, 2)


@cache
def parse_currency(text: str) -> str:
    code = text.strip().upper()
    if not numbers.is_currency(code):
        raise Refused(f"{text[:20]!r} is not a currency code such as USD.")
    return code


@cache
def _symbol(currency: str) -> str:
    return numbers.get_currency_symbol(currency, locale="en_US")


@total_ordering
@dataclass(frozen=True, slots=True)
class Money:
    minor: int
    currency: str

    @classmethod
    def parse(cls, amount: str, currency: str) -> Self:
        """Read major units written as `1234.50`. Nothing is ever rounded."""
        code = parse_currency(currency)
        if not _PLAIN_DECIMAL.fullmatch(amount.strip()):
            raise Refused(f"{amount[:30]!r} is not an amount such as 1234.50.")
        minor = Decimal(amount).scaleb(decimals(code))
        if minor != minor.to_integral_value():
            raise Refused(f"{amount} has more than the {decimals(code)} decimals of {code}.")
        if abs(minor) > MAX_MINOR:
            raise Refused(f"{amount} is too large an amount.")
        return cls(int(minor), code)

    @property
    def major(self) -> Decimal:
        return Decimal(self.minor).scaleb(-decimals(self.currency))

    @property
    def plain(self) -> str:
        return f"{self.major:f}"

    def __str__(self) -> str:
        sign = "-" if self.minor < 0 else ""
        return f"{sign}{_symbol(self.currency)}{abs(self.major):,f}"

    def __bool__(self) -> bool:
        return self.minor != 0

    def __add__(self, other: Money) -> Money:
        return Money(self.minor + self._minor_of(other), self.currency)

    def __sub__(self, other: Money) -> Money:
        return Money(self.minor - self._minor_of(other), self.currency)

    def __lt__(self, other: Money) -> bool:
        return self.minor < self._minor_of(other)

    def _minor_of(self, other: Money) -> int:
        if other.currency != self.currency:
            raise ValueError(f"{self.currency} and {other.currency} do not mix")
        return other.minor
