from django.apps.registry import Apps
from django.db import migrations

from core.db import append_only

TOPICS = {
    "Legal threats": "Lawyers, courts, regulators or the press are threatened or involved.",
    "Erasure": "A request to delete or hand over personal data.",
    "Account ownership": "Who owns an account, taking one over, or one that was broken into.",
}


def add_defaults(apps: Apps, editor: object) -> None:
    apps.get_model("agent", "Guidance").objects.create()
    for name, description in TOPICS.items():
        apps.get_model("agent", "Topic").objects.create(name=name, description=description)


class Migration(migrations.Migration):
    dependencies = [("agent", "0001_initial"), ("core", "0002_guards_and_defaults")]

    operations = [
        append_only("agent_guidance"),
        migrations.RunPython(add_defaults, migrations.RunPython.noop),
    ]
