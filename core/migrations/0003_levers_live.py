from django.db import connection, migrations, models


def is_upgrade() -> bool:
    """Content types are created after `migrate` ends, so a new database has none yet."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT EXISTS (SELECT FROM django_content_type)")
        return bool(cursor.fetchone()[0])


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0002_guards_and_defaults"),
        ("contenttypes", "0002_remove_content_type_name"),
    ]

    operations = [
        # A column default fills the existing rows, whose append-only trigger rejects UPDATE.
        migrations.AddField("levers", "live", models.BooleanField(default=is_upgrade)),
        migrations.AlterField(
            "levers",
            "live",
            models.BooleanField(
                default=False,
                help_text="Until a lead goes live under Set-up, every action through a real "
                "processor or shop waits for approval.",
            ),
        ),
    ]
