from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("agent", "0004_allocation_keys_in_briefs")]

    operations = [
        # A request that got no response has no stop reason. See `Lap.is_failed_request`.
        migrations.RunSQL(
            "UPDATE agent_lap SET stop_reason = '' WHERE stop_reason = 'no answer'",
            "UPDATE agent_lap SET stop_reason = 'no answer' WHERE stop_reason = '' AND model <> ''",
        ),
    ]
