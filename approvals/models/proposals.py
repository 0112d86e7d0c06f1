import uuid
from functools import cached_property

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from approvals.annex import Annex
from approvals.verdicts import Verdict
from billing.models import Customer, Order, Refund, Subscription
from billing.models.money import payments_with_ids
from core.compiled import compiled
from core.models import User
from tickets.models import Ticket


class Proposal(models.Model):
    """Actions and a reply, judged whole. An edit makes a new one, so an id names what was seen."""

    class Status(models.TextChoices):
        PENDING = "pending", "Waiting for approval"
        REFERRED = "referred", "Referred to staff"
        APPROVED = "approved", "Approved"
        EXECUTING = "executing", "Under way"
        DONE = "done", "Done"
        FAILED = "failed", "Failed"
        STOPPED = "stopped", "Stopped"
        REJECTED = "rejected", "Rejected"
        SENT_BACK = "sent_back", "Sent back"
        WITHDRAWN = "withdrawn", "Withdrawn"
        REPLACED = "replaced", "Edited"

    class Author(models.TextChoices):
        MODEL = "model", "the model"
        RULES = "rules", "playbook rules"
        STAFF = "staff", "staff"
        CODE = "code", "Interlock"

    UNDECIDED = (Status.PENDING, Status.REFERRED)
    LIVE = (*UNDECIDED, Status.APPROVED, Status.EXECUTING)

    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="proposals")
    customer = models.ForeignKey(
        Customer,
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="The account that it acts on. Null if it was drafted without one.",
    )
    revision = models.IntegerField()
    status = models.CharField(choices=Status)
    drafted_by = models.CharField(choices=Author)
    return_pks = ArrayField(
        models.BigIntegerField(), default=list, help_text="The returns that it refunds."
    )
    answers_messages = models.BooleanField(
        default=True, help_text="False if an event caused it, such as a return's arrival."
    )
    keeps_ticket_with_staff = models.BooleanField(
        default=False, help_text="Staff held the ticket for another reason when it was created."
    )
    headline = models.CharField()
    evidence = models.JSONField(default=list)
    reply = models.TextField(blank=True)
    annexed = models.JSONField(default=dict, help_text="The reply's sources, and what to remember.")
    judgement = models.JSONField(help_text="The gate's verdict.")
    # For backtests: what it refunds, and whether nothing but amounts kept it from being automatic.
    minor = models.BigIntegerField(default=0)
    currency = models.CharField(blank=True)
    only_limits = models.BooleanField(default=False)
    is_an_edit = models.BooleanField(default=False)
    asked_at = models.DateTimeField(help_text="When the customer wrote. Windows end here.")
    created_at = models.DateTimeField(default=timezone.now)
    decided_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    decided_at = models.DateTimeField(null=True)
    outcome = models.TextField(blank=True, help_text="Why it was withdrawn, stopped or failed.")
    reminded_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]
        permissions = [
            ("decide_proposal", "Can approve refunds within the approver's limit"),
            ("decide_large_proposal", "Can approve refunds above the approver's limit"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["ticket"],
                condition=Q(status__in=["pending", "referred", "approved", "executing"]),
                name="one_live_proposal",
            )
        ]
        indexes = [
            models.Index(fields=["status", "id"]),
            models.Index(fields=["created_at"]),
            models.Index(fields=["decided_by", "-decided_at"]),
        ]

    def __str__(self) -> str:
        return f"Proposal {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("proposal", args=[self.pk])

    @cached_property
    def verdict(self) -> Verdict:
        return Verdict.model_validate(self.judgement)

    @cached_property
    def annex(self) -> Annex:
        return Annex.model_validate(self.annexed)

    @property
    def is_undecided(self) -> bool:
        return self.status in self.UNDECIDED


class Review(models.Model):
    """Whether a person would have approved a refund that was made automatically."""

    proposal = models.OneToOneField(Proposal, models.PROTECT)
    agreed = models.BooleanField(null=True, db_index=True)
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Review {self.pk}"


class Action(models.Model):
    """One write. Its id is the idempotency key."""

    class Status(models.TextChoices):
        STAGED = "staged"
        RESERVED = "reserved"
        UNKNOWN = "unknown"
        AWAITING_PAYOUT = "awaiting_payout"
        DONE = "done"
        FAILED = "failed"

    UNDER_WAY = (Status.RESERVED, Status.UNKNOWN, Status.AWAITING_PAYOUT)

    id = models.UUIDField(primary_key=True, default=uuid.uuid7)
    proposal = models.ForeignKey(Proposal, models.PROTECT, related_name="actions")
    position = models.IntegerField()
    intent = models.JSONField()
    status = models.CharField(choices=Status, default=Status.STAGED)
    # The rest is set from reservation on.
    refund = models.OneToOneField(Refund, models.PROTECT, null=True)
    subscription = models.ForeignKey(Subscription, models.PROTECT, null=True, related_name="+")
    order = models.ForeignKey(Order, models.PROTECT, null=True, related_name="+", db_index=False)
    request = models.JSONField(default=dict, help_text="What the shop is asked to do.")
    subject = models.CharField(blank=True, help_text="What it concerns, for its receipt.")
    instructions = models.TextField(blank=True, help_text="For the customer, with its receipt.")
    follow_up = models.CharField(blank=True, help_text="A task for staff once it is done.")
    started_at = models.DateTimeField(null=True)
    failures = models.IntegerField(default=0)
    receipt_sent = models.BooleanField(default=False)

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return f"Action {self.pk}"

    @property
    def owner_id(self) -> int | None:
        """The customer whose record it changes. A merged account has several customers."""
        target = self.refund.payment if self.refund else self.order or self.subscription
        return (target and target.customer_id) or self.proposal.customer_id


live_proposal_of = compiled(
    lambda ticket: Proposal.objects.filter(ticket=ticket, status__in=Proposal.LIVE)
)
proposal_with_id = compiled(lambda pk: Proposal.objects.filter(pk=pk))
_actions_of = compiled(lambda proposal: Action.objects.filter(proposal=proposal))
_refunds = compiled(lambda pks: Refund.objects.filter(pk__any=pks))


def actions_of(proposal: Proposal) -> list[Action]:
    """In order, each with its refund and that refund's payment."""
    actions = _actions_of(proposal.pk)
    reserved = [action.refund_id for action in actions if action.refund_id]
    refunds = {refund.pk: refund for refund in (_refunds(reserved) if reserved else ())}
    payments = {
        one.pk: one
        for one in (
            payments_with_ids([one.payment_id for one in refunds.values()]) if reserved else ()
        )
    }
    for action in actions:
        action.proposal = proposal
        if action.refund_id:
            action.refund = refund = refunds[action.refund_id]
            refund.payment = payments[refund.payment_id]
    return actions


class Task(models.Model):
    """Something that only a person can do. One person claims it, so that it is done once."""

    class Kind(models.TextChoices):
        BY_HAND = "by_hand", "Do by hand"
        CHECK = "check", "Check the processor"
        FOLLOW_UP = "follow_up", "Follow up"

    kind = models.CharField(choices=Kind)
    action = models.ForeignKey(Action, models.PROTECT, related_name="tasks")
    title = models.CharField()
    warning = models.CharField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    claimed_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    closed_at = models.DateTimeField(null=True)
    reminded_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["action", "kind"], name="one_task_each")]
        indexes = [models.Index(fields=["id"], condition=Q(closed_at=None), name="open_tasks")]

    def __str__(self) -> str:
        return self.title
