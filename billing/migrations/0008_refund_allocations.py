import django.db.models.deletion
from django.db import migrations, models

# Format 1 could store a key twice, in different lists, so each occurrence gets its own part index.
# A failed refund sorts last, and a refund that Stripe reported after a restore has no keys of ours.
COPY_KEYS = """
INSERT INTO billing_refundallocation (refund_id, key, part_index)
SELECT refund.id, keys.key,
    row_number() OVER (PARTITION BY keys.key ORDER BY refund.state = 'failed', refund.id) - 1
FROM billing_refund refund,
    unnest(string_to_array(refund.pays_for, ' ')) WITH ORDINALITY AS keys (key, position)
WHERE refund.key IS NOT NULL
ORDER BY refund.id, keys.position;
SET CONSTRAINTS ALL IMMEDIATE;
"""


class Migration(migrations.Migration):
    dependencies = [("billing", "0007_failed_payments")]

    operations = [
        migrations.CreateModel(
            name="RefundAllocation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField()),
                (
                    "part_index",
                    models.PositiveSmallIntegerField(
                        default=0,
                        help_text="The refund's index among those of a refund that spans payments.",
                    ),
                ),
                (
                    "refund",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="allocations",
                        to="billing.refund",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("key", "part_index"), name="key_is_refunded_once"
                    )
                ],
            },
        ),
        migrations.RunSQL(COPY_KEYS),
        migrations.RemoveConstraint(model_name="refund", name="one_thing_is_paid_once"),
        migrations.RemoveField(model_name="refund", name="pays_for"),
    ]
