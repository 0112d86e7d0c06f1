import hashlib
from typing import Any

from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.utils import timezone
from pgvector.django import HalfVectorField, HnswIndex

from billing.models import Customer, Reason
from core.models import Version

DIMENSIONS = 384


class Embedded(models.Model):
    text = models.TextField(max_length=1000)
    embedding = HalfVectorField(dimensions=DIMENSIONS, null=True, editable=False)
    # Vectors are compared only with those of the same model.
    embedded_by = models.CharField(blank=True, editable=False, db_index=True)

    class Meta:
        abstract = True


class Memory(Embedded):
    """Something known about one customer. It informs replies and grants nothing.

    There is no vector index: it would pick neighbours first and filter by customer afterwards.
    """

    class Kind(models.TextChoices):
        OUTCOME = "outcome", "What was done"
        CLAIM = "claim", "The customer's claim"
        STAFF = "staff", "Written by staff"

    customer = models.ForeignKey(Customer, models.PROTECT, related_name="memories")
    kind = models.CharField(choices=Kind, default=Kind.OUTCOME)
    topic = models.CharField(blank=True, help_text="A newer claim on a topic replaces the older.")
    importance = models.FloatField(default=0.7, help_text="From 0 to 1.")
    reason = models.CharField(choices=Reason, blank=True, help_text="Of the refund it tells of.")
    source = models.CharField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "memories"

    def __str__(self) -> str:
        return f"Memory {self.pk}"


class Policy(Version):
    """One version of one document. From its date on, it replaces all that were saved before it."""

    IDENTITY_FIELDS = ("key",)

    key = models.CharField("id", max_length=1000, db_index=True)
    title = models.CharField(max_length=300, blank=True)
    text = models.TextField(blank=True, help_text="Markdown or plain text.")
    url = models.URLField(blank=True, max_length=1000, help_text="Where customers can read it.")
    seller = models.CharField(
        blank=True,
        max_length=255,
        help_text="A seller's id makes this a supplement, used only for that seller's orders.",
    )
    effective_on = models.DateField(
        null=True, blank=True, help_text="Until that day the earlier version holds. Empty: now."
    )
    removed = models.BooleanField(default=False, help_text="The agent no longer uses it.")
    origin = models.CharField(blank=True, editable=False, db_index=True)

    class Meta:
        verbose_name_plural = "policies"

    def __str__(self) -> str:
        return self.title or self.key

    @classmethod
    def in_force(cls) -> models.QuerySet[Policy]:
        newer = cls.objects.filter(key=models.OuterRef("key"), pk__gt=models.OuterRef("pk"))
        return cls.objects.filter(~models.Exists(newer))

    @classmethod
    def get_searchable(cls) -> models.QuerySet[Policy]:
        """The versions that the agent quotes now. A newer one may be waiting for its date."""
        now = timezone.now()
        passages = Passage.objects.filter(policy=models.OuterRef("pk"), valid_from__lte=now)
        return cls.objects.filter(models.Exists(passages.exclude(valid_until__lte=now)))

    def shown_values(self) -> dict[str, Any]:
        digest = hashlib.sha256(self.text.encode()).hexdigest()[:6]
        return super().shown_values() | {"text": f"{len(self.text):,} characters ({digest})"}


class Passage(Embedded):
    """Those of earlier versions stay, so that a replay finds the policy as it was."""

    policy = models.ForeignKey(Policy, models.PROTECT, related_name="passages")
    seller = models.CharField(blank=True)
    valid_from = models.DateTimeField()
    valid_until = models.DateTimeField(null=True)
    terms = models.JSONField(default=dict, help_text="Each stem, and how often it occurs.")
    length = models.IntegerField(default=0, help_text="In stems.")

    class Meta:
        indexes = [
            models.Index(fields=["seller"], condition=~Q(seller=""), name="supplements"),
            GinIndex(fields=["terms"], condition=Q(seller=""), name="passage_terms"),
            HnswIndex(
                fields=["embedding"],
                opclasses=["halfvec_cosine_ops"],
                condition=Q(seller=""),
                name="passage_vectors",
            ),
        ]

    def __str__(self) -> str:
        return f"Passage {self.pk}"


class Term(models.Model):
    """In how many passages a stem has occurred. The empty stem counts them all."""

    stem = models.CharField(primary_key=True, db_collation="C")
    passages = models.BigIntegerField()

    def __str__(self) -> str:
        return self.stem


class HelpCentre(models.Model):
    sitemap = models.URLField(unique=True, max_length=1000)
    under = models.CharField(
        "only pages under", blank=True, max_length=1000, help_text="A path, such as /help/."
    )
    read_at = models.DateTimeField("last read", null=True, editable=False)
    problem = models.CharField(blank=True, editable=False)

    def __str__(self) -> str:
        return self.sitemap
