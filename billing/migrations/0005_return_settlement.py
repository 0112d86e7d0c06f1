from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("billing", "0004_expired_stripe_keys")]

    operations = [
        migrations.AddField(
            model_name="return",
            name="settlement",
            field=models.CharField(
                choices=[
                    ("pending", "Pending"),
                    ("needs_approval", "Pending, and needs approval"),
                    ("refunded", "Refunded"),
                    ("not_owed", "No refund is owed"),
                    ("rejected", "Refund rejected"),
                    ("escalated", "Left to staff"),
                ],
                default="pending",
            ),
        ),
    ]
