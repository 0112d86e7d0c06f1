"""Ledger files as people export them."""

import tracemalloc
from datetime import UTC, datetime

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from billing.ledger import amounts, times
from billing.ledger.importing import import_ledger
from billing.loading import load_account
from billing.models import Customer, Payment
from core.errors import Refused
from core.money import Money
from tests.support.shop import ago, usd

HEADER = "id,customer_id,amount,currency,captured_at\n"
MARCH = datetime(2026, 3, 14, 9, 5, 7, tzinfo=UTC)


@pytest.fixture
def load(shop, tmp_path):
    shop.load([{"id": "7", "email": "Zoe@Buyer.example", "name": "Zoe"}])

    def load(text, encoding="utf-8", **options):
        (tmp_path / "export.csv").write_bytes(text.encode(encoding))
        return import_ledger([tmp_path / "export.csv"], **options)

    return load


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (HEADER + "p1,7,1234.56,USD,2026-03-14T09:05:07Z\n", "utf-8"),
        (
            "ID;Customer ID;Amount;Currency;Captured At\r\np1;7;1.234,56;usd;14.03.2026 09:05:07\r\n",
            "utf-8-sig",
        ),
        (
            "Payments, March\n\n"
            + HEADER
            + ',,,,\np1,7,"$1,234.56",USD,3/14/2026 9:05:07 AM\n\nTotal,,1234.56,,\n',
            "utf-8",
        ),
        (
            HEADER.replace(",", "\t") + "p1\t7\t1 234,56 $\tUSD\t14 Mar 2026 10:05:07 +01:00\n",
            "utf-16",
        ),
        (
            'captured_at,currency,amount,customerId,id,note\n"March 14, 2026 at 4:05:07 am EST",USD,USD 1234.560,7.0,p1,x',
            "utf-8",
        ),
        (
            HEADER
            + "p1, 7 ,1'234.56,USD,1773479107\n"
            + HEADER
            + "p1,7,1234.56,USD,2026/03/14 09:05:07\n",
            "utf-8",
        ),
    ],
)
def test_every_spelling_gives_the_same_payment(load, text, encoding):
    load(text, encoding)

    payment = Payment.objects.get()
    assert (payment.external_id, payment.customer.email) == ("p1", "zoe@buyer.example")
    assert (payment.amount, payment.captured_at, payment.has_time) == (usd("1234.56"), MARCH, True)


