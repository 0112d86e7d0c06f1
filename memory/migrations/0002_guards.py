from django.db import migrations

from core.db import append_only


class Migration(migrations.Migration):
    dependencies = [("memory", "0001_initial"), ("core", "0002_guards_and_defaults")]

    operations = [
        append_only("memory_policy"),
        # A passage is scored by its stems and its vector, so both stay in its row, uncompressed.
        migrations.RunSQL(
            "ALTER TABLE memory_passage SET (toast_tuple_target = 8160)", migrations.RunSQL.noop
        ),
    ]
