import re
from functools import cached_property

from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVector
from django.db import models
from django.db.models import Q
from django.db.models.functions import Left
from django.urls import reverse
from django.utils import timezone

from billing.models import Customer
from core.compiled import compiled
from core.models import User
from tickets.models.channels import Channel, Mailbox

SUBJECT_WORDS = SearchVector("subject", config="english")
# A tsvector holds a megabyte at most.
MESSAGE_WORDS = SearchVector(
    Left("text", 20_000, output_field=models.TextField()),
    Left("quoted_text", 20_000, output_field=models.TextField()),
    config="english",
)


class Ticket(models.Model):
    class Status(models.TextChoices):
        OPEN = "open", "With the agent"
        WAITING_APPROVAL = "waiting_approval", "Waiting for approval"
        WAITING_REFUND = "waiting_refund", "Refund under way"
        WITH_STAFF = "with_staff", "With staff"
        RESOLVED = "resolved", "Resolved"

    class Medium(models.TextChoices):
        """How replies go out."""

        MAIL = "mail"
        CHAT = "chat"
        HELPDESK = "helpdesk"

    class Origin(models.TextChoices):
        IMPORTED = "imported", "Past mail"
        SAMPLE = "sample", "Made up"

    origin = models.CharField(choices=Origin, blank=True, help_text="Empty: it came in as usual.")
    subject = models.CharField(blank=True)
    contact = models.CharField(blank=True, db_index=True, help_text="The address that wrote.")
    customer = models.ForeignKey(Customer, models.PROTECT, null=True, blank=True)
    customer_ref = models.CharField(
        blank=True,
        default="",
        db_default="",
        help_text="The customer id that a chat sign-in or an API caller gave.",
    )
    is_identified_by_id = models.BooleanField(
        default=False,
        db_default=False,
        help_text="An API caller named the customer, and proved no mailbox.",
    )
    participants = models.JSONField(
        default=dict,
        db_default={},
        blank=True,
        help_text="Maps each address in copy to the id of the verified customer who put it "
        "there, or to null.",
    )
    medium = models.CharField(choices=Medium, default=Medium.MAIL)
    channel = models.ForeignKey(Channel, models.PROTECT, null=True, blank=True, db_index=False)
    visitor = models.CharField(blank=True, help_text="A digest of who holds the chat.")
    external_id = models.CharField(blank=True, help_text="In the shop's own helpdesk.")
    status = models.CharField(choices=Status, default=Status.OPEN)
    announced_status = models.CharField(blank=True, help_text="What webhooks last said.")
    owner = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    merged_into = models.ForeignKey("self", models.PROTECT, null=True, blank=True, db_index=False)
    revision = models.IntegerField(default=0, help_text="Rises when work under way becomes stale.")
    answered_revision = models.IntegerField(default=0, help_text="Later messages await an answer.")
    sealed_through = models.BigIntegerField(
        default=0, help_text="Messages up to this id date from a link to another account."
    )
    agent_silenced = models.BooleanField(default=False)
    flagged = models.BooleanField(default=False, help_text="It held instructions for the model.")
    holding_sent = models.BooleanField(default=False)
    touched = models.BooleanField(default=False, help_text="It has needed a person.")
    reopened = models.IntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    replied_at = models.DateTimeField(null=True, blank=True, help_text="For the first time.")
    waiting_since = models.DateTimeField(default=timezone.now, help_text="Its place in a queue.")
    snoozed_until = models.DateTimeField(null=True, blank=True)
    budget_from = models.DateTimeField(default=timezone.now, help_text="Spend counts from here.")

    class Meta:
        permissions = [
            ("work_ticket", "Can reply to, take over and resolve tickets"),
            ("link_ticket", "Can link senders to customers, and merge customers"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["external_id", "channel"],
                condition=~Q(external_id=""),
                name="external_once",
            )
        ]
        indexes = [
            models.Index(fields=["status", "waiting_since"]),
            models.Index(fields=["visitor"], condition=Q(medium="chat"), name="chats"),
            GinIndex(SUBJECT_WORDS, name="subject_words"),
        ]

    def __str__(self) -> str:
        return f"Ticket {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("ticket", args=[self.pk])

    @cached_property
    def mailbox(self) -> Mailbox | None:
        return Mailbox.objects.filter(pk=self.channel_id).first() if self.channel_id else None

    @property
    def verifiable_address(self) -> str:
        """The mailbox that a verified message proves. A chat sign-in or a customer id proves none.

        A chat whose visitor confirms an address by link becomes a mail ticket.
        """
        is_signed_in = self.medium == self.Medium.CHAT or self.is_identified_by_id
        return "" if is_signed_in else self.contact

    @property
    def is_anonymous_chat(self) -> bool:
        """If so, `contact` and `customer` are only the visitor's claim."""
        return self.medium == self.Medium.CHAT and not self.customer_ref

    @property
    def sender_customer_id(self) -> int | None:
        """The account that messages from and to the sender belong to."""
        return None if self.is_anonymous_chat else self.customer_id

    @property
    def is_snoozed(self) -> bool:
        return bool(self.snoozed_until and self.snoozed_until > timezone.now())

    def awaits(self, message: Message) -> bool:
        asks = message.direction == Message.Direction.IN or message.for_agent
        return asks and message.revision > self.answered_revision

    def thread(self) -> models.QuerySet[Message]:
        """What may be shown to the model: never a private note or a one-time link."""
        return thread_of(self.pk, self.sealed_through, self.answered_revision)

    def unanswered(self) -> models.QuerySet[Message]:
        return self.thread().filter(
            Q(direction=Message.Direction.IN) | Q(for_agent=True),
            revision__gt=self.answered_revision,
        )


