from django.core.management import call_command
from django.db import migrations

from core.db import append_only


def create_cache_table(apps: object, editor: object) -> None:
    call_command("createcachetable")


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial")]

    operations = [
        migrations.RunSQL(
            """
            CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END $$
            """,
            "DROP FUNCTION refuse_change",
        ),
        append_only("core_auditentry"),
        append_only("core_levers"),
        migrations.RunPython(create_cache_table, migrations.RunPython.noop),
        migrations.RunPython(
            lambda apps, editor: apps.get_model("core", "Levers").objects.create(),
            migrations.RunPython.noop,
        ),
    ]
