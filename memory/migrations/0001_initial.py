import django.db.models.deletion
import django.utils.timezone
import pgvector.django.vector
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("billing", "0001_initial"),
    ]

    operations = [
        pgvector.django.VectorExtension(),
        migrations.CreateModel(
            name="Memory",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(max_length=1000)),
                (
                    "reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("duplicate", "duplicate charge"),
                            ("lost_parcel", "lost parcel"),
                            ("cancelled", "cancellation"),
                            ("damaged", "damaged goods"),
                            ("return", "return"),
                            ("service_failure", "service failure"),
                            ("goodwill", "goodwill"),
                            ("fraud", "fraud"),
                        ],
                        help_text="Of the refund it tells of.",
                    ),
                ),
                ("source", models.CharField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "embedding",
                    pgvector.django.vector.VectorField(dimensions=384, editable=False, null=True),
                ),
                ("embedded_by", models.CharField(blank=True, editable=False)),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="memories",
                        to="billing.customer",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "memories",
            },
        ),
    ]
