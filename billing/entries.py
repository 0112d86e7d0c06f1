"""Orders and what belongs to them, as values."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property

from billing.allocations import AllocationType
from billing.models import Order, Parcel, Return, Source
from core.errors import Refused
from core.money import Money
from core.values import Value


class Entry(Value):
    pk: int
    source: str = Source.INTERLOCK
    external_id: str
    conflicting_columns: tuple[str, ...] = ()
    ignored_outcome_columns: tuple[str, ...] = ()


class ParcelEntry(Entry):
    status: Parcel.Status
    updated_at: datetime
    carrier: str = ""
    url: str = ""
    expected_at: datetime | None = None


class LineEntry(Entry):
    name: str
    amount: Money
    tax: int = 0
    seller_ref: str = ""
    parcel_ref: str = ""


class FeeEntry(LineEntry):
    @property
    def allocation_key(self) -> str:
        return AllocationType.FEE.build_key(self.pk)


class ItemEntry(LineEntry):
    quantity: int = 1
    discount: int = 0
    product_ref: str = ""
    options: str = ""
    category: str = ""

    @property
    def units(self) -> list[str]:
        """The allocation key of each unit."""
        prefix = AllocationType.ITEM.build_key(self.pk)
        return [f"{prefix}.{number}" for number in range(1, self.quantity + 1)]


class ReturnEntry(Entry):
    kind: Return.Kind
    status: Return.Status
    units: tuple[str, ...]
    new_products: tuple[str, ...] = ()
    difference: int = 0
    due_at: datetime
    received_at: datetime | None = None


class SellerEntry(Entry):
    name: str
    return_days: int | None = None


class ProductEntry(Entry):
    name: str
    amount: Money
    family: str = ""
    options: str = ""
    available: bool = True


class OrderEntry(Entry):
    amount: Money
    placed_at: datetime
    status: Order.Status
    seen_at: datetime
    delivered_at: datetime | None = None
    discount: int = 0
    tax: int = 0
    address: str = ""
    seller_ref: str = ""
    note: str = ""
    shop: str = ""
    item_entries: tuple[ItemEntry, ...] = ()
    fee_entries: tuple[FeeEntry, ...] = ()
    parcel_entries: tuple[ParcelEntry, ...] = ()
    return_entries: tuple[ReturnEntry, ...] = ()

    @cached_property
    def whole(self) -> ItemEntry:
        """Stands for all of an order whose items are not on file."""
        name = f"order {self.external_id}"
        return ItemEntry(pk=-self.pk, external_id=self.external_id, name=name, amount=self.amount)

    @property
    def items(self) -> tuple[ItemEntry, ...]:
        return self.item_entries or (self.whole,)

    @property
    def sellers(self) -> set[str]:
        return {self.seller_of(item) for item in self.items} - {""}

    def item(self, item_id: str) -> ItemEntry:
        return require(self.items, item_id, "item in that order")

    def get_fee(self, fee_id: str) -> FeeEntry:
        return require(self.fee_entries, fee_id, "fee in that order")

    def item_of(self, unit: str) -> ItemEntry:
        prefix = unit.partition(".")[0]
        matches = (item for item in self.items if AllocationType.ITEM.build_key(item.pk) == prefix)
        return next(matches, self.whole)

    def seller_of(self, item: ItemEntry) -> str:
        return item.seller_ref or self.seller_ref

    def arrival(self, item: ItemEntry) -> datetime | None:
        """When it was delivered or, if the records do not say, the earliest that it could be."""
        parcels = [one for one in self.parcel_entries if item.parcel_ref in {"", one.external_id}]
        arrivals = [one.updated_at for one in parcels if one.status == Parcel.Status.DELIVERED]
        delivered = self.status == Order.Status.DELIVERED and not (item.parcel_ref and parcels)
        return max(arrivals, default=(self.delivered_at or self.placed_at) if delivered else None)


def find[E: Entry](entries: Iterable[E], external_id: str) -> E | None:
    if not external_id:
        return None
    return next((entry for entry in entries if entry.external_id == external_id), None)


def require[E: Entry](entries: Iterable[E], external_id: str, noun: str) -> E:
    # Someone else's record and one that does not exist get the same answer.
    if entry := find(entries, external_id):
        return entry
    raise Refused(f"This customer has no such {noun}.")
