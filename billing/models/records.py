"""What all records share, and whose they are."""

from typing import ClassVar

from django.contrib.postgres.fields import ArrayField
from django.db import models

from core.money import Money


class Source(models.TextChoices):
    FILE = "file"
    STRIPE = "stripe"
    INTERLOCK = "interlock"


class Record(models.Model):
    source = models.CharField(default=Source.FILE)
    external_id = models.CharField("id")
    conflicting_columns = ArrayField(
        models.CharField(),
        blank=True,
        default=list,
        db_default=[],
        help_text="Columns on which two imports of unknown order disagree.",
    )

    class Meta:
        abstract = True
        constraints: ClassVar[list[models.BaseConstraint]] = [
            models.UniqueConstraint(fields=["external_id", "source"], name="%(class)s_is_unique")
        ]

    def __str__(self) -> str:
        return self.external_id


class Priced(Record):
    minor = models.BigIntegerField()
    currency = models.CharField(max_length=3)

    class Meta(Record.Meta):
        abstract = True

    @property
    def amount(self) -> Money:
        return Money(self.minor, self.currency)


class Customer(Record):
    email = models.CharField(blank=True, db_index=True, help_text="In lower case.")
    name = models.CharField(blank=True, db_default="")
    address = models.CharField(blank=True, db_default="")
    since = models.DateTimeField(null=True, blank=True)
    merged_into = models.ForeignKey("self", models.PROTECT, null=True, blank=True)
    erased = models.BooleanField(db_default=False)
    is_guest = models.BooleanField(
        db_default=False, help_text="It holds one address's Stripe charges that have no Customer."
    )
    credit_balance = models.BigIntegerField(
        db_default=0, help_text="Unspent credit, in minor units of the credit currency."
    )
    credit_currency = models.CharField(max_length=3, blank=True, db_default="")

    class Meta(Record.Meta):
        constraints = [
            *Record.Meta.constraints,
            models.UniqueConstraint(
                fields=["email"],
                condition=models.Q(is_guest=True, erased=False),
                name="one_guest_per_address",
            ),
        ]
        permissions = [("erase_customer", "Can export and erase a customer's personal data")]

    def __str__(self) -> str:
        return self.name or self.email or self.external_id


class Contact(models.Model):
    """An address that staff have linked to a customer, or to nobody, whatever the ledger says."""

    address = models.CharField(unique=True)
    customer = models.ForeignKey(Customer, models.PROTECT, null=True, related_name="contacts")

    def __str__(self) -> str:
        return self.address


class ErasedAddress(models.Model):
    """Identifies an erased person in a source that had not been read at the time."""

    digest = models.CharField(primary_key=True, help_text="SHA-256 of the email address.")
    erased_at = models.DateTimeField()
    precedes_first_import = models.BooleanField(
        help_text="No customer had been imported from a file yet."
    )

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.digest


class Statement(models.Model):
    """One set of values that was reported for a file record. See billing/ledger/resolution.py."""

    class Origin(models.TextChoices):
        IMPORT = "import"
        # Interlock changed the record, or fetched it from the shop.
        INTERLOCK = "interlock"
        # The record's values before its first statement.
        BASELINE = "baseline"

    pk = models.CompositePrimaryKey("record_type", "external_id", "digest")
    record_type = models.CharField(help_text="The record's model name.")
    external_id = models.CharField()
    digest = models.UUIDField(help_text="Statements with equal contents share one row.")
    origin = models.CharField(choices=Origin)
    field_values = models.JSONField()
    updated_at = models.DateTimeField(null=True, help_text="The row's updated_at column.")
    earliest_at = models.DateTimeField(help_text="Lower bound of the time of the export.")
    latest_at = models.DateTimeField(help_text="Upper bound of the time of the export.")

    def __str__(self) -> str:
        return f"{self.record_type} {self.external_id}"


class ImportedFile(models.Model):
    """A file cannot have been exported after its contents were first imported."""

    digest = models.CharField(primary_key=True)
    first_imported_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.digest
