from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef


def clear_summaries(apps: Any, schema_editor: Any) -> None:
    """Clear each thread summary that may repeat a staff note. The next run writes a new one."""
    staff_notes = apps.get_model("tickets", "Message").objects.filter(
        ticket=OuterRef("ticket"), for_agent=True, pk__lte=OuterRef("summarised_through")
    )
    runs = apps.get_model("agent", "Run").objects.filter(Exists(staff_notes))
    runs.update(summary="", summarised_through=0)


class Migration(migrations.Migration):
    dependencies = [("agent", "0005_failed_request_stop_reason"), ("tickets", "0005_quoted_text")]

    operations = [migrations.RunPython(clear_summaries, migrations.RunPython.noop)]
