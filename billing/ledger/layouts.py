"""The ledger files: their columns, and the model fields that each column fills."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.conf import settings

from billing.models import (
    Customer,
    Fee,
    Invoice,
    Item,
    Order,
    Parcel,
    Payment,
    Product,
    Record,
    Refund,
    Seller,
    Subscription,
)

if TYPE_CHECKING:
    from billing.ledger.row import Row

type Fields = dict[str, Any]

MOST_UNITS = 10_000

DISPUTED_STATUSES = ("disputed", "chargeback", "charged_back")
PAYMENT_STATUSES = {
    **dict.fromkeys(["", "captured", "succeeded", "paid", "settled", "completed"], "captured"),
    **dict.fromkeys(["success", "successful", "complete", "approved"], "captured"),
    **dict.fromkeys(["refunded", "partially_refunded", *DISPUTED_STATUSES], "captured"),
    **dict.fromkeys(["held", "hold", "authorized", "authorised", "uncaptured", "pending"], "held"),
    **dict.fromkeys(["failed", "declined", "cancelled", "canceled", "voided", "void"], "failed"),
    **dict.fromkeys(["failure", "rejected", "denied", "expired", "unpaid"], "failed"),
}
REFUND_STATES = {
    **dict.fromkeys(["", "succeeded", "paid", "completed", "done", "refunded"], "succeeded"),
    **dict.fromkeys(["failed", "cancelled", "canceled"], "failed"),
    "pending": "pending",
}
SUBSCRIPTION_STATUSES = {
    **{status: status for status in ("active", "trialing", "past_due", "unpaid", "paused")},
    **dict.fromkeys(["cancelled", "canceled", "ended"], "cancelled"),
    "ending": "ending",
}
ORDER_STATUSES = {
    **{status: status for status in Order.Status.values},
    "canceled": "cancelled",
    "shipped": "dispatched",
}
YES_OR_NO = {
    **dict.fromkeys(["yes", "y", "true", "t", "1"], True),
    **dict.fromkeys(["", "no", "n", "false", "f", "0"], False),
}


@dataclass(frozen=True)
class Layout:
    name: str
    model: type[Record]
    required: tuple[str, ...]
    read: Callable[[Row], Fields]
    # Optional columns, each with the field it fills. One that a file lacks is left as it was.
    optional: Mapping[str, Callable[[Row, str], Fields]] = field(default_factory=dict)
    # The foreign key, whose column holds the other file's id.
    parent: str | None = None
    # Other optional columns, which `read` handles.
    extra_columns: tuple[str, ...] = ()
    # Headers that are read as a column that the file lacks.
    synonyms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return [*self.required, *self.optional, *self.extra_columns, "updated_at"]

    def matches(self, header: list[str]) -> bool:
        return set(self.required) <= set(header)

    def fields(self, row: Row) -> Fields:
        fields = self.read(row)
        if row.reference("updated_at"):
            fields["updated_at"] = row.time("updated_at").at
        for column, read in self.optional.items():
            if column in row.cells:
                fields |= read(row, column)
        return fields


def _text(name: str) -> Callable[[Row, str], Fields]:
    return lambda row, column: {name: row.text(column)}


def _reference(name: str) -> Callable[[Row, str], Fields]:
    return lambda row, column: {name: row.reference(column)}


def _time(name: str) -> Callable[[Row, str], Fields]:
    return lambda row, column: {name: row.time(column).at if row.reference(column) else None}


def _processor(row: Row, column: str) -> Fields:
    names = {"": "manual", **{name: name for name in settings.PROCESSORS}}
    return {"processor": row.choice(column, names)}


def _owner(row: Row) -> Fields:
    return {"customer_id": row.customer("customer_id")}


def _price(row: Row, column: str = "amount", *, negative: bool = False) -> Fields:
    money = row.money(column, negative=negative)
    return {"minor": money.minor, "currency": money.currency}


def _part(row: Row, column: str) -> Fields:
    """A discount is often written below zero."""
    written = row.money(column, negative=column == "discount") if row.reference(column) else None
    return {column: abs(written.minor) if written else 0}


def _shop(row: Row, column: str) -> Fields:
    return {"shop": row.choice(column, {name: name for name in ("", *settings.SHOPS)})}


def _line(column: str) -> Callable[[Row], Fields]:
    return lambda row: {
        "order_id": row.required("order_id"),
        "name": row.text("name"),
        **_price(row, column),
    }


def _order(row: Row) -> Fields:
    return {
        **_owner(row),
        **_price(row),
        "placed_at": row.time("placed_at").at,
        "status": row.choice("status", ORDER_STATUSES),
    }


LINE_COLUMNS = {
    "tax": _part,
    "seller_id": _reference("seller_ref"),
    "parcel_id": _reference("parcel_ref"),
}


def _payment(row: Row) -> Fields:
    price, captured = _price(row), row.time("captured_at")
    fields = {**_owner(row), **price, "captured_at": captured.at, "has_time": captured.has_time}
    status = row.word("status")
    has_failure = bool(row.reference("failure_reason"))
    if "failure_reason" in row.cells:
        fields["failure"] = row.text("failure_reason") if has_failure else ""
    if has_failure and not status:
        fields["status"] = Payment.Status.FAILED
    elif "status" in row.cells:
        fields["status"] = row.choice("status", PAYMENT_STATUSES)
    # A status may also report a refund or a dispute.
    refunded = row.money("amount_refunded").minor if row.reference("amount_refunded") else 0
    if status == "partially_refunded" and not refunded:
        raise row.error("status", "add an amount_refunded column that says how much.")
    if status == "refunded" and not refunded:
        refunded = price["minor"]
    if refunded or "amount_refunded" in row.cells:
        fields["refunded_elsewhere"] = refunded
    if status in DISPUTED_STATUSES or "disputed" in row.cells:
        fields["disputed"] = status in DISPUTED_STATUSES or row.choice("disputed", YES_OR_NO)
    return fields


def _refund(row: Row) -> Fields:
    money = row.money("amount", negative=True)
    if not money:
        raise row.error("amount", "a refund cannot be for nothing.")
    return {
        "payment_id": row.required("payment_id"),
        "minor": abs(money.minor),
        "currency": money.currency,
    }


# In the order in which a header is tried: the more particular first.
LAYOUTS = [
    Layout(
        "refunds",
        Refund,
        ("id", "payment_id", "amount", "currency"),
        _refund,
        {
            "created_at": _time("created_at"),
            "status": lambda row, column: {"state": row.choice(column, REFUND_STATES)},
        },
        parent="payment",
        synonyms={"created_at": ("refunded_at", "date"), "status": ("refund_status",)},
    ),
    Layout(
        "payments",
        Payment,
        ("id", "customer_id", "amount", "currency", "captured_at"),
        _payment,
        {
            "invoice_id": _reference("invoice_ref"),
            "order_id": _reference("order_ref"),
            "subscription_id": _reference("subscription_ref"),
            "idempotency_key": _reference("idempotency_key"),
            "description": _text("description"),
            "processor": _processor,
        },
        parent="customer",
        extra_columns=("status", "failure_reason", "amount_refunded", "disputed"),
        synonyms={
            "status": ("payment_status", "charge_status", "transaction_status", "payment_state"),
            "failure_reason": ("decline_reason", "failure_message", "failure_code", "decline_code"),
            "amount_refunded": ("refunded_amount", "refund_amount", "total_refunded"),
        },
    ),
    Layout(
        "orders",
        Order,
        ("id", "customer_id", "placed_at", "status", "amount", "currency"),
        _order,
        {
            "discount": _part,
            "tax": _part,
            "delivered_at": _time("delivered_at"),
            "address": _text("address"),
            "seller_id": _reference("seller_ref"),
            "note": _text("note"),
            "shop": _shop,
        },
        parent="customer",
    ),
    Layout(
        "items",
        Item,
        ("id", "order_id", "name", "price", "currency"),
        _line("price"),
        {
            **LINE_COLUMNS,
            "quantity": lambda row, column: {
                column: row.whole_number(column, least=1, most=MOST_UNITS) or 1
            },
            "discount": _part,
            "product_id": _reference("product_ref"),
            "options": _text("options"),
            "category": _text("category"),
        },
        parent="order",
    ),
    Layout(
        "fees",
        Fee,
        ("id", "order_id", "name", "amount", "currency"),
        _line("amount"),
        LINE_COLUMNS,
        parent="order",
    ),
    Layout(
        "products",
        Product,
        ("id", "name", "price", "currency"),
        lambda row: {"name": row.text("name"), **_price(row, "price")},
        {
            "family": _reference("family"),
            "options": _text("options"),
            "category": _text("category"),
            "available": lambda row, column: {column: row.choice(column, YES_OR_NO)},
        },
    ),
    Layout(
        "sellers",
        Seller,
        ("id", "seller_name"),
        lambda row: {"name": row.text("seller_name")},
        {"return_days": lambda row, column: {column: row.whole_number(column, least=0, most=3650)}},
    ),
    Layout(
        "invoices",
        Invoice,
        ("id", "customer_id", "date", "amount", "currency", "description"),
        lambda row: {
            **_owner(row),
            **_price(row, negative=True),
            "issued_at": row.time("date").at,
            "description": row.text("description"),
        },
        {"url": _text("url")},
        parent="customer",
    ),
    Layout(
        "subscriptions",
        Subscription,
        ("id", "customer_id", "status", "period_start", "period_end"),
        lambda row: {**_owner(row), "status": row.choice("status", SUBSCRIPTION_STATUSES)},
        {
            "period_start": _time("period_start"),
            "period_end": _time("period_end"),
            "started_at": _time("started_at"),
            "description": _text("description"),
            "processor": _processor,
        },
        parent="customer",
    ),
    Layout(
        "parcels",
        Parcel,
        ("id", "order_id", "status", "updated_at"),
        lambda row: {
            "order_id": row.required("order_id"),
            "status": row.choice("status", {status: status for status in Parcel.Status.values}),
            "updated_at": row.time("updated_at").at,
        },
        {"carrier": _text("carrier"), "url": _text("url"), "expected_at": _time("expected_at")},
        parent="order",
    ),
    Layout(
        "customers",
        Customer,
        ("id", "email", "name"),
        lambda row: {"email": row.address("email"), "name": row.text("name")},
        {"since": _time("since"), "address": _text("address")},
    ),
]
