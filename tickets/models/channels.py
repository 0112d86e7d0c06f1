"""The ways in and out, and the words that code itself sends through them."""

import base64
import secrets

from django.core.validators import MaxValueValidator, RegexValidator
from django.db import models
from django.utils import timezone

from core.fields import SecretField
from core.models import Version


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class Channel(models.Model):
    name = models.CharField(max_length=100)
    active = models.BooleanField(default=True)
    shadow = models.BooleanField(
        "shadow mode",
        default=True,
        help_text="The agent drafts, but nothing at all goes out until a person clicks.",
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    def __str__(self) -> str:
        return self.name


class Mailbox(Channel):
    class Provider(models.TextChoices):
        GOOGLE = "google", "Google Workspace"
        MICROSOFT = "microsoft", "Microsoft 365"
        IMAP = "imap", "Another IMAP server"
        WEBHOOK = "webhook", "A mail service's inbound webhook"

    address = models.EmailField(unique=True, help_text="Replies are sent from it.")
    provider = models.CharField(
        choices=Provider, help_text="Google and Microsoft need none of the server settings below."
    )
    username = models.CharField(blank=True, max_length=255, help_text="If it is not the address.")
    smtp_username = models.CharField(
        "SMTP username",
        blank=True,
        max_length=255,
        help_text="If it differs. For a Microsoft 365 shared mailbox: the user who may send as it.",
    )
    password = SecretField(blank=True)
    imap_url = models.CharField(
        "IMAP server",
        blank=True,
        max_length=255,
        validators=[RegexValidator(r"^imaps?://[\w.-]+(:\d{1,5})?\Z", "Write imaps://host:993.")],
        help_text="imaps://host:993, or imap://host:143 for STARTTLS.",
    )
    smtp_url = models.CharField(
        "SMTP server",
        blank=True,
        max_length=255,
        validators=[RegexValidator(r"^smtps?://[\w.-]+(:\d{1,5})?\Z", "Write smtps://host:465.")],
        help_text="smtps://host:465, or smtp://host:587 for STARTTLS. Empty: the installation's.",
    )
    server_id = models.CharField(
        "receiving server's id",
        blank=True,
        max_length=255,
        help_text="The first word of the Authentication-Results header that your server puts on "
        "top of every mail. Empty: no sender counts as verified until they confirm by link.",
    )
    oauth_client_id = models.CharField("OAuth client id", blank=True, max_length=255)
    oauth_client_secret = SecretField("OAuth client secret", blank=True)
    oauth_authorize_url = models.URLField("OAuth sign-in URL", blank=True)
    oauth_token_url = models.URLField("OAuth token URL", blank=True)
    oauth_scope = models.CharField("OAuth scope", blank=True, max_length=500)
    refresh_token = SecretField(editable=False)
    access_token = SecretField(editable=False)
    access_expires_at = models.DateTimeField(null=True, editable=False)
    uid_validity = models.BigIntegerField(default=0, editable=False)
    last_uid = models.BigIntegerField(default=0, editable=False)
    polled_at = models.DateTimeField("last read", null=True, editable=False)
    problem = models.CharField(blank=True, editable=False)
    alerted = models.BooleanField(default=False, editable=False)

    class Meta:
        verbose_name_plural = "mailboxes"


class Widget(Channel):
    origins = models.CharField(
        "sites",
        max_length=1000,
        validators=[
            RegexValidator(
                r"^(https?://[\w.*-]+(:\d{1,5})?( +|\Z))+\Z",
                "Write https://shop.example, with no path.",
            )
        ],
        help_text="The sites that may show it, such as https://shop.example, with spaces between.",
    )
    secret = SecretField(default=new_secret, editable=False)

    class Meta:
        verbose_name = "chat widget"


class Integration(Channel):
    """Another system: a helpdesk that Interlock works behind, or one that follows its tickets."""

    url = models.URLField("webhook URL", max_length=1000)
    follows_all = models.BooleanField(
        "follow all tickets",
        default=False,
        help_text="Get status changes of every ticket, not only of those that it created.",
    )
    secret = SecretField(default=new_secret, editable=False)


class Event(models.Model):
    """A webhook that has yet to be delivered."""

    integration = models.ForeignKey(Integration, models.CASCADE)
    payload = models.JSONField()

    def __str__(self) -> str:
        return f"Event {self.pk}"


class Relay(models.Model):
    """One of the shop's own addresses, whose mail is really someone else's."""

    class Kind(models.TextChoices):
        GROUP = "group", "A group or mailing list"
        FORWARDER = "forwarder", "A colleague or mailbox that forwards"
        FORM = "form", "A contact form"

    address = models.EmailField(unique=True)
    kind = models.CharField(choices=Kind)

    class Meta:
        verbose_name = "own address"
        verbose_name_plural = "own addresses"

    def __str__(self) -> str:
        return self.address


class Voice(Version):
    disclosure = models.CharField(
        "line on automatic replies",
        max_length=300,
        default='An AI assistant wrote this. To reach a person, reply "person".',
        help_text="Also shown in the chat. Say that an AI wrote it, and how to reach a person.",
    )
    holding = models.CharField(
        "holding reply",
        max_length=1000,
        default="We have your message, and it is waiting for a member of our team.",
        help_text="Sent once to a customer who is left waiting. Promise nothing in it.",
    )
    hours = models.CharField(
        "the team's hours",
        max_length=300,
        default="We work on business days.",
        help_text="Follows the holding reply. For example: We work Monday to Friday, 9 to 5 CET.",
    )
    holding_after_minutes = models.PositiveIntegerField(
        default=10,
        validators=[MaxValueValidator(10_080)],
        help_text="In the chat it comes at once.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "standard wording"

    def __str__(self) -> str:
        return "Standard wording"
