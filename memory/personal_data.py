"""Export and erasure of a person's memories."""

from billing.personal_data import ExportTables
from memory.models import Memory


def get_export_tables(customer_pks: list[int]) -> ExportTables:
    memories = Memory.objects.filter(customer__in=customer_pks)
    return {"memories": memories.values("text", "kind", "source", "created_at")}


def erase_personal_data(customer_pks: list[int]) -> None:
    Memory.objects.filter(customer__in=customer_pks).delete()
