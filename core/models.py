from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from core.compiled import compiled


class User(AbstractUser):
    on_duty = models.BooleanField(
        default=False,
        help_text="Reminders go to those on duty. While nobody is, they go to all who could act.",
    )

    class Meta(AbstractUser.Meta):
        constraints = [
            # Signing in ignores case, and admits nobody if two users match.
            models.UniqueConstraint(
                Lower("username"),
                name="case_insensitive_username",
                violation_error_message="Another user has this username, ignoring case.",
            )
        ]

    def __str__(self) -> str:
        return self.get_full_name() or self.username


class AuditEntry(models.Model):
    """Who did what, and when. It holds ids and amounts, never customers' text."""

    at = models.DateTimeField(default=timezone.now)
    actor = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    action = models.CharField()
    subject = models.CharField(db_index=True)
    data = models.JSONField(default=dict)

    class Meta:
        verbose_name_plural = "audit log"

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"


class Version(models.Model):
    """Settings that are changed by adding a row, so that old verdicts can name theirs."""

    created_at = models.DateTimeField("changed at", default=timezone.now, editable=False)
    created_by = models.ForeignKey(
        User, models.PROTECT, null=True, editable=False, related_name="+", verbose_name="changed by"
    )

    # Rows with equal values in these fields are versions of the same setting.
    IDENTITY_FIELDS: ClassVar[tuple[str, ...]] = ()

    class Meta:
        abstract = True

    @classmethod
    def current(cls) -> Self:
        newest: Self = _newest_of(cls)()[0]
        return newest

    def shown_values(self) -> dict[str, Any]:
        """Each setting by name, as people read it."""
        return {field.name: getattr(self, field.name) for field in self.get_setting_fields()}

    def get_setting_fields(self) -> list[models.Field[Any, Any]]:
        fields = self._meta.concrete_fields
        return [field for field in fields if field.editable and not field.primary_key]

    def get_history(self) -> models.QuerySet[Self]:
        """All versions of this setting, newest first."""
        identity = {name: getattr(self, name) for name in self.IDENTITY_FIELDS}
        return type(self)._default_manager.filter(**identity).order_by("-pk")


@cache
def _newest_of(model: Any) -> Callable[[], list[Any]]:
    return compiled(lambda: model.objects.order_by("-pk")[:1])


class Levers(Version):
    agent_off = models.BooleanField(
        "turn the agent off",
        default=False,
        help_text="New tickets go to staff, and runs under way stop before their next step.",
    )
    limit_zero = models.BooleanField(
        "limit to zero",
        default=False,
        help_text="Every refund waits for a person, whatever the limits say.",
    )
    pinned_model = models.CharField(
        "pin the model",
        blank=True,
        max_length=100,
        help_text="A Claude model id to use in place of the usual large model. Empty: no pin.",
    )

    daily_dollars = models.PositiveIntegerField(
        "daily spend cap",
        null=True,
        blank=True,
        default=250,
        help_text="In dollars, on the models. Past it, tickets go to staff. Empty: no cap.",
    )
    live = models.BooleanField(
        default=False,
        help_text="Until a lead goes live under Set-up, every action through a real "
        "processor or shop waits for approval.",
    )

    class Meta:
        verbose_name_plural = "levers"

    def __str__(self) -> str:
        return "Levers"


class Job(models.Model):
    """Pending work. `due_at` is empty while a worker holds it and nobody has asked again.

    A job with neither `due_at` nor `leased_until` is a failed delivery that awaits a manual retry.
    """

    kind = models.CharField()
    subject = models.CharField()
    queue = models.CharField()
    due_at = models.DateTimeField(null=True)
    leased_until = models.DateTimeField(null=True)
    fence = models.BigIntegerField(default=0)
    attempts = models.IntegerField(default=0)
    # These three are set while a delivery is failing.
    destination = models.CharField(default="", db_default="")
    last_error = models.CharField(default="", db_default="")
    failing_since = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["subject", "kind"], name="one_job_each")]
        indexes = [
            models.Index(fields=["queue", "due_at"]),
            models.Index(
                fields=["leased_until"],
                condition=models.Q(leased_until__isnull=False),
                name="leased_jobs",
            ),
            models.Index(
                fields=["destination"], condition=~models.Q(destination=""), name="undelivered_jobs"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}"


class Restore(models.Model):
    """No job runs while one of these has not been reconciled."""

    backup_at = models.DateTimeField()
    at = models.DateTimeField()
    reconciled_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Restore {self.pk}"


class Alert(models.Model):
    """Something that on call has been told of, for as long as it lasts."""

    name = models.CharField()
    key = models.CharField(default="", help_text="Distinguishes concurrent alerts of one name.")
    text = models.TextField()
    since = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "key"], name="one_alert_each")]

    def __str__(self) -> str:
        return self.name


class Notice(models.Model):
    """A message to staff that has yet to leave, by mail or by the webhook."""

    subject = models.CharField()
    text = models.TextField()
    to = models.JSONField(default=list, help_text="Mail addresses; none for the webhook.")

    def __str__(self) -> str:
        return self.subject
