"""What leads set: limits for each currency, and rules for each reason."""

from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from core.models import Version
from core.money import Money

TEN_YEARS = MaxValueValidator(3650)


class Limit(Version):
    AMOUNTS = ("automatic", "on_word", "approval", "daily", "keep_it")
    IDENTITY_FIELDS = ("currency",)

    currency = models.CharField(
        max_length=3, help_text="Refunds in a currency that has no limits wait for an approver."
    )
    automatic = models.PositiveBigIntegerField(
        "automatic limit",
        help_text="Refunds that the records prove are made without a person, up to and including "
        "this much for one customer in 30 days.",
    )
    on_word = models.PositiveBigIntegerField(
        "limit on the customer's word",
        help_text="The part of the automatic limit that may go on claims that no record proves: "
        "damaged goods and service failures.",
    )
    approval = models.PositiveBigIntegerField(
        "approver's limit", help_text="An approver decides up to this much. Above it, a lead."
    )
    daily = models.PositiveBigIntegerField(
        "daily budget",
        help_text="Automatic refunds to all customers in one day. Past it, every refund waits.",
    )

    keep_it = models.PositiveBigIntegerField(
        "keep-it amount",
        default=0,
        help_text="A return worth less is refunded at once, on the customer's word, and need not "
        "be sent back. 0: everything is sent back.",
    )

    def __str__(self) -> str:
        return f"{self.currency} limits"

    def clean(self) -> None:
        # An amount is None if the form for a new currency has rejected it.
        if None not in (self.automatic, self.approval) and self.automatic > self.approval:
            message = "The approver's limit cannot be below the automatic limit. Raise it too."
            raise ValidationError({"approval": message})

    @classmethod
    def in_force(cls) -> models.QuerySet[Limit]:
        return cls.objects.order_by("currency", "-pk").distinct("currency")

    def shown_values(self) -> dict[str, Any]:
        amounts = {name: Money(getattr(self, name), self.currency) for name in self.AMOUNTS}
        return {"currency": self.currency, **amounts}


def _window(name: str, counted_from: str, default: int | None) -> Any:
    return models.PositiveIntegerField(
        name,
        null=True,
        blank=True,
        default=default,
        validators=[TEN_YEARS],
        help_text=f"Days from {counted_from}. Empty: no time limit. 0: always a person's decision.",
    )


class Rules(Version):
    duplicate_days = _window("duplicate charges", "the charge", None)
    lost_parcel_days = _window("lost parcels", "the charge", None)
    cancelled_days = _window("cancelled orders", "the charge", None)
    damaged_days = _window("damaged goods", "delivery", 30)
    service_failure_days = _window("service failures", "the charge", 30)
    return_days = _window("returns and exchanges", "delivery", 30)
    excluded_categories = models.CharField(
        max_length=1000, blank=True, help_text="Their returns go to a person. Put commas between."
    )
    return_instructions = models.TextField(
        max_length=2000,
        default="Please pack the goods well, put this reference on the parcel, and send it to the "
        "address on your delivery note.",
        help_text="Sent with each return and exchange, after its reference.",
    )
    send_back_days = models.PositiveIntegerField(
        "days to send goods back",
        default=30,
        validators=[MinValueValidator(1), TEN_YEARS],
        help_text="The return then expires. If it comes later, its refund needs approval.",
    )
    state_days = models.PositiveIntegerField(
        "trust a status for",
        default=14,
        validators=[MinValueValidator(1), TEN_YEARS],
        help_text="Days. An order's or parcel's status that was reported earlier proves nothing.",
    )
    needs_yes = models.BooleanField(
        "ask the customer first",
        default=False,
        help_text="The agent states each action's details, and acts only after a yes.",
    )
    renewal_days = models.PositiveIntegerField(
        "unwanted renewals",
        default=0,
        validators=[TEN_YEARS],
        help_text="Days in which a subscription's renewal is refunded, if the subscription is "
        "cancelled with it. 0: always a person's decision.",
    )
    renewal_prorated = models.BooleanField(
        "prorate renewals",
        default=False,
        help_text="Refund only the period's whole days that were left when the customer wrote.",
    )
    runs_per_hour = models.PositiveIntegerField(
        default=20,
        validators=[MinValueValidator(1)],
        help_text="How often the agent answers one customer. Further messages go to staff.",
    )
    review_percent = models.PositiveIntegerField(
        "sample for review",
        default=5,
        validators=[MaxValueValidator(100)],
        help_text="This percentage of automatic refunds is shown to an approver afterwards.",
    )
    remind_after_minutes = models.PositiveIntegerField(
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(10_080)],
        help_text="Approvals and tasks that wait this long are marked overdue, and those on duty "
        "are reminded. Nothing is ever approved by waiting.",
    )

    class Meta:
        verbose_name_plural = "rules"

    def __str__(self) -> str:
        return "Rules"
