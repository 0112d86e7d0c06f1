"""Derives a record's fields from the set of its statements. Pure, and independent of their order.

Each field takes the value of the statements that no other supersedes. If those disagree, the field
is in conflict.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from billing.ledger.layouts import Fields
from billing.models import (
    Customer,
    Order,
    Parcel,
    Payment,
    Product,
    Record,
    Refund,
    Seller,
    Subscription,
)
from billing.models.records import Statement
from core.formats import midnight

IGNORED_COLUMNS, DISMISSED_COLUMNS = "ignored_outcome_columns", "dismissed_columns"
OUTCOME_FIELDS = {"status", "failure", "disputed", "refunded_elsewhere"}

# The earlier and the later value of each transition that is never reversed.
ONE_WAY_TRANSITIONS: dict[tuple[type[Record], str], set[tuple[str, str]]] = {
    (Payment, "status"): {("held", "captured"), ("held", "failed"), ("captured", "failed")},
    (Refund, "state"): {("pending", "succeeded"), ("pending", "failed")},
    (Parcel, "status"): {("in_transit", "lost"), ("in_transit", "delivered")},
    (Order, "status"): {
        ("pending", "dispatched"),
        ("pending", "delivered"),
        ("dispatched", "delivered"),
    },
}
# Every other status is that of a running subscription, and precedes these.
SUBSCRIPTION_STAGES = {"ending": 1, "cancelled": 2}
# In a conflict, these lose to any other value, because each makes money refundable.
UNSAFE_STATUSES = {"cancelled", "lost", "failed"}
# A field that is taken from the same statement as another.
COMPANION_FIELDS = {"captured_at": "has_time"}
# No proof and no amount rests on these, so a disagreement is not recorded as a conflict.
DESCRIPTIVE_MODELS = (Customer, Product, Seller)
DESCRIPTIVE_FIELDS = {"address", "carrier", "expected_at", "failure", "note", "options", "url"}
COLUMN_NAMES = {"minor": "amount", "state": "status", "issued_at": "date"}


class Interval(NamedTuple):
    start: datetime
    end: datetime


def get_day_or_instant(moment: datetime) -> Interval:
    """Midnight is a date without a time, and so stands for its whole day."""
    is_date = moment == midnight(moment)
    return Interval(moment, moment + timedelta(days=1, microseconds=-1) if is_date else moment)


@dataclass
class Version:
    """A statement with decoded values."""

    origin: str
    values: Fields
    updated_at: datetime | None
    exported: Interval

    @cached_property
    def observed(self) -> Interval:
        """An interval that contains a moment at which the values were current."""
        if self.updated_at is None or self.origin == Statement.Origin.INTERLOCK:
            return self.exported
        return get_day_or_instant(self.updated_at)


def resolve_fields(
    model: type[Record], versions: Sequence[Version], own_refunds: Sequence[tuple[datetime, int]]
) -> Fields:
    """`own_refunds` holds the time and amount of each refund that Interlock made of a payment."""
    fields: Fields = {}
    conflicts = set()
    names = {name for version in versions for name in version.values}
    for name in names - {IGNORED_COLUMNS, DISMISSED_COLUMNS, *COMPANION_FIELDS.values()}:
        candidates = [version for version in versions if name in version.values]
        if name == "disputed":
            fields[name] = any(version.values[name] for version in candidates)
        elif name == "refunded_elsewhere":
            fields[name], is_ambiguous = _resolve_refunded_total(candidates, own_refunds)
            if is_ambiguous:
                conflicts.add("amount_refunded")
        else:
            winner, has_conflict = _select_version(model, name, candidates)
            fields[name] = winner.values[name]
            if companion := COMPANION_FIELDS.get(name):
                fields[companion] = winner.values[companion]
            if has_conflict and name not in DESCRIPTIVE_FIELDS and model not in DESCRIPTIVE_MODELS:
                conflicts.add(COLUMN_NAMES.get(name, name.replace("_ref", "_id")))
    if model in (Order, Parcel):
        fields["seen_at" if model is Order else "updated_at"] = max(
            version.updated_at or version.exported.start
            for version in versions
            if version.values.get("status") == fields["status"]
        )
    if hasattr(model, IGNORED_COLUMNS):
        fields[IGNORED_COLUMNS] = _find_unsettled_columns(versions)
    return fields | {"conflicting_columns": sorted(conflicts)}


def _select_version(
    model: type[Record], name: str, candidates: list[Version]
) -> tuple[Version, bool]:
    """Return the version whose value of `name` is kept, and whether the value is in conflict."""
    if name == "captured_at":
        candidates = _drop_truncated_times(candidates)
    if all(version.values[name] == candidates[0].values[name] for version in candidates):
        return candidates[0], False
    current = [
        version
        for version in candidates
        if not any(_is_newer(model, name, other, version) for other in candidates)
    ] or candidates  # Contradictory timestamps can form a cycle.
    # An empty cell does not contradict a filled one.
    current = [version for version in current if version.values[name] not in ("", None)] or current
    winner = max(current, key=lambda version: _get_preference(model, name, version))
    return winner, any(version.values[name] != winner.values[name] for version in current)


def _drop_truncated_times(candidates: list[Version]) -> list[Version]:
    """Drop each date without a time if another version gives a time on that date."""
    dates = {
        midnight(version.values["captured_at"])
        for version in candidates
        if version.values["has_time"]
    }
    return [
        version
        for version in candidates
        if version.values["has_time"] or version.values["captured_at"] not in dates
    ]


def _is_newer(model: type[Record], name: str, left: Version, right: Version) -> bool:
    """Compare by the strongest evidence that orders the two versions."""
    comparisons = [(left.exported, right.exported), (left.observed, right.observed)]
    if (
        left.updated_at
        and right.updated_at
        and Statement.Origin.INTERLOCK
        not in (
            left.origin,
            right.origin,
        )
    ):
        comparisons.reverse()
    for first, second in comparisons:
        if first.start > second.end or second.start > first.end:
            return first.start > second.end
    if _is_later_stage(model, name, left.values, right.values):
        return True
    if _is_later_stage(model, name, right.values, left.values):
        return False
    # A file that holds only earlier records, but arrived later, is either stale or a filtered new
    # export. So both bounds have to agree.
    return left.exported.start > right.exported.start and left.exported.end >= right.exported.end


def _is_later_stage(model: type[Record], name: str, left: Fields, right: Fields) -> bool:
    if model is Subscription and name in {"status", "period_start", "period_end"}:
        ends = left.get("period_end"), right.get("period_end")
        if ends[0] and ends[1] and ends[0] != ends[1]:
            return bool(ends[0] > ends[1])
        stages = [SUBSCRIPTION_STAGES.get(values["status"], 0) for values in (left, right)]
        return stages[0] > stages[1]
    return (right[name], left[name]) in ONE_WAY_TRANSITIONS.get((model, name), ())


def _get_preference(model: type[Record], name: str, version: Version) -> tuple[Any, ...]:
    """Sort key in a conflict: Interlock's own value, then the safer one, then the last imported."""
    value, safety = version.values[name], 0
    if name in {"status", "state"}:
        # 0.1.0 did not record who cancelled an order, so a baseline status is kept as well.
        safety = 2 if version.origin == Statement.Origin.BASELINE else value not in UNSAFE_STATUSES
    elif name in {"minor", "tax", "quantity", "discount"} and model not in DESCRIPTIVE_MODELS:
        safety = value if model is Refund or name == "discount" else -value
    is_own = version.origin == Statement.Origin.INTERLOCK
    is_imported = version.origin == Statement.Origin.IMPORT
    return is_own, safety, version.exported.end, is_imported, str(value)


