from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("billing", "0003_proof_fields")]

    operations = [
        # A null key meant an unseen event, or one without a request. The next sync tells which.
        migrations.RunSQL(
            "UPDATE billing_payment SET is_key_expired = true "
            "WHERE source = 'stripe' AND idempotency_key IS NULL",
            migrations.RunSQL.noop,
        )
    ]
