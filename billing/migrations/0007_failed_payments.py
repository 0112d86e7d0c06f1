from django.db import migrations

# 0.1.0 stored a row with a failure_reason and no status as captured. A refunded payment was captured.
MARK_FAILED = r"""
UPDATE billing_payment SET status = 'failed'
WHERE source = 'file' AND status = 'captured' AND refunded_elsewhere = 0 AND NOT disputed
AND lower(failure) NOT IN ('', '-', '--', '?', '0', 'n/a', '#n/a', 'nan', 'nil', 'none', 'null', '\n')
AND NOT EXISTS (SELECT FROM billing_refund WHERE payment_id = billing_payment.id)
"""


class Migration(migrations.Migration):
    dependencies = [("billing", "0006_record_statements")]

    operations = [migrations.RunSQL(MARK_FAILED, migrations.RunSQL.noop)]
