import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("approvals", "0001_initial"),
        ("tickets", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("revision", models.IntegerField()),
                (
                    "model",
                    models.CharField(
                        blank=True, help_text="The large model. Empty: playbook rules."
                    ),
                ),
                ("brief", models.TextField(help_text="JSON: all that the run could see.")),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "ending",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("replied", "Proposed a reply"),
                            ("handed_off", "The agent asked for a person"),
                            ("injection", "The message holds instructions aimed at the model"),
                            ("unusable", "The model gave no usable answer"),
                            ("reply_refused", "The reply failed its check twice"),
                            ("repeated_call", "The model repeated an identical call"),
                            ("lap_limit", "The limit on laps was reached"),
                            ("token_limit", "The conversation's token budget was used up"),
                            ("cost_limit", "The conversation's cost limit was reached"),
                            ("model_error", "The model could not be used"),
                            ("agent_off", "The agent is turned off"),
                            ("superseded", "The ticket changed while the agent was working"),
                            (
                                "restarted",
                                "The model or the prompt changed, so another run took over",
                            ),
                        ],
                    ),
                ),
                ("conclusion", models.JSONField(null=True)),
                (
                    "proposal",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="run",
                        to="approvals.proposal",
                    ),
                ),
                (
                    "ticket",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="tickets.ticket",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Lap",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                (
                    "purpose",
                    models.CharField(
                        choices=[
                            ("triage", "Triage"),
                            ("work", "Lap"),
                            ("check", "Reply check"),
                            ("rules", "Playbook rules"),
                        ]
                    ),
                ),
                ("model", models.CharField(blank=True)),
                ("request_digest", models.CharField(blank=True)),
                ("stop_reason", models.CharField(blank=True)),
                ("content", models.TextField()),
                ("results", models.TextField(default="[]")),
                (
                    "input_tokens",
                    models.IntegerField(
                        default=0, help_text="With those read from or put in cache."
                    ),
                ),
                ("cached_tokens", models.IntegerField(default=0)),
                ("output_tokens", models.IntegerField(default=0)),
                ("microdollars", models.IntegerField(default=0)),
                ("milliseconds", models.IntegerField(default=0)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="laps",
                        to="agent.run",
                    ),
                ),
            ],
            options={
                "ordering": ["run_id", "number"],
                "constraints": [models.UniqueConstraint(fields=("run", "number"), name="lap_once")],
            },
        ),
    ]
