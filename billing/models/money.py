"""Invoices, subscriptions, payments and refunds."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone

from billing.models.records import Customer, Priced, Record
from core.compiled import compiled
from core.money import Money


class Reason(models.TextChoices):
    DUPLICATE = "duplicate", "duplicate charge"
    LOST_PARCEL = "lost_parcel", "lost parcel"
    CANCELLED = "cancelled", "cancellation"
    DAMAGED = "damaged", "damaged goods"
    RETURN = "return", "return"
    SERVICE_FAILURE = "service_failure", "service failure"
    GOODWILL = "goodwill", "goodwill"
    FRAUD = "fraud", "fraud"


class Invoice(Priced):
    customer = models.ForeignKey(Customer, models.PROTECT, null=True)
    issued_at = models.DateTimeField()
    status = models.CharField(
        blank=True, db_default="", help_text="Stripe's: open, paid, uncollectible or void."
    )
    description = models.CharField(blank=True, db_default="")
    number = models.CharField(blank=True, db_default="", help_text="If it is not the id.")
    url = models.CharField(blank=True, db_default="")
    subscription_ref = models.CharField(blank=True, db_default="")
    # Value that the customer got back without a refund, in minor units.
    overpayment_credit = models.BigIntegerField(
        db_default=0, help_text="An overpayment that was credited to the customer's balance."
    )
    credit_note_total = models.BigIntegerField(
        db_default=0, help_text="Credit notes issued after payment, less their linked refunds."
    )
    applied_credit = models.BigIntegerField(
        db_default=0, help_text="The part of the invoice that the customer's credit balance paid."
    )


class Subscription(Record):
    class Status(models.TextChoices):
        ACTIVE = "active"
        ENDING = "ending", "ends with this period"
        CANCELLED = "cancelled"
        TRIALING = "trialing", "in its trial"
        INCOMPLETE = "incomplete", "awaiting its first payment"
        PAST_DUE = "past_due", "past due"
        UNPAID = "unpaid"
        PAUSED = "paused"
        COLLECTION_PAUSED = "collection_paused", "payment collection paused"
        UNKNOWN = "unknown"

    customer = models.ForeignKey(Customer, models.PROTECT, null=True)
    status = models.CharField(choices=Status)
    description = models.CharField(blank=True, db_default="")
    processor = models.CharField(db_default="manual")
    started_at = models.DateTimeField(null=True)
    period_start = models.DateTimeField(null=True)
    period_end = models.DateTimeField(null=True)
    cancel_at = models.DateTimeField(null=True, help_text="A scheduled cancellation.")
    price_minor = models.BigIntegerField(
        null=True, help_text="For one billing interval, before discounts and tax, in minor units."
    )
    currency = models.CharField(max_length=3, blank=True, db_default="")
    billing_interval = models.CharField(blank=True, db_default="")

    @property
    def price(self) -> Money | None:
        return None if self.price_minor is None else Money(self.price_minor, self.currency)


class Payment(Priced):
    class Status(models.TextChoices):
        CAPTURED = "captured"
        HELD = "held"
        FAILED = "failed"

    class ConnectType(models.TextChoices):
        """How Stripe Connect shared the payment with another account."""

        DESTINATION = "destination", "destination charge"
        DESTINATION_WITH_FEE = "destination_with_fee", "destination charge with an application fee"
        IRREVERSIBLE = "irreversible", "a transfer or fee that a refund does not reverse"

    customer = models.ForeignKey(Customer, models.PROTECT, null=True, db_index=False)
    status = models.CharField(choices=Status, db_default=Status.CAPTURED.value)
    captured_at = models.DateTimeField()
    has_time = models.BooleanField(db_default=True, help_text="No: the source gave only a date.")
    description = models.CharField(blank=True, db_default="")
    processor = models.CharField(db_default="manual")
    invoice_ref = models.CharField("invoice", blank=True, db_default="")
    order_ref = models.CharField("order", blank=True, db_default="")
    subscription_ref = models.CharField("subscription", blank=True, db_default="")
    intent_ref = models.CharField("payment intent", blank=True, db_default="")
    idempotency_key = models.CharField(  # noqa: DJ001
        null=True, blank=True, help_text="Empty: there was none. Null: the source does not say."
    )
    is_key_expired = models.BooleanField(
        db_default=False, help_text="The source reports idempotency keys, but no longer this one."
    )
    ignored_outcome_columns = ArrayField(
        models.CharField(),
        blank=True,
        default=list,
        db_default=[],
        help_text="Columns that the import ignored and that may hold the payment's outcome.",
    )
    failure = models.CharField(blank=True, db_default="")
    connect_type = models.CharField(choices=ConnectType, blank=True, db_default="")
    disputed = models.BooleanField(db_default=False)
    refunded_elsewhere = models.BigIntegerField(
        db_default=0, help_text="The source's refunded total, less our refunds, in minor units."
    )

    class Meta(Priced.Meta):
        constraints = [
            *Priced.Meta.constraints,
            models.CheckConstraint(condition=Q(minor__gte=0), name="payment_is_not_negative"),
        ]
        indexes = [
            models.Index(fields=["customer", "-captured_at"]),
            models.Index(fields=["intent_ref"], condition=~Q(intent_ref=""), name="by_intent"),
        ]


payments_with_ids = compiled(lambda pks: Payment.objects.filter(pk__any=pks))


class Refund(Priced):
    """Money going back: ours from the moment it is reserved, and what was refunded elsewhere."""

    class State(models.TextChoices):
        PENDING = "pending"
        SUCCEEDED = "succeeded"
        FAILED = "failed"

    payment = models.ForeignKey(Payment, models.PROTECT, related_name="refunds")
    state = models.CharField(choices=State, db_default=State.SUCCEEDED.value)
    created_at = models.DateTimeField(default=timezone.now, null=True)
    reason = models.CharField(choices=Reason, blank=True, db_default="")
    processor_ref = models.CharField("processor's id", blank=True, db_default="")
    bank_ref = models.CharField("bank reference", blank=True, db_default="")
    # The rest is set on our own refunds only.
    key = models.UUIDField(null=True, unique=True, help_text="The action's idempotency key.")
    automatic = models.BooleanField(db_default=False)
    on_word = models.BooleanField(db_default=False, help_text="No record proved it.")
    borne_by = models.CharField(blank=True, db_default="", help_text="In a marketplace.")

    class Meta(Priced.Meta):
        constraints = [
            *Priced.Meta.constraints,
            models.CheckConstraint(condition=Q(minor__gt=0), name="refund_is_positive"),
        ]
        indexes = [
            models.Index(fields=["created_at"], condition=Q(source="interlock"), name="our_refunds")
        ]


class RefundAllocation(models.Model):
    """Something that one of our refunds pays for. `billing.allocations` defines the keys."""

    refund = models.ForeignKey(Refund, models.CASCADE, related_name="allocations")
    key = models.CharField()
    # Every refund has a part 0, so the constraint rejects a second refund of a key.
    part_index = models.PositiveSmallIntegerField(
        default=0, help_text="The refund's index among those of a refund that spans payments."
    )

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["key", "part_index"], name="key_is_refunded_once")
        ]

    def __str__(self) -> str:
        return self.key


class StripeState(models.Model):
    """One row: whether this installation holds live or test data, and where a sync stopped."""

    live = models.BooleanField()
    resource = models.CharField(blank=True)
    cursor = models.CharField(blank=True)

    def __str__(self) -> str:
        return "live" if self.live else "test"
