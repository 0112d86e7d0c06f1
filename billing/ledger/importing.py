"""Loads ledger files in one transaction. Rows stream through COPY, so memory stays flat."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from django.db import connection, transaction
from django.db.backends.utils import CursorWrapper
from django.db.models.expressions import RawSQL
from django.utils import timezone

from billing.ledger.columns import ColumnOptions, OutcomeDetector
from billing.ledger.layouts import Fields
from billing.ledger.records import Record, tables_of
from billing.ledger.resolution import (
    DISMISSED_COLUMNS,
    IGNORED_COLUMNS,
    Interval,
    get_day_or_instant,
)
from billing.ledger.row import AnyTable, Conventions, Row, is_nobody, row_error
from billing.ledger.statements import (
    EPOCH,
    PERSONAL_FIELDS,
    encode_json,
    get_datetime_fields,
    resolve_records,
    store_statements,
)
from billing.ledger.table import Table, normalize_column_name
from billing.models import Customer, ErasedAddress, Order, Parcel, Payment, Source
from billing.models.records import ImportedFile, Statement
from billing.personal_data import erase_reappearing_customers
from core.db import lock_name
from core.errors import Refused

type Progress = Callable[[str, int], None]

BATCH_SIZE = 1000
# These may lie in the future, so they say nothing about the time of an export.
SCHEDULED_FIELDS = {"expected_at", "period_start", "period_end"}
# How far `updated_at` may be ahead of the import, because of a wrong time zone.
MAX_CLOCK_SKEW = timedelta(days=1)


@dataclass(frozen=True)
class Imported:
    table: AnyTable
    rows: int
    changed: int
    conflict_count: int
    ignored_columns: list[str]
    # The subset of `ignored_columns` that may hold an outcome.
    ignored_outcome_columns: list[str]
    previously_imported_at: datetime | None


def import_ledger(
    paths: list[Path],
    *,
    decimal_mark: str | None = None,
    date_order: str | None = None,
    as_of: datetime | None = None,
    ignored_columns: Collection[str] = (),
    status_column: str | None = None,
    on_progress: Progress = lambda name, rows: None,
) -> list[Imported]:
    """`as_of` is when the files were exported. Midnight stands for any time on that date."""
    if as_of and as_of > timezone.now():
        raise Refused(f"The export time {as_of.isoformat()} is in the future.")
    options = _normalize_options(ignored_columns, status_column)
    tables = [Table.open(path, options) for path in _files(paths)]
    return _load_all(
        [Conventions(table, decimal_mark=decimal_mark, date_order=date_order) for table in tables],
        options,
        as_of,
        on_progress,
    )


def import_records(
    records: Mapping[str, Sequence[Record]],
    *,
    ignored_columns: Collection[str] = (),
    status_column: str | None = None,
) -> list[Imported]:
    """The records are statements as of now."""
    options = _normalize_options(ignored_columns, status_column)
    tables = [table for name, rows in records.items() for table in tables_of(name, rows, options)]
    return _load_all(
        [Conventions(table, decimal_mark=".", date_order=None) for table in tables],
        options,
        timezone.now(),
        lambda name, rows: None,
    )


def _normalize_options(ignored: Collection[str], status: str | None) -> ColumnOptions:
    return ColumnOptions(
        {normalize_column_name(name) for name in ignored}, status and normalize_column_name(status)
    )


@transaction.atomic
def _load_all(
    sources: Sequence[Conventions],
    options: ColumnOptions,
    as_of: datetime | None,
    on_progress: Progress,
) -> list[Imported]:
    lock_name("import_ledger")
    now = timezone.now()
    parents_first = {Customer: 0, Order: 1, Payment: 1}
    return [
        _load(source, options, as_of, now, on_progress)
        for source in sorted(
            sources, key=lambda source: parents_first.get(source.table.layout.model, 2)
        )
    ]


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            if not path.is_file():
                raise Refused(f"There is no file or folder {path}.")
            yield path
        elif files := sorted(path.glob("[!.~]*.[ct]sv", case_sensitive=False)):
            yield from files
        else:
            raise Refused(f"{path} holds no CSV files.")


def _read(conventions: Conventions, on_progress: Progress) -> Iterator[Row]:
    table = conventions.table
    for number, cells in table.rows():
        if number % 10_000 == 0:
            on_progress(table.name, number)
        if table.layout.model is not Customer or not is_nobody(cells["id"]):
            yield Row(conventions, number, cells)


def _load(
    conventions: Conventions,
    options: ColumnOptions,
    as_of: datetime | None,
    now: datetime,
    on_progress: Progress,
) -> Imported:
    table = conventions.table
    model, known_columns = table.layout.model, table.layout.columns
    ignored = [name for name in table.header if name not in known_columns]
    dismissed = sorted(name for name in ignored if name in options.ignored)
    detector = OutcomeDetector(model, [name for name in ignored if name not in dismissed])
    if options.status in set(table.original_header) - set(table.header):
        dismissed.append(options.status)
    first_imported_at = _register_file(table, as_of, now)
    latest_at = min(get_day_or_instant(as_of).end, now) if as_of else first_imported_at
    with connection.cursor() as cursor:
        row_count, newest_time = _copy_rows(
            cursor, table, _read(conventions, on_progress), detector, latest_at
        )
        _refuse_conflicting_ids(cursor, table)
        if table.layout.parent:
            _link_parents(cursor, table, table.layout.parent)
        annotations = {IGNORED_COLUMNS: sorted(detector.detected), DISMISSED_COLUMNS: dismissed}
        changed_count = _merge(
            cursor,
            table,
            {name: columns for name, columns in annotations.items() if columns},
            Interval(as_of or newest_time, latest_at),
        )
        cursor.execute(
            f"SELECT COUNT(*) FROM reported JOIN {model._meta.db_table} stored "
            "ON stored.id = record_id WHERE conflicting_columns <> '{}'"
        )
        (conflict_count,) = cursor.fetchone()
        if model is Customer and ErasedAddress.objects.exists():
            imported_ids = RawSQL("SELECT external_id FROM incoming", [])
            erase_reappearing_customers(
                Customer.objects.filter(source=Source.FILE, external_id__in=imported_ids)
            )
        cursor.execute("DROP TABLE incoming, reported")
        if changed_count > 1000:
            cursor.execute(f"ANALYZE {model._meta.db_table}, billing_statement")
    return Imported(
        table,
        row_count,
        changed_count,
        conflict_count,
        ignored,
        sorted(detector.detected),
        first_imported_at if first_imported_at < now and not as_of else None,
    )


def _register_file(table: AnyTable, as_of: datetime | None, now: datetime) -> datetime:
    """Return the upper bound of the file's export time that its first import established."""
    if not isinstance(table, Table):
        return now
    with table.path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    bound = min(get_day_or_instant(as_of).end, now) if as_of else now
    imported, _ = ImportedFile.objects.get_or_create(
        digest=digest, defaults={"first_imported_at": bound}
    )
    return imported.first_imported_at


