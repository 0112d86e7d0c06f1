from django.db import models
from django.utils import timezone

from tickets.models.channels import Mailbox
from tickets.models.tickets import Message


class FilteredMail(models.Model):
    """A message that was kept out of the queues unanswered. Staff can release it."""

    class Reason(models.TextChoices):
        BOUNCE = "bounce", "Bounce"
        AUTO_REPLY = "auto_reply", "Auto-reply"
        SPAM = "spam", "Spam"

    reason = models.CharField(choices=Reason)
    sender = models.CharField(blank=True)
    contact = models.CharField(
        blank=True, db_index=True, help_text="Whose data it is. For a bounce, the recipient."
    )
    subject = models.CharField(blank=True)
    text = models.TextField()
    digest = models.CharField(blank=True, help_text="Identifies a repeated delivery.")
    raw = models.BinaryField(default=b"", help_text="Empty if `message` is set.")
    problem = models.CharField(blank=True, help_text="Why it could not be read.")
    mailbox = models.ForeignKey(Mailbox, models.SET_NULL, null=True, db_index=False)
    is_vouched = models.BooleanField(
        default=False, help_text="The caller that submitted it stated that the sender is genuine."
    )
    message = models.OneToOneField(
        Message, models.CASCADE, null=True, help_text="Set if triage closed its ticket as spam."
    )
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["digest"], condition=~models.Q(digest=""), name="filtered_mail_once"
            )
        ]

    def __str__(self) -> str:
        return f"Filtered mail {self.pk}"

    @property
    def preview(self) -> str:
        return self.message.text if self.message else self.text