def test_an_accent_far_down_a_windows_file_is_read(load):
    plain = "".join(f"c{number},c{number}@buyer.example,Pat\n" for number in range(9000))
    load(f"id,email,name\n{plain}8,b@buyer.example,Société Générale à Genève\n", "cp1252")

    assert Customer.objects.get(external_id="8").name == "Société Générale à Genève"


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("p2,7,5,USD,03/04/2026", "row 3, column captured_at: '03/04/2026' is ambiguous"),
        ('p2,7,"1,234",USD,2026-03-14', "row 3, column amount: '1,234' is ambiguous"),
        ("p2,7,1,234.00,USD,2026-03-14", "row 3: it has more values than the header"),
        ("p2,7,€5,USD,2026-03-14", "row 3, column amount: '€5' is not an amount in USD"),
        ("p2,7,5k,USD,2026-03-14", "row 3, column amount"),
        ("p2,7,0.005,USD,2026-03-14", "row 3, column amount: 0.005 has more than the 2 decimals"),
        ("p2,7,(5),USD,2026-03-14", "row 3, column amount: -$5.00 is below zero"),
        ("p2,7,5,Dollars,2026-03-14", "row 3, column currency"),
        ("p2,7,5,USD,March 2026", "row 3, column captured_at"),
        ("p2,7,5", "row 3, column currency"),
        (",7,5,USD,2026-03-14", "row 3, column id: it is empty"),
        ("1.2E+11,7,5,USD,2026-03-14", "row 3, column id: a spreadsheet has rounded"),
        ("p2,8,5,USD,2026-03-14", "row 3, column customer_id: there is no customer 8"),
        ("p1,7,6,USD,2026-03-14", "row 3, column id: p1 is also in row 2"),
        ('p2,7,"5,USD,2026-03-14', "row 3: a quote is out of place"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(load, row, problem):
    with pytest.raises(Refused) as refusal:
        load(f"{HEADER}p1,7,5,USD,2026-03-14\n{row}\n")

    assert f"export.csv, {problem}" in str(refusal.value)
    assert not Payment.objects.exists()


def test_a_failure_in_one_file_undoes_the_others(shop, tmp_path):
    (tmp_path / "a.csv").write_text("id,email,name\n1,a@buyer.example,A\n")
    (tmp_path / "b.csv").write_text(HEADER + "p1,1,lots,USD,2026-03-14\n")

    with pytest.raises(Refused):
        import_ledger([tmp_path])

    assert not Customer.objects.exists()


def test_a_missing_column_is_named(load):
    with pytest.raises(Refused, match="looks like payments, but lacks the column currency"):
        load("id,customer_id,amount,captured_at\n")


def test_other_rows_or_an_option_settle_an_ambiguous_cell(load):
    ambiguous = HEADER + 'p1,7,"1,234",USD,03/04/2026\n'

    load(ambiguous + "p2,7,9.50,USD,25/04/2026\n")
    payment = Payment.objects.get(external_id="p1")
    assert (payment.amount, payment.captured_at.month, payment.has_time) == (usd("1234"), 4, False)

    load(ambiguous, decimal_mark=".", date_order="month-first")
    assert Payment.objects.get(external_id="p1").captured_at.month == 3


def test_placeholder_customers_are_nobodys_account(load):
    load("id,email,name\nguest,guest@shop.example,Guest\n0,zero@shop.example,\n")
    load(
        HEADER
        + "".join(f"p{n},{who},5,USD,2026-03-14\n" for n, who in enumerate(["", "0", "Guest"]))
    )

    assert Customer.objects.count() == 1
    assert [payment.customer for payment in Payment.objects.all()] == [None] * 3


def test_importing_again_changes_nothing_and_keeps_what_a_file_lacks(load):
    load(HEADER.replace("\n", ",processor,status\n") + "p1,7,5,USD,2026-03-14,sandbox,Refunded\n")

    (again,) = load(HEADER + "p1,7,5,USD,2026-03-14\n")

    payment = load_account(Customer.objects.get()).payment("p1")
    assert (again.changed, payment.processor, payment.left) == (0, "sandbox", usd("0"))


@pytest.mark.parametrize("reported_as", ["our id", "their id", "a total"])
def test_importing_again_neither_forgets_nor_doubles_our_refund(shop, approver, reported_as):
    buyer = shop.charged_twice("300.00")
    ticket = buyer.writes().approved_by(approver, amounts={0: usd("100.00")}, reply="Done.")
    payment = {"id": buyer.second, "customer_id": buyer.id, "amount": "300.00", "currency": "USD"}
    payment["captured_at"] = ago(days=2)
    refund = {"payment_id": buyer.second, "amount": "100.00", "currency": "USD"}
    report = {
        "our id": refund | {"id": ticket.json["refunds"][0]["id"]},
        "their id": refund | {"id": "CN-1", "created_at": ago()},
        "a total": payment | {"amount_refunded": "100.00"},
    }[reported_as]

    for rows in ([payment], [report], [report], [payment | {"amount_refunded": "0"}]):
        shop.load(rows)
        assert load_account(Customer.objects.get()).payment(buyer.second).left == usd("200.00")


def test_memory_does_not_grow_with_the_file(load, tmp_path):
    def peak(rows):
        path = tmp_path / "large.csv"
        path.write_text(HEADER + "".join(f"p{n},7,{n}.50,USD,2026-03-14\n" for n in range(rows)))
        tracemalloc.start()
        import_ledger([path])
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(20_000) < peak(2000) + 500_000


@given(st.integers(0, 10**13), st.sampled_from(["en_US", "de_DE", "fr_FR", "sv_SE", "en_IN"]))
def test_an_amount_in_any_locale_has_one_reading(minor, locale):
    text = format_decimal(Money(minor, "USD").major, "#,##0.00", locale=locale)

    assert {Money.parse(one, "USD").minor for one in amounts.readings(text, "USD").values()} == {
        minor
    }


@given(st.text(max_size=40) | st.text("0123456789/.-:, TZ+apmMar", max_size=30))
def test_no_text_crashes_the_cell_readers(text):
    assert all(time.at.tzinfo for time in times.readings(text).values())
    try:
        readings = amounts.readings(text, "EUR")
    except Refused:
        return
    assert all(plain.lstrip("-").replace(".", "", 1).isdecimal() for plain in readings.values())
