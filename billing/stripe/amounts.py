"""Stripe's smallest units, which are not always ISO's."""

from decimal import Decimal

from core.errors import Refused
from core.money import Money

_DECIMALS = {
    **dict.fromkeys("BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF".split(), 0),  # noqa: SIM905
    **dict.fromkeys("BHD JOD KWD OMR TND".split(), 3),  # noqa: SIM905
}


def from_stripe(amount: int, currency: str) -> Money:
    return Money.parse(f"{Decimal(amount).scaleb(-_decimals(currency)):f}", currency)


def to_stripe(money: Money) -> int:
    amount = money.major.scaleb(_decimals(money.currency))
    if amount != amount.to_integral_value():
        raise Refused(f"Stripe cannot refund as fine an amount as {money}.")
    return int(amount)


def _decimals(currency: str) -> int:
    if currency.upper() == "UGX":
        raise Refused("UGX is not supported: Stripe documents it both with and without decimals.")
    return _DECIMALS.get(currency.upper(), 2)
