"""Parsing of dates in text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cache

from babel.dates import get_month_names

# Year, month and day. The year is 0 if the text has none.
type PartialDate = tuple[int, int, int]

LANGUAGES = ("de", "fr", "es", "it", "nl", "pt")
# German "am 11.01.", which otherwise reads as an amount.
SHORT_DATE = r"(?:(?<=\b[Aa]m )|(?<=\b[vz][ou]m )|(?<=\bbis ))[0-3]?\d\.[01]\d\.(?!\d)"
_YEAR = r"(?:,? (?:de )?(?P<year>\d{4})\b)?"
_DATE_PATTERNS = [
    re.compile(
        rf"(?<![\w.,:])(?P<day>\d\d?)(?:st|nd|rd|th|er|\.|º)? (?:of |de )?"
        rf"(?P<name>[^\W\d]{{3,}})\.?{_YEAR}"
    ),
    re.compile(
        rf"\b(?P<name>[A-Z][a-z]{{2,}})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?\b(?![.,:]\d){_YEAR}"
    ),
    re.compile(r"(?<![\w-])(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)(?!\d)"),
    re.compile(r"(?<![\w./])(?P<day>\d\d?)[./](?P<either>\d\d?)[./](?P<year>\d{4})\b"),
    re.compile(rf"(?={SHORT_DATE})(?P<day>\d+)\.(?P<month>\d+)"),
    re.compile(r"(?:(?P<year>\d{4})[年년] ?)?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]"),
]


@dataclass(frozen=True)
class DateMention:
    text: str
    start: int
    # Two where day and month can be swapped.
    values: frozenset[PartialDate]

    def matches_any(self, dates: Iterable[PartialDate]) -> bool:
        return any(
            value[1:] == other[1:] and (value[0] == other[0] or not (value[0] and other[0]))
            for other in dates
            for value in self.values
        )


def to_partial_date(value: date) -> PartialDate:
    return value.year, value.month, value.day


def find_dates(text: str) -> list[DateMention]:
    mentions = []
    for pattern in _DATE_PATTERNS:
        for match in pattern.finditer(text):
            parts = match.groupdict()
            year, day = int(parts.get("year") or 0), int(parts["day"])
            if "either" in parts:
                values = {(year, int(parts["either"]), day), (year, day, int(parts["either"]))}
            elif month := int(parts.get("month") or _load_months().get(parts.get("name", ""), 0)):
                values = {(year, month, day)}
            else:
                continue
            mentions.append(DateMention(match[0].rstrip("."), match.start(), frozenset(values)))
    return sorted(mentions, key=lambda mention: mention.start)


@cache
def _load_months() -> dict[str, int]:
    """English names need a capital, because "5 may take longer" is not a date."""
    names = {
        name: number
        for width in ("wide", "abbreviated")
        for number, name in get_month_names(width, locale="en").items()
    }
    for language in LANGUAGES:
        for number, name in get_month_names(locale=language).items():
            names |= {name: number, name.capitalize(): number}
    return names | {"Sept": 9}