class Message(models.Model):
    class Direction(models.TextChoices):
        IN = "in"
        OUT = "out"
        NOTE = "note"

    class Kind(models.TextChoices):
        REPLY = "reply", "Reply"
        HOLDING = "holding", "Holding reply"
        CONFIRMATION = "confirmation", "Confirmation link"

    class Delivery(models.TextChoices):
        QUEUED = "queued", "Sending"
        SENT = "sent", "Sent"
        IN_CHAT = "in_chat", "In the chat"
        KEPT = "kept", "Not delivered: no mail server is set up"
        FAILED = "failed", "Not delivered"

    class ReplyBlockReason(models.TextChoices):
        """Why the reply to an inbound message needs approval. The label is shown to staff."""

        BULK = "bulk", "The message came from a mailing list or in bulk."
        MACHINE_GENERATED = "machine_generated", "The message was generated by a program."
        ONLY_IN_COPY = "only_in_copy", "The message was written to someone else, with us in copy."
        OLD_MAIL = "old_mail", "The message was sent long before it reached us."
        SUSPECTED_LOOP = "suspected_loop", "The sender may be a program that answers every mail."
        RELEASED = "released", "The message was released from the filtered mail."

    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="messages")
    customer = models.ForeignKey(
        Customer,
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="The account that it is about. It may differ from the ticket's.",
    )
    direction = models.CharField(choices=Direction)
    kind = models.CharField(choices=Kind, blank=True, help_text="Of an outgoing message.")
    revision = models.IntegerField()
    text = models.TextField(help_text="Without quoted history.")
    quoted_text = models.TextField(
        blank=True, db_default="", default="", help_text="The history and signature that end it."
    )
    created_at = models.DateTimeField(default=timezone.now)
    address = models.CharField(blank=True, help_text="The sender's or the recipient's.")
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    verified = models.BooleanField(default=False)
    reply_block_reason = models.CharField(
        choices=ReplyBlockReason, blank=True, default="", db_default=""
    )
    is_from_participant = models.BooleanField(
        default=False, db_default=False, help_text="Its sender has no rights to the account."
    )
    cc = models.JSONField(
        default=list, db_default=[], blank=True, help_text="Addresses in copy of an outgoing mail."
    )
    for_agent = models.BooleanField(default=False, help_text="The one kind of note a model reads.")
    mail_id = models.CharField("Message-ID", blank=True)
    digest = models.CharField(blank=True, help_text="Of an incoming message, to know a repeat.")
    delivery = models.CharField(choices=Delivery, blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["digest"], condition=~Q(digest=""), name="mail_once")
        ]
        indexes = [
            models.Index(fields=["mail_id"]),
            models.Index(
                fields=["address", "created_at"], condition=Q(direction="out"), name="sent_lately"
            ),
            models.Index(
                fields=["created_at"],
                condition=Q(delivery__in=["queued", "failed"]),
                name="undelivered",
            ),
            GinIndex(MESSAGE_WORDS, name="message_words"),
        ]

    def __str__(self) -> str:
        return f"Message {self.pk}"

    @property
    def shown_text(self) -> str:
        """For anyone but the recipient, who alone may follow a one-time link."""
        if self.kind == Message.Kind.CONFIRMATION:
            return re.sub(r"https?://\S+", "(the link)", self.text)
        return self.text


def thread_of(
    ticket_id: int, sealed_through: int, answered_revision: int
) -> models.QuerySet[Message]:
    waiting = Q(direction=Message.Direction.IN, revision__gt=answered_revision)
    return Message.objects.filter(
        Q(pk__gt=sealed_through) | waiting,
        ~Q(direction=Message.Direction.NOTE, for_agent=False),
        ~Q(kind=Message.Kind.CONFIRMATION),
        ticket=ticket_id,
    )


ticket_with_id = compiled(lambda pk: Ticket.objects.filter(pk=pk))


class Original(models.Model):
    """A mail as it arrived, apart from its message so that threads stay light."""

    message = models.OneToOneField(Message, models.CASCADE, primary_key=True)
    raw = models.BinaryField()

    def __str__(self) -> str:
        return f"Original of message {self.pk}"


class WithoutContent(models.Manager["Attachment"]):
    def get_queryset(self) -> models.QuerySet[Attachment]:
        return super().get_queryset().defer("content")


class Attachment(models.Model):
    message = models.ForeignKey(Message, models.CASCADE, related_name="attachments")
    name = models.CharField()
    content_type = models.CharField(help_text="Read from its bytes.")
    size = models.IntegerField()
    content = models.BinaryField()
    # The result of a PDF's text extraction, which the first run that reads it stores.
    extraction = models.JSONField(null=True, editable=False)

    objects = WithoutContent()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("attachment", args=[self.pk])

    @property
    def is_image(self) -> bool:
        return self.content_type.startswith("image/")


class Confirmation(models.Model):
    """A one-time link that has been sent and not yet used."""

    ticket = models.ForeignKey(Ticket, models.CASCADE, related_name="confirmations")
    digest = models.CharField(unique=True)
    address = models.CharField()
    wakes_agent = models.BooleanField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Confirmation {self.pk}"
