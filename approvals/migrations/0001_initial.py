import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("billing", "0001_initial"),
        ("tickets", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Limit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, editable=False, verbose_name="changed at"
                    ),
                ),
                (
                    "currency",
                    models.CharField(
                        help_text="Refunds in a currency that has no limits wait for an approver.",
                        max_length=3,
                    ),
                ),
                (
                    "automatic",
                    models.PositiveBigIntegerField(
                        help_text="Refunds that the records prove are made without a person, up to and including this much for one customer in 30 days.",
                        verbose_name="automatic limit",
                    ),
                ),
                (
                    "on_word",
                    models.PositiveBigIntegerField(
                        help_text="The part of the automatic limit that may go on claims that no record proves: damaged goods and service failures.",
                        verbose_name="limit on the customer's word",
                    ),
                ),
                (
                    "approval",
                    models.PositiveBigIntegerField(
                        help_text="An approver decides up to this much. Above it, a lead.",
                        verbose_name="approver's limit",
                    ),
                ),
                (
                    "daily",
                    models.PositiveBigIntegerField(
                        help_text="Automatic refunds to all customers in one day. Past it, every refund waits.",
                        verbose_name="daily budget",
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="changed by",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("revision", models.IntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Waiting for approval"),
                            ("referred", "Referred to staff"),
                            ("approved", "Approved"),
                            ("executing", "Under way"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                            ("rejected", "Rejected"),
                            ("sent_back", "Sent back"),
                            ("withdrawn", "Withdrawn"),
                            ("replaced", "Edited"),
                        ]
                    ),
                ),
                (
                    "drafted_by",
                    models.CharField(
                        choices=[
                            ("model", "the model"),
                            ("rules", "playbook rules"),
                            ("staff", "staff"),
                        ]
                    ),
                ),
                ("headline", models.CharField()),
                ("evidence", models.JSONField(default=list)),
                ("reply", models.TextField(blank=True)),
                ("judgement", models.JSONField(help_text="The gate's verdict.")),
                (
                    "asked_at",
                    models.DateTimeField(help_text="When the customer wrote. Windows end here."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("decided_at", models.DateTimeField(null=True)),
                (
                    "outcome",
                    models.TextField(
                        blank=True, help_text="Why it was withdrawn, stopped or failed."
                    ),
                ),
                ("reminded_at", models.DateTimeField(null=True)),
                (
                    "decided_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "ticket",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="proposals",
                        to="tickets.ticket",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "permissions": [
                    ("decide_proposal", "Can approve refunds within the approver's limit"),
                    ("decide_large_proposal", "Can approve refunds above the approver's limit"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid7, primary_key=True, serialize=False)),
                ("position", models.IntegerField()),
                ("intent", models.JSONField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("staged", "Staged"),
                            ("reserved", "Reserved"),
                            ("unknown", "Unknown"),
                            ("awaiting_payout", "Awaiting Payout"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        default="staged",
                    ),
                ),
                (
                    "subject",
                    models.CharField(blank=True, help_text="What it concerns, for its receipt."),
                ),
                (
                    "follow_up",
                    models.CharField(blank=True, help_text="A task for staff once it is done."),
                ),
                ("started_at", models.DateTimeField(null=True)),
                ("failures", models.IntegerField(default=0)),
                ("receipt_sent", models.BooleanField(default=False)),
                (
                    "refund",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.PROTECT, to="billing.refund"
                    ),
                ),
                (
                    "subscription",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="billing.subscription",
                    ),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="actions",
                        to="approvals.proposal",
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Rules",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, editable=False, verbose_name="changed at"
                    ),
                ),
                (
                    "duplicate_days",
                    models.PositiveIntegerField(
                        blank=True,
                        default=None,
                        help_text="Days from the charge. Empty: no time limit. 0: always a person's decision.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(3650)],
                        verbose_name="duplicate charges",
                    ),
                ),
                (
                    "lost_parcel_days",
                    models.PositiveIntegerField(
                        blank=True,
                        default=None,
                        help_text="Days from the charge. Empty: no time limit. 0: always a person's decision.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(3650)],
                        verbose_name="lost parcels",
                    ),
                ),
                (
                    "cancelled_days",
                    models.PositiveIntegerField(
                        blank=True,
                        default=None,
                        help_text="Days from the charge. Empty: no time limit. 0: always a person's decision.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(3650)],
                        verbose_name="cancelled orders",
                    ),
                ),
                (
                    "damaged_days",
                    models.PositiveIntegerField(
                        blank=True,
                        default=30,
                        help_text="Days from delivery. Empty: no time limit. 0: always a person's decision.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(3650)],
                        verbose_name="damaged goods",
                    ),
                ),
                (
                    "service_failure_days",
                    models.PositiveIntegerField(
                        blank=True,
                        default=30,
                        help_text="Days from the charge. Empty: no time limit. 0: always a person's decision.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(3650)],
                        verbose_name="service failures",
                    ),
                ),
                (
                    "renewal_days",
                    models.PositiveIntegerField(
                        default=0,
                        help_text="Days in which a subscription's renewal is refunded, if the subscription is cancelled with it. 0: always a person's decision.",
                        validators=[django.core.validators.MaxValueValidator(3650)],
                        verbose_name="unwanted renewals",
                    ),
                ),
                (
                    "renewal_prorated",
                    models.BooleanField(
                        default=False,
                        help_text="Refund only the period's whole days that were left when the customer wrote.",
                        verbose_name="prorate renewals",
                    ),
                ),
                (
                    "runs_per_hour",
                    models.PositiveIntegerField(
                        default=20,
                        help_text="How often the agent answers one customer. Further messages go to staff.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "remind_after_minutes",
                    models.PositiveIntegerField(
                        default=60,
                        help_text="Approvals and tasks that wait this long are marked overdue, and those on duty are reminded. Nothing is ever approved by waiting.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="changed by",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "rules",
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("by_hand", "Do by hand"),
                            ("check", "Check the processor"),
                            ("follow_up", "Follow up"),
                        ]
                    ),
                ),
                ("title", models.CharField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("closed_at", models.DateTimeField(null=True)),
                ("reminded_at", models.DateTimeField(null=True)),
                (
                    "action",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks",
                        to="approvals.action",
                    ),
                ),
                (
                    "claimed_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["status", "id"], name="approvals_p_status_489d90_idx"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                fields=["decided_by", "-decided_at"], name="approvals_p_decided_38c0ab_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="proposal",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    ("status__in", ["pending", "referred", "approved", "executing"])
                ),
                fields=("ticket",),
                name="one_live_proposal",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("closed_at", None)), fields=["id"], name="open_tasks"
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(fields=("action", "kind"), name="one_task_each"),
        ),
    ]
