"""Dates and times as spreadsheets write them."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple

from dateutil import parser
from django.utils.timezone import get_default_timezone

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"

_CLOCK = re.compile(r"(?:T|[, ]+(?:at )?)(\d{1,2}:\d{2}.*)$")
_NUMERIC_DAY = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
_ZONE_HOURS = {
    "UTC": 0, "GMT": 0, "Z": 0, "BST": 1, "CET": 1, "CEST": 2, "EST": -5, "EDT": -4,
    "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip


class Time(NamedTuple):
    at: datetime
    has_time: bool


def readings(text: str) -> dict[str, Time]:
    """The times that the text could mean, by the order of day and month that it would be using."""
    try:
        found = _datetimes(text) if len(text) <= 60 else {}
    except ValueError, OverflowError:
        return {}
    return {
        # Spreadsheets write a bare date as midnight.
        order: Time(at if at.tzinfo else at.replace(tzinfo=get_default_timezone()), _has_time(at))
        for order, at in found.items()
        if 1970 <= at.year <= 2200
    }


def _has_time(at: datetime) -> bool:
    return at.time() != time.min


def _datetimes(text: str) -> dict[str, datetime]:
    if re.fullmatch(r"\d{10}(\d{3})?", text):
        return _either_order(datetime.fromtimestamp(int(text[:10]), UTC))
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        seconds = round(float(text.replace(",", ".")) * 86_400)
        return _either_order(_SPREADSHEET_EPOCH + timedelta(seconds=seconds))
    try:
        return _either_order(datetime.fromisoformat(text))
    except ValueError:
        match = _CLOCK.search(text)
    clock = _clock(match[1]) if match else time.min
    days = _days(text[: match.start()] if match else text)
    return {order: datetime.combine(day, clock) for order, day in days.items()}


def _either_order[T](value: T) -> dict[str, T]:
    return {DAY_FIRST: value, MONTH_FIRST: value}


@lru_cache(maxsize=10_000)
def _days(text: str) -> dict[str, date]:
    if match := _NUMERIC_DAY.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        year += 2000 if year < 100 else 0
        days = {}
        for order, (month, day) in {
            DAY_FIRST: (second, first),
            MONTH_FIRST: (first, second),
        }.items():
            try:
                days[order] = date(year, month, day)
            except ValueError:
                continue
        return days
    # A part that the text leaves out would be filled from the default, so two must agree.
    defaults = (_SPREADSHEET_EPOCH, _SPREADSHEET_EPOCH + timedelta(days=65))
    (parsed,) = {parser.parse(text, default=one, ignoretz=True).date() for one in defaults}
    return _either_order(parsed)


@lru_cache(maxsize=100_000)
def _clock(text: str) -> time:
    # "GMT+2" means two hours ahead here; dateutil would follow POSIX and turn the sign round.
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-])", "", text)
    return parser.parse(text, default=_SPREADSHEET_EPOCH, tzinfos=_zone).timetz()


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name and name not in _ZONE_HOURS:
        raise ValueError(name)
    return timezone(timedelta(hours=_ZONE_HOURS[name])) if name else None
