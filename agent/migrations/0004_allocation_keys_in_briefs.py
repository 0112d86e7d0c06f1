import json
from typing import Any

from django.db import migrations


def convert_briefs(apps: Any, schema_editor: Any) -> None:
    runs = apps.get_model("agent", "Run").objects
    rows = runs.filter(brief__contains='"pays_for":').values_list("pk", "brief")
    for pk, text in rows.iterator(chunk_size=100):
        brief = json.loads(text)
        for payment in (brief["facts"]["account"] or {}).get("payments", []):
            for refund in payment.get("refund_entries", []):
                if keys := refund.pop("pays_for", ""):
                    refund["allocation_keys"] = keys.split()
        runs.filter(pk=pk).update(
            brief=json.dumps(brief, ensure_ascii=False, separators=(",", ":"))
        )


class Migration(migrations.Migration):
    dependencies = [("agent", "0003_model_charge")]

    operations = [migrations.RunPython(convert_briefs)]
