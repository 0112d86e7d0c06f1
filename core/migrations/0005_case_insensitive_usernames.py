import django.db.models.functions.text
from django.db import migrations, models

# Users whose names differ only in case cannot sign in. The oldest keeps the name.
RENAME_DUPLICATES = """
UPDATE core_user AS newer SET username = left(username, 130) || '-' || id
WHERE EXISTS (
    SELECT FROM core_user WHERE lower(username) = lower(newer.username) AND id < newer.id
);
SET CONSTRAINTS ALL IMMEDIATE;
"""


class Migration(migrations.Migration):
    dependencies = [("core", "0004_delivery_retries")]

    operations = [
        migrations.RunSQL(RENAME_DUPLICATES, migrations.RunSQL.noop),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("username"),
                name="case_insensitive_username",
                violation_error_message="Another user has this username, ignoring case.",
            ),
        ),
    ]
