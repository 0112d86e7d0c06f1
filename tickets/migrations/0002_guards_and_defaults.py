from django.db import migrations

from core.db import append_only


class Migration(migrations.Migration):
    dependencies = [("tickets", "0001_initial"), ("core", "0002_guards_and_defaults")]

    operations = [
        append_only("tickets_voice"),
        migrations.RunPython(
            lambda apps, editor: apps.get_model("tickets", "Voice").objects.create(),
            migrations.RunPython.noop,
        ),
    ]