def _copy_rows(
    cursor: CursorWrapper,
    table: AnyTable,
    rows: Iterator[Row],
    detector: OutcomeDetector,
    latest_at: datetime,
) -> tuple[int, datetime]:
    """Fill the table `incoming`. Return the row count, and the newest time up to `latest_at`."""
    layout = table.layout
    time_fields = {"updated_at", *get_datetime_fields(layout.model)} - SCHEDULED_FIELDS
    max_updated_at = timezone.now() + MAX_CLOCK_SKEW
    row_count, newest_time = 0, EPOCH
    cursor.execute(
        "CREATE TEMP TABLE incoming (row_number integer, external_id varchar, parent_ref varchar, "
        "updated_at timestamptz, field_values jsonb)"
    )
    with cursor.copy("COPY incoming FROM STDIN") as copy:
        for row in rows:
            external_id, fields = row.required("id"), layout.fields(row)
            detector.inspect_row(row.cells)
            for name in time_fields:
                if (moment := fields.get(name)) and newest_time < moment <= latest_at:
                    newest_time = moment
            parent_ref = fields.pop(f"{layout.parent}_id", None)
            updated_at = fields.pop("updated_at", None)
            if updated_at and updated_at > max_updated_at:
                raise row.error("updated_at", f"{row.text('updated_at')!r} is in the future.")
            copy.write_row([row.number, external_id, parent_ref, updated_at, encode_json(fields)])
            row_count += 1
    cursor.execute("ANALYZE incoming (row_number, external_id, parent_ref)")
    return row_count, newest_time


