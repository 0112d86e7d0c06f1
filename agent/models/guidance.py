"""What leads tell the agent."""

from django.core.validators import RegexValidator
from django.db import models

from core.models import Version


class Guidance(Version):
    shop_name = models.CharField(max_length=100, blank=True)
    tone = models.CharField(max_length=500, default="Short, warm and specific.")
    instructions = models.TextField(
        max_length=6000,
        blank=True,
        help_text="How to handle your tickets. Limits and rules hold whatever this says. What "
        "customers may be told belongs in the policies.",
    )
    hosts = models.CharField(
        "sites it may read",
        max_length=2000,
        blank=True,
        validators=[RegexValidator(r"^[a-z0-9. -]*\Z", "Write only names such as track.example.")],
        help_text="Such as track.carrier.example, with spaces between. The agent may open a link "
        "to them that stands in the ticket, the records or a policy.",
    )
    small_model_for_general = models.BooleanField(
        "small model for general questions",
        default=False,
        help_text="Questions that need no action cost far less. Compare with an eval first.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "instructions"

    def __str__(self) -> str:
        return "Instructions"


class Topic(models.Model):
    class Handling(models.TextChoices):
        AUTOMATIC = "automatic", "Automatic, within the limits"
        DRAFT = "draft", "Draft for approval"
        PERSON = "person", "Always a person"

    name = models.CharField(max_length=60, unique=True)
    description = models.CharField(max_length=400, help_text="In plain words, what belongs to it.")
    handling = models.CharField(choices=Handling, default=Handling.PERSON)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name
