"""Goods: orders with their lines and parcels, returns, sellers and the catalogue."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVector
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from billing.models.records import Customer, Priced, Record

PRODUCT_WORDS = SearchVector("name", "options", "category", config="english")


class Order(Priced):
    class Status(models.TextChoices):
        PENDING = "pending"
        DISPATCHED = "dispatched"
        DELIVERED = "delivered"
        CANCELLED = "cancelled"

    customer = models.ForeignKey(Customer, models.PROTECT, null=True)
    placed_at = models.DateTimeField()
    status = models.CharField(choices=Status)
    seen_at = models.DateTimeField(db_default=Now(), help_text="When its status was last reported.")
    delivered_at = models.DateTimeField(null=True)
    discount = models.BigIntegerField(db_default=0, help_text="In all, with those of its items.")
    tax = models.BigIntegerField(db_default=0, help_text="In all, with that of its items and fees.")
    address = models.CharField(blank=True, db_default="")
    seller_ref = models.CharField("seller", blank=True, db_default="")
    note = models.CharField(blank=True, db_default="")
    shop = models.CharField(blank=True, db_default="", help_text="Empty: the installation's.")
    ignored_outcome_columns = ArrayField(
        models.CharField(),
        blank=True,
        default=list,
        db_default=[],
        help_text="Columns that the import ignored and that may hold the order's outcome.",
    )


class Line(Priced):
    name = models.CharField()
    tax = models.BigIntegerField(db_default=0)
    seller_ref = models.CharField("seller", blank=True, db_default="")
    parcel_ref = models.CharField("parcel", blank=True, db_default="")

    class Meta(Priced.Meta):
        abstract = True


class Item(Line):
    """Its amount is the price of one. Its discount and tax are for the whole line."""

    order = models.ForeignKey(Order, models.PROTECT, related_name="items")
    quantity = models.IntegerField(db_default=1)
    discount = models.BigIntegerField(db_default=0)
    product_ref = models.CharField("product", blank=True, db_default="")
    options = models.CharField(blank=True, db_default="")
    category = models.CharField(blank=True, db_default="")


class Fee(Line):
    order = models.ForeignKey(Order, models.PROTECT, related_name="fees")


class Parcel(Record):
    class Status(models.TextChoices):
        IN_TRANSIT = "in_transit"
        DELIVERED = "delivered"
        LOST = "lost"

    order = models.ForeignKey(Order, models.PROTECT, related_name="parcels")
    status = models.CharField(choices=Status)
    updated_at = models.DateTimeField()
    carrier = models.CharField(blank=True, db_default="")
    url = models.CharField("tracking link", blank=True, db_default="")
    expected_at = models.DateTimeField(null=True)
    ignored_outcome_columns = ArrayField(
        models.CharField(),
        blank=True,
        default=list,
        db_default=[],
        help_text="Columns that the import ignored and that may hold the parcel's outcome.",
    )


class Seller(Record):
    name = models.CharField()
    return_days = models.PositiveIntegerField(
        null=True, blank=True, help_text="From delivery, for its items. Empty: the shop's window."
    )

    def __str__(self) -> str:
        return self.name


class Product(Priced):
    """One variant. An item can be exchanged for another of its family."""

    name = models.CharField()
    family = models.CharField(blank=True, db_default="", db_index=True)
    options = models.CharField(blank=True, db_default="")
    category = models.CharField(blank=True, db_default="")
    available = models.BooleanField(db_default=True)

    class Meta(Priced.Meta):
        indexes = [GinIndex(PRODUCT_WORDS, name="product_words")]


class Return(models.Model):
    """Units of an order that are spoken for, from when the action is reserved."""

    class Kind(models.TextChoices):
        REFUND = "refund", "return"
        EXCHANGE = "exchange", "exchange"
        REPLACEMENT = "replacement", "replacement"

    class Status(models.TextChoices):
        REQUESTED = "requested"
        RECEIVED = "received"
        EXPIRED = "expired"

    class Settlement(models.TextChoices):
        PENDING = "pending", "Pending"
        NEEDS_APPROVAL = "needs_approval", "Pending, and needs approval"
        REFUNDED = "refunded", "Refunded"
        NOT_OWED = "not_owed", "No refund is owed"
        REJECTED = "rejected", "Refund rejected"
        ESCALATED = "escalated", "Left to staff"

    # In these states, a refund is proposed once the return is received and its ticket is idle.
    OPEN_SETTLEMENTS = (Settlement.PENDING, Settlement.NEEDS_APPROVAL)

    order = models.ForeignKey(Order, models.PROTECT, related_name="returns")
    key = models.UUIDField(unique=True, help_text="The action's idempotency key.")
    kind = models.CharField(choices=Kind)
    status = models.CharField(choices=Status, default=Status.REQUESTED)
    settlement = models.CharField(choices=Settlement, default=Settlement.PENDING)
    units = ArrayField(models.CharField())
    new_products = ArrayField(models.CharField(), default=list)
    difference = models.BigIntegerField(default=0, help_text="What an exchange costs the customer.")
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField()
    received_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]
        indexes = [
            models.Index(fields=["due_at"], condition=Q(status="requested"), name="awaited_returns")
        ]

    def __str__(self) -> str:
        return self.external_id

    @property
    def external_id(self) -> str:
        return f"RT-{self.pk}"
