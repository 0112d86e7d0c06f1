"""Stores statements about file records, and updates each record from its statements."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.db import connection, models, transaction
from django.db.backends.utils import CursorWrapper
from django.utils import timezone

from billing.ledger.layouts import Fields
from billing.ledger.resolution import IGNORED_COLUMNS, Interval, Version, resolve_fields
from billing.models import Customer, Order, Parcel, Payment, Record, Refund, Source, Subscription
from billing.models.records import Statement

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PERSONAL_FIELDS: dict[type[Record], list[str]] = {
    Customer: ["email", "name", "address"],
    Order: ["address", "note"],
}
# Columns that no file reports, or that `resolve_fields` derives.
NOT_IN_BASELINE = [
    *("id", "source", "external_id", "erased", "merged_into_id"),
    *("credit_balance", "credit_currency", "refunded_elsewhere"),
    *("seen_at", "updated_at", "conflicting_columns", IGNORED_COLUMNS),
]

encode_json = json.JSONEncoder(
    default=lambda moment: moment.astimezone(UTC).isoformat(), separators=(",", ":")
).encode


@transaction.atomic
def update_record(model: type[Record], pk: int | None, **fields: Any) -> None:
    """Set `fields` as of now, so that a file that was exported earlier cannot revert them."""
    records = model._default_manager.filter(pk=pk or 0)
    record = records.select_for_update(no_key=True).first()
    if record is None:
        return
    if record.source != Source.FILE:
        records.update(**fields)
        return
    now = timezone.now()
    updated_at = fields.pop("updated_at", None)
    if isinstance(record, Subscription):
        fields["period_end"] = record.period_end  # The status is that of this period.
    with connection.cursor() as cursor:
        store_statements(
            cursor,
            model,
            "SELECT %(id)s::varchar, %(values)s::jsonb, %(updated_at)s::timestamptz",
            {"id": record.external_id, "values": encode_json(fields), "updated_at": updated_at},
            origin=Statement.Origin.INTERLOCK,
            exported=Interval(now, now),
        )
        resolve_records(cursor, model, [record.external_id])


def store_statements(
    cursor: CursorWrapper,
    model: type[Record],
    query: str,
    parameters: dict[str, Any],
    *,
    origin: Statement.Origin,
    exported: Interval,
) -> None:
    """Store the rows of `query`, which selects `external_id, field_values, updated_at`."""
    parameters = parameters | {
        "type": model._meta.model_name,
        "origin": origin.value,
        "start": exported.start,
        "end": exported.end,
        "epoch": EPOCH,
        "excluded": NOT_IN_BASELINE,
    }
    reported = f"({query}) reported (external_id, field_values, updated_at)"
    baseline_times = {
        Order: "NULL, LEAST(stored.seen_at, %(end)s), LEAST(stored.seen_at, %(end)s)",
        Parcel: "stored.updated_at, LEAST(stored.updated_at, %(end)s), %(end)s",
    }.get(model, "NULL, %(epoch)s, %(end)s")
    columns = (
        "record_type, external_id, digest, origin, field_values, updated_at, earliest_at, latest_at"
    )
    cursor.execute(
        f"""
        INSERT INTO billing_statement ({columns})
        SELECT %(type)s, stored.external_id, md5('baseline')::uuid, 'baseline',
            to_jsonb(stored) - %(excluded)s::text[], {baseline_times}
        FROM {reported} JOIN {model._meta.db_table} stored
            ON stored.external_id = reported.external_id AND stored.source = 'file'
        WHERE NOT EXISTS (
            SELECT FROM billing_statement
            WHERE record_type = %(type)s AND external_id = reported.external_id
        )
        ORDER BY 2  -- Ends the scans before the first insert, so that none reads a growing table.
        ON CONFLICT DO NOTHING
        """,
        parameters,
    )
    cursor.execute(
        f"""
        INSERT INTO billing_statement AS stored ({columns})
        SELECT %(type)s, external_id,
            md5(concat(%(origin)s, updated_at IS NULL, field_values))::uuid,
            %(origin)s, field_values, updated_at, %(start)s, %(end)s
        FROM {reported}
        ON CONFLICT (record_type, external_id, digest) DO UPDATE SET
            updated_at = GREATEST(stored.updated_at, excluded.updated_at),
            earliest_at = GREATEST(stored.earliest_at, excluded.earliest_at),
            latest_at = GREATEST(stored.latest_at, excluded.latest_at)
        WHERE excluded.updated_at > stored.updated_at
            OR excluded.earliest_at > stored.earliest_at OR excluded.latest_at > stored.latest_at
        """,
        parameters,
    )


def resolve_records(cursor: CursorWrapper, model: type[Record], external_ids: Sequence[str]) -> int:
    """Update the records from their statements. Return how many changed in more than `seen_at`."""
    records = model._default_manager.filter(source=Source.FILE, external_id__in=external_ids)
    # Locked before the statements are read, so that a concurrent `update_record` is not lost.
    locked = records.select_for_update(no_key=True).order_by("pk")
    primary_keys = dict(locked.values_list("external_id", "pk"))
    own_refunds = _load_own_refunds(primary_keys.values()) if model is Payment else {}
    resolved = {
        primary_keys[external_id]: resolve_fields(model, versions, own_refunds.get(external_id, ()))
        for external_id, versions in _load_versions(model, external_ids).items()
    }
    table = model._meta.db_table
    names = {name for fields in resolved.values() for name in fields}
    columns = [field.column for field in model._meta.concrete_fields if field.column in names]
    # A refunded total never decreases, and a baseline statement does not hold it.
    expressions = {
        column: f"GREATEST(before.{column}, after.{column})"
        if column == "refunded_elsewhere"
        else f"after.{column}"
        for column in columns
    }
    compared = [column for column in columns if column != "seen_at"]
    cursor.execute(
        f"""
        UPDATE {table} target SET ({", ".join(columns)}) = ROW({", ".join(expressions.values())})
        FROM jsonb_each(%s::jsonb) resolved
        JOIN {table} before ON before.id = resolved.key::bigint,
        jsonb_populate_record(before, resolved.value) after
        WHERE target.id = before.id AND ROW({", ".join(f"before.{name}" for name in columns)})
            IS DISTINCT FROM ROW({", ".join(expressions.values())})
        RETURNING ROW({", ".join(f"before.{name}" for name in compared)})
            IS DISTINCT FROM ROW({", ".join(f"target.{name}" for name in compared)})
        """,
        [encode_json(resolved)],
    )
    return sum(is_changed for (is_changed,) in cursor.fetchall())


def erase_personal_values(customer_pks: Collection[int]) -> None:
    """Remove PERSONAL_FIELDS, and the digest of them, from the customers' statements."""
    with connection.cursor() as cursor:
        for model, names in PERSONAL_FIELDS.items():
            cursor.execute(
                f"""
                UPDATE billing_statement
                SET field_values = field_values - %s::text[], digest = gen_random_uuid()
                WHERE record_type = %s AND external_id IN (
                    SELECT external_id FROM {model._meta.db_table} WHERE source = 'file'
                    AND {"id" if model is Customer else "customer_id"} = ANY(%s)
                )
                """,
                [names, model._meta.model_name, list(customer_pks)],
            )


