"""Reads a row's cells. One with two meanings is settled by the rest of its file, or refused."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parseaddr
from functools import cached_property

from billing.ledger import amounts, times
from billing.ledger.records import Records
from billing.ledger.table import Table
from core.errors import Refused
from core.money import Money, parse_currency

type AnyTable = Table | Records

LONGEST_ID = 255
LONGEST_TEXT = 2000
PLACEHOLDERS = {"", "-", "--", "?", "0", "n/a", "#n/a", "nan", "nil", "none", "null", "\\n"}
NOBODY = PLACEHOLDERS | {"-1", "na", "guest", "anonymous", "unknown", "deleted", "walk-in"}
AMOUNT_COLUMNS = ("amount", "amount_refunded", "price", "discount", "tax")
TIME_COLUMNS = re.compile(r"date|since|period_(start|end)|\w+_at")


class Conventions:
    """The decimal mark and date order of a file. Worked out only if some cell needs them."""

    def __init__(
        self, table: AnyTable, *, decimal_mark: str | None, date_order: str | None
    ) -> None:
        self.table, self._decimal_mark, self._date_order = table, decimal_mark, date_order

    @cached_property
    def decimal_mark(self) -> str | None:
        return self._decimal_mark or _agreed(self._amount_readings())

    @cached_property
    def date_order(self) -> str | None:
        columns = [name for name in self.table.header if TIME_COLUMNS.fullmatch(name)]
        return self._date_order or _agreed(
            times.readings(cells[name]) for _, cells in self.table.rows() for name in columns
        )

    def _amount_readings(self) -> Iterator[Mapping[str, str]]:
        for _, cells in self.table.rows():
            for name in AMOUNT_COLUMNS:
                with suppress(Refused):  # Reported when its own row is read.
                    yield amounts.readings(cells.get(name, ""), parse_currency(cells["currency"]))


def _agreed(readings: Iterator[Mapping[str, object]]) -> str | None:
    """The one convention used by all cells that can be read only one way."""
    used = {next(iter(reading)) for reading in readings if len(reading) == 1}
    return used.pop() if len(used) == 1 else None


@dataclass(slots=True)
class Row:
    conventions: Conventions
    number: int
    cells: dict[str, str]

    def error(self, column: str, problem: object) -> Refused:
        return row_error(self.conventions.table, self.number, column, problem)

    def text(self, column: str) -> str:
        return " ".join(self.cells.get(column, "").split())[:LONGEST_TEXT]

    def word(self, column: str) -> str:
        return self.text(column).lower().replace(" ", "_").replace("-", "_")

    def required(self, column: str) -> str:
        if not (value := self._id(column)):
            raise self.error(column, "it is empty.")
        return value

    def reference(self, column: str) -> str:
        value = self._id(column)
        return "" if value.lower() in PLACEHOLDERS else value

    def customer(self, column: str) -> str | None:
        value = self._id(column)
        return None if is_nobody(value) else value

    def address(self, column: str) -> str:
        text = self.reference(column)
        address = parseaddr(text)[1] if "<" in text else text
        return address.lower().removeprefix("mailto:")

    def choice[T](self, column: str, choices: Mapping[str, T]) -> T:
        if (word := self.word(column)) not in choices:
            known = ", ".join(filter(None, choices))
            raise self.error(column, f"{self.text(column)[:50]!r} is not one of: {known}.")
        return choices[word]

    def money(self, column: str, *, negative: bool = False) -> Money:
        currency = self._in("currency", lambda: parse_currency(self.cells["currency"]))
        money = self._in(column, lambda: Money.parse(self._amount(column, currency), currency))
        if money.minor < 0 and not negative:
            raise self.error(column, f"{money} is below zero. Refunds go in a file of their own.")
        return money

    def whole_number(self, column: str, *, least: int, most: int) -> int | None:
        text = self._id(column)
        if text and not (text.isdecimal() and least <= int(text) <= most):
            raise self.error(column, f"{text[:50]!r} is not a whole number from {least} to {most}.")
        return int(text) if text else None

    def time(self, column: str) -> times.Time:
        text = self.cells[column]
        readings = times.readings(text)
        if not readings:
            raise self.error(column, f"{text[:60]!r} is not a date such as 2026-03-12 09:14:02.")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        # Nobody writes the month first with dots.
        dotted = times.DAY_FIRST if "." in text[:3] else None
        if order := self.conventions.date_order or dotted:
            return readings[order]
        raise self.error(
            column,
            f"{text!r} is ambiguous: the day or the month could be first. "
            "Pass --dates day-first or --dates month-first.",
        )

    def _amount(self, column: str, currency: str) -> str:
        text = self.cells[column]
        readings = amounts.readings(text, currency)
        if not readings:
            raise Refused(f"{text[:50]!r} is not an amount such as 1234.50.")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if mark := self.conventions.decimal_mark:
            return readings[mark]
        raise Refused(
            f"{text!r} is ambiguous: its mark could be for decimals or thousands. "
            "Pass --decimal point or --decimal comma."
        )

    def _id(self, column: str) -> str:
        if not (value := self.cells.get(column, "")):
            return ""
        if len(value) > LONGEST_ID:
            raise self.error(column, f"it is longer than {LONGEST_ID} characters.")
        if "E+" in value and re.fullmatch(r"\d([.,]\d+)?E\+\d+", value):
            raise self.error(column, f"a spreadsheet has rounded this id to {value}.")
        # Spreadsheets guard an id as ="007", and dataframes write a whole number as 7.0.
        match = re.fullmatch(r'="(.*)"|(\d+)\.0', value)
        return (match[1] or match[2] or "") if match else value

    def _in[T](self, column: str, read: Callable[[], T]) -> T:
        try:
            return read()
        except Refused as problem:
            raise self.error(column, problem) from None


def is_nobody(customer_id: str) -> bool:
    return customer_id.lower() in NOBODY or not customer_id.strip("0")


def row_error(table: AnyTable, number: int, column: str, problem: object) -> Refused:
    return Refused(f"{table.name}, row {number}, column {column}: {problem}")