def _refuse_conflicting_ids(cursor: CursorWrapper, table: AnyTable) -> None:
    """Also deletes repeated rows, so that `external_id` is unique in `incoming`."""
    cursor.execute(
        """
        WITH repeated AS (
            SELECT MIN(row_number) AS row_number FROM incoming
            GROUP BY external_id HAVING COUNT(*) > 1
        ), deleted AS (
            DELETE FROM incoming other USING repeated JOIN incoming one USING (row_number)
            WHERE other.external_id = one.external_id AND other.row_number > one.row_number
            RETURNING other.row_number, one.row_number AS first_row_number, one.external_id,
                (one.parent_ref, one.updated_at, one.field_values) IS DISTINCT FROM
                (other.parent_ref, other.updated_at, other.field_values) AS is_different
        )
        SELECT row_number, first_row_number, external_id FROM deleted
        WHERE is_different ORDER BY 1 LIMIT 1
        """
    )
    if conflict := cursor.fetchone():
        number, earlier, external_id = conflict
        problem = f"{external_id} is also in row {earlier}, with other values."
        raise row_error(table, number, "id", problem)


def _link_parents(cursor: CursorWrapper, table: AnyTable, parent: str) -> None:
    """Raise Refused unless each `parent_ref` is the id of a parent in the same currency."""
    # A file may name a customer or a payment that came from Stripe.
    parents = f"SELECT FROM billing_{parent} parent WHERE parent.external_id = incoming.parent_ref"
    is_orphan = f"parent_ref IS NOT NULL AND NOT EXISTS ({parents})"
    orphan = _find_first_row(cursor, is_orphan)
    if orphan and parent != "customer":
        _match_alternative_ids(cursor, parent, is_orphan)
        orphan = _find_first_row(cursor, is_orphan)
    if orphan:
        problem = f"there is no {parent} {orphan[1]}. Import its file too."
        raise row_error(table, orphan[0], f"{parent}_id", problem)
    if parent != "customer" and "currency" in table.layout.required:
        condition = f"EXISTS ({parents} AND parent.currency <> field_values ->> 'currency')"
        if mismatch := _find_first_row(cursor, condition):
            problem = f"{parent} {mismatch[1]} is in another currency."
            raise row_error(table, mismatch[0], f"{parent}_id", problem)


def _find_first_row(cursor: CursorWrapper, condition: str) -> tuple[int, str] | None:
    cursor.execute(
        f"SELECT MIN(ARRAY[LPAD(row_number::text, 12), parent_ref]) FROM incoming WHERE {condition}"
    )
    row = cursor.fetchone()[0]
    return (int(row[0]), row[1]) if row else None


def _match_alternative_ids(cursor: CursorWrapper, parent: str, is_orphan: str) -> None:
    """Match a reference that differs in leading zeros or is a payment intent, if it is unique."""
    spellings = "(LTRIM(external_id, '0'))" + (", (intent_ref)" if parent == "payment" else "")
    cursor.execute(
        f"""
        UPDATE incoming SET parent_ref = alternative.external_id FROM (
            SELECT spelling, MIN(external_id) AS external_id
            FROM billing_{parent}, LATERAL (VALUES {spellings}) spellings (spelling)
            WHERE spelling <> '' GROUP BY spelling HAVING COUNT(DISTINCT external_id) = 1
        ) alternative
        WHERE alternative.spelling = LTRIM(parent_ref, '0') AND {is_orphan}
        """
    )