def _load_versions(model: type[Record], external_ids: Sequence[str]) -> dict[str, list[Version]]:
    versions = defaultdict(list)
    rows = Statement.objects.filter(
        record_type=model._meta.model_name, external_id__in=external_ids
    ).values_list("external_id", "origin", "field_values", "updated_at", "earliest_at", "latest_at")
    for external_id, origin, values, updated_at, start, end in rows:
        decoded: Fields = values | {
            name: datetime.fromisoformat(values[name])
            for name in get_datetime_fields(model)
            if values.get(name)
        }
        versions[external_id].append(Version(origin, decoded, updated_at, Interval(start, end)))
    return versions


@cache
def get_datetime_fields(model: type[Record]) -> list[str]:
    fields = model._meta.concrete_fields
    return [field.name for field in fields if isinstance(field, models.DateTimeField)]


def _load_own_refunds(payment_pks: Collection[int]) -> dict[str, list[tuple[datetime, int]]]:
    refunds = defaultdict(list)
    rows = Refund.objects.filter(
        payment__in=payment_pks, source=Source.INTERLOCK, state=Refund.State.SUCCEEDED
    ).values_list("payment__external_id", "created_at", "minor")
    for external_id, created_at, minor in rows:
        refunds[external_id].append((created_at or EPOCH, minor))
    return refunds
