"""Ledger rows that come as JSON, in the shape of a file's table."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from billing.ledger.columns import ColumnOptions, map_columns
from billing.ledger.layouts import LAYOUTS, Layout
from billing.ledger.table import name_columns, normalize_column_name
from core.errors import Refused
from core.text import clean

type Record = Mapping[str, str | int | bool | None]

MOST_SHAPES = 20


@dataclass(frozen=True)
class Records:
    layout: Layout
    original_header: list[str]
    header: list[str]
    numbered: list[tuple[int, dict[str, str]]]

    @property
    def name(self) -> str:
        return self.layout.name

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        return iter(self.numbered)


def tables_of(name: str, records: Sequence[Record], options: ColumnOptions) -> list[Records]:
    """One table for each set of columns, since a column that is left out keeps its value."""
    layouts = {layout.name: layout for layout in LAYOUTS}
    if name not in layouts:
        raise Refused(f"{clean(name)[:50]!r} is not one of: {', '.join(layouts)}.")
    shapes = defaultdict(list)
    for number, record in enumerate(records, 1):
        if missing := [column for column in layouts[name].required if column not in record]:
            raise Refused(f"{name}, row {number}: it lacks {' and '.join(missing)}.")
        cells = {key: "" if one is None else clean(str(one)).strip() for key, one in record.items()}
        shapes[tuple(sorted(cells))].append((number, cells))
    if len(shapes) > MOST_SHAPES:
        raise Refused(f"{name}: the rows have over {MOST_SHAPES} different sets of columns.")
    tables = []
    for keys, rows in shapes.items():
        names = name_columns(
            name, layouts[name], [normalize_column_name(clean(key)) for key in keys]
        )
        header = map_columns(name, layouts[name], names, options)
        renamed_rows = [
            (number, {column: cells[key] for key, column in zip(keys, header, strict=True)})
            for number, cells in rows
        ]
        tables.append(Records(layouts[name], names, header, renamed_rows))
    return tables
