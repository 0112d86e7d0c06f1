import pytest
from hypothesis import given
from hypothesis import strategies as st

from billing.stripe.amounts import from_stripe, to_stripe
from core.errors import Refused
from core.money import MAX_MINOR, Money

moneys = st.builds(
    Money, st.integers(-MAX_MINOR, MAX_MINOR), st.sampled_from(["USD", "JPY", "KWD", "HUF", "ISK"])
)


@given(moneys)
def test_money_survives_being_written_and_read(money):
    assert Money.parse(money.plain, money.currency) == money


@given(moneys)
def test_money_survives_stripes_units(money):
    assert from_stripe(to_stripe(money), money.currency.lower()) == money


@pytest.mark.parametrize(
    "amount", ["", "1e3", "NaN", "Infinity", "1,000", "1.005", "١٢", "1_000", "$5", "9" * 16]
)
def test_anything_but_a_plain_decimal_is_refused(amount):
    with pytest.raises(Refused):
        Money.parse(amount, "USD")


def test_currencies_do_not_mix():
    with pytest.raises(ValueError, match="do not mix"):
        Money(1, "USD") + Money(1, "EUR")


@pytest.mark.parametrize(
    ("units", "currency", "shown"),
    [
        (48260, "usd", "$482.60"),
        (500, "jpy", "¥500"),
        (50000, "isk", "ISK500"),
        (123450, "huf", "HUF1,234.50"),
        (500, "mga", "MGA500.00"),
        (1250, "kwd", "KWD1.250"),
    ],
)
def test_stripes_decimals(units, currency, shown):
    assert str(from_stripe(units, currency)) == shown


def test_what_stripe_cannot_express_is_refused():
    for money in (Money(500, "UGX"), Money(50, "MGA")):
        with pytest.raises(Refused):
            to_stripe(money)