def _merge(cursor: CursorWrapper, table: AnyTable, annotations: Fields, exported: Interval) -> int:
    """Store `incoming` as statements and apply them. Return the count of new or changed records."""
    model, parent = table.layout.model, table.layout.parent
    values = "field_values || %(annotations)s::jsonb"
    if parent:
        values += f""" || jsonb_build_object('{parent}_id', (
            SELECT id FROM billing_{parent} WHERE external_id = parent_ref ORDER BY source LIMIT 1
        ))"""
    if model in PERSONAL_FIELDS:
        customer_ref = "incoming.external_id" if model is Customer else "parent_ref"
        values = f"""({values}) - CASE WHEN EXISTS (
            SELECT FROM billing_customer WHERE external_id = {customer_ref} AND erased
        ) THEN %(personal_fields)s::text[] ELSE '{{}}' END"""
    cursor.execute(
        f"""
        CREATE TEMP TABLE reported AS SELECT external_id, {values} AS field_values, updated_at, (
            SELECT id FROM {model._meta.db_table}
            WHERE external_id = incoming.external_id AND source = 'file'
        ) AS record_id FROM incoming
        """,
        {"annotations": encode_json(annotations), "personal_fields": PERSONAL_FIELDS.get(model)},
    )
    cursor.execute("ANALYZE reported (external_id, record_id)")
    store_statements(
        cursor,
        model,
        "SELECT external_id, field_values, updated_at FROM reported",
        {},
        origin=Statement.Origin.IMPORT,
        exported=exported,
    )
    # A record's only statement is already applied, except that it may renew a timestamp.
    cursor.execute(
        """
        DECLARE unresolved CURSOR FOR SELECT external_id FROM reported
        WHERE record_id IS NOT NULL AND (%s OR 1 < (
            SELECT COUNT(*) FROM billing_statement
            WHERE record_type = %s AND external_id = reported.external_id
        ))
        """,
        [model in (Order, Parcel), model._meta.model_name],
    )
    changed_count = 0
    while external_ids := _fetch_unresolved_ids(cursor):
        changed_count += resolve_records(cursor, model, external_ids)
    cursor.execute("CLOSE unresolved")
    return changed_count + _insert_new_records(cursor, table, exported)


def _fetch_unresolved_ids(cursor: CursorWrapper) -> list[str]:
    cursor.execute(f"FETCH {BATCH_SIZE} FROM unresolved")
    return [external_id for (external_id,) in cursor.fetchall()]


def _insert_new_records(cursor: CursorWrapper, table: AnyTable, exported: Interval) -> int:
    """Create each missing record from its only statement, with defaults for absent columns."""
    model = table.layout.model
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    timestamp = "COALESCE(reported.updated_at, %(start)s)"
    overrides = {
        "source": f"'{Source.FILE}'",
        "external_id": "reported.external_id",
        "seen_at": timestamp,
        "updated_at": timestamp,
    }
    columns = [field.attname for field in fields]
    defaults = {
        field.column: field.db_default
        for field in fields
        if field.has_db_default() and field.column not in overrides
    }
    cursor.execute(
        f"""
        INSERT INTO {model._meta.db_table} ({", ".join(columns)})
        SELECT {", ".join(overrides.get(column, f"new.{column}") for column in columns)}
        FROM reported, jsonb_populate_record(
            (SELECT jsonb_populate_record(NULL::{model._meta.db_table}, %(defaults)s::jsonb)),
            field_values
        ) new
        WHERE record_id IS NULL
        """,
        {"start": exported.start, "defaults": encode_json(defaults)},
    )
    inserted_count: int = cursor.rowcount
    return inserted_count
