import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("billing", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "direction",
                    models.CharField(choices=[("in", "In"), ("out", "Out"), ("note", "Note")]),
                ),
                ("revision", models.IntegerField()),
                ("text", models.TextField(help_text="Without quoted history.")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "address",
                    models.CharField(blank=True, help_text="The sender's or the recipient's."),
                ),
                ("verified", models.BooleanField(default=False)),
                (
                    "for_agent",
                    models.BooleanField(
                        default=False, help_text="The one kind of note a model reads."
                    ),
                ),
                ("mail_id", models.CharField(blank=True, verbose_name="Message-ID")),
                (
                    "digest",
                    models.CharField(
                        blank=True, help_text="Of an incoming message, to know a repeat."
                    ),
                ),
                (
                    "delivery",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("queued", "Sending"),
                            ("sent", "Sent"),
                            ("kept", "Not delivered: no mail server is set up"),
                            ("failed", "Not delivered"),
                        ],
                    ),
                ),
                (
                    "author",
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
        migrations.CreateModel(
            name="Original",
            fields=[
                (
                    "message",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="tickets.message",
                    ),
                ),
                ("raw", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Ticket",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField(blank=True)),
                (
                    "contact",
                    models.CharField(
                        blank=True, db_index=True, help_text="The address that wrote."
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "With the agent"),
                            ("waiting_approval", "Waiting for approval"),
                            ("waiting_refund", "Refund under way"),
                            ("with_staff", "With staff"),
                            ("resolved", "Resolved"),
                        ],
                        default="open",
                    ),
                ),
                (
                    "revision",
                    models.IntegerField(
                        default=0, help_text="Rises when work under way becomes stale."
                    ),
                ),
                (
                    "answered_revision",
                    models.IntegerField(default=0, help_text="Later messages await an answer."),
                ),
                ("agent_silenced", models.BooleanField(default=False)),
                (
                    "flagged",
                    models.BooleanField(
                        default=False, help_text="It held instructions for the model."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "waiting_since",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="Its place in a queue."
                    ),
                ),
                (
                    "budget_from",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="Spend counts from here."
                    ),
                ),
                (
                    "customer",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="billing.customer",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "permissions": [("work_ticket", "Can reply to, take over and resolve tickets")],
            },
        ),
        migrations.AddField(
            model_name="message",
            name="ticket",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="messages",
                to="tickets.ticket",
            ),
        ),
        migrations.AddIndex(
            model_name="ticket",
            index=models.Index(
                fields=["status", "waiting_since"], name="tickets_tic_status_c17760_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["mail_id"], name="tickets_mes_mail_id_274e9a_idx"),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                condition=models.Q(("digest", ""), _negated=True),
                fields=("digest",),
                name="mail_once",
            ),
        ),
    ]