def _resolve_refunded_total(
    versions: Iterable[Version], own_refunds: Sequence[tuple[datetime, int]]
) -> tuple[int, bool]:
    """Return the least that others refunded, and whether the statements allow for more.

    A reported total includes the refunds that Interlock made before the export.
    """
    lower_bound = upper_bound = 0
    for version in sorted(versions, key=lambda version: version.observed):
        total = version.values["refunded_elsewhere"]
        at_least = at_most = total
        for created_at, minor in sorted(own_refunds):
            if created_at > version.observed.end or minor > at_least:
                break
            at_least -= minor
            if created_at <= version.observed.start:
                at_most -= minor
        lower_bound = max(lower_bound, at_least)
        is_after_own_refunds = all(at <= version.observed.start for at, _ in own_refunds)
        upper_bound = at_most if is_after_own_refunds else max(upper_bound, at_most)
    return lower_bound, upper_bound > lower_bound


def _find_unsettled_columns(versions: Sequence[Version]) -> list[str]:
    """An ignored column is settled once it is dismissed, or renamed to a column that is read."""
    dismissed = {name for version in versions for name in version.values.get(DISMISSED_COLUMNS, ())}
    return sorted(
        {
            name
            for version in versions
            for name in version.values.get(IGNORED_COLUMNS, ())
            if name not in dismissed
            and not any(_is_renamed(name, version, other) for other in versions)
        }
    )


def _is_renamed(column: str, before: Version, after: Version) -> bool:
    return (
        after.origin == Statement.Origin.IMPORT
        and column not in after.values.get(IGNORED_COLUMNS, ())
        and after.values.keys() >= before.values.keys() - {IGNORED_COLUMNS, DISMISSED_COLUMNS}
        and bool(OUTCOME_FIELDS & (after.values.keys() - before.values.keys()))
        and after.exported.start >= before.exported.start
    )
