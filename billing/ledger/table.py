"""A CSV file as rows under a header, whatever its encoding, separator and preamble."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self, TextIO

import chardet

from billing.ledger.columns import ColumnOptions, map_columns
from billing.ledger.layouts import LAYOUTS, Layout
from core.errors import Refused
from core.text import clean

SEPARATORS = ",;\t|"
TOTALS = {"total", "totals", "grand total", "sum"}
HEADER_WITHIN_ROWS = 30
LONGEST_LINE = 1_000_000


@dataclass(frozen=True)
class Table:
    path: Path
    encoding: str
    separator: str
    header_row: int
    original_header: list[str]
    header: list[str]
    layout: Layout

    @classmethod
    def open(cls, path: Path, options: ColumnOptions) -> Self:
        encoding = _encoding(path)
        headers = [
            (number, separator, [normalize_column_name(cell) for cell in cells])
            for separator in SEPARATORS
            for number, cells in islice(
                _records(path, encoding, separator, strict=False), HEADER_WITHIN_ROWS
            )
        ]
        for number, separator, header in sorted(headers):
            for layout in LAYOUTS:
                if layout.matches(header):
                    names = name_columns(f"{path}, row {number}", layout, header)
                    columns = map_columns(str(path), layout, names, options)
                    return cls(path, encoding, separator, number, header, columns, layout)
        raise Refused(f"{path}: {_what_is_missing([header for _, _, header in headers])}")

    @property
    def name(self) -> str:
        return str(self.path)

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row that holds something, with its number as a spreadsheet would show it."""
        for number, cells in _records(self.path, self.encoding, self.separator, strict=True):
            if number <= self.header_row or not any(cells):
                continue
            if any(cells[len(self.header) :]):
                raise Refused(
                    f"{self.path}, row {number}: it has more values than the header has columns. "
                    f"Put quotes around a value that holds {self.separator!r}."
                )
            if normalize_column_name(cells[0]) == self.original_header[0] and (
                [normalize_column_name(cell) for cell in cells] == self.original_header
            ):
                continue  # Exports that were joined together repeat their header.
            cells += [""] * (len(self.header) - len(cells))
            row = dict(zip(self.header, cells, strict=False))
            if not self._is_totals_row(row):
                yield number, row

    def _is_totals_row(self, row: dict[str, str]) -> bool:
        """A totals row has a label and numbers, but no id, reference, date or name of its own."""
        label_column = self.header[0]
        if row[label_column].lower().rstrip(":") not in TOTALS:
            return False
        return not any(
            row[column]
            and (column.endswith(("id", "_at", "date")) or any(map(str.isalpha, row[column])))
            for column in self.layout.required
            if column not in {label_column, "amount", "price", "currency"}
        )


def name_columns(location: str, layout: Layout, header: list[str]) -> list[str]:
    """Give each unnamed or repeated column a unique name. A repeated ledger column is an error."""
    if repeated := [name for name in layout.columns if header.count(name) > 1]:
        raise Refused(f"{location}: two columns are called {repeated[0]}.")
    first_indexes = {name: index for index, name in reversed(list(enumerate(header)))}
    return [
        name if name and first_indexes[name] == index else f"{name or 'column'}_{index + 1}"
        for index, name in enumerate(header)
    ]


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(4096) + file.readline(LONGEST_LINE)
        if sample.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise Refused(f"{path} is a workbook or an archive. Save it as CSV.")
        # The first accented name may be a million rows down.
        lines = iter(lambda: file.readline(LONGEST_LINE), b"")
        sample += b"".join(islice((line for line in lines if not line.isascii()), 100))
    guess = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB)
    return guess["encoding"] or "utf-8"


def _records(
    path: Path, encoding: str, separator: str, *, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    number = 0
    with path.open(encoding=encoding, newline="") as file:
        reader = csv.reader(_lines(file), delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for number, cells in enumerate(reader, 1):
                yield number, [cell.strip() for cell in cells]
        except UnicodeError as error:
            raise Refused(f"{path} is not readable as text. Save it as CSV in UTF-8.") from error
        except csv.Error as error:
            if strict:
                raise Refused(
                    f"{path}, row {number + 1}: a quote is out of place, or a value is too long "
                    f"({error})."
                ) from error


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise Refused(f"{file.name} has a line of over {LONGEST_LINE:,} characters.")
        yield unicodedata.normalize("NFC", clean(line))


def normalize_column_name(cell: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell[:100]))
    name = "_".join(words).lower()
    return "email" if name == "e_mail" else name


def _what_is_missing(headers: list[list[str]]) -> str:
    pairs = [(layout, header) for layout in LAYOUTS for header in headers]
    if not pairs:
        return "the file is empty."
    layout, header = max(pairs, key=lambda pair: len(set(pair[0].required) & set(pair[1])))
    missing = [name for name in layout.required if name not in header]
    if len(missing) >= len(layout.required) - 1:
        names = ", ".join(layout.name for layout in LAYOUTS)
        return f"no row has the columns of a ledger file ({names}). See docs/ledger.md."
    return f"it looks like {layout.name}, but lacks the column {' and '.join(missing)}."
