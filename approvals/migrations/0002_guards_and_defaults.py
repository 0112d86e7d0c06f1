from django.apps.registry import Apps
from django.db import migrations

from core.db import append_only


def add_defaults(apps: Apps, editor: object) -> None:
    apps.get_model("approvals", "Rules").objects.create()
    apps.get_model("approvals", "Limit").objects.create(
        currency="USD", automatic=250_00, on_word=50_00, approval=500_00, daily=5000_00
    )


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial"), ("core", "0002_guards_and_defaults")]

    operations = [
        append_only("approvals_limit"),
        append_only("approvals_rules"),
        migrations.RunPython(add_defaults, migrations.RunPython.noop),
    ]
