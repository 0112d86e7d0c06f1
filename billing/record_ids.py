"""Tells card masking which numbers identify ledger records."""

from django.apps import apps

from billing.models import Invoice
from billing.models.records import Record


def find_record_ids(numbers: set[str]) -> set[str]:
    """Return those of `numbers` that are a record's id or an invoice's number, in one query."""
    id_querysets = [
        model._default_manager.filter(external_id__in=numbers).order_by().values_list("external_id")
        for model in apps.get_app_config("billing").get_models()
        if issubclass(model, Record)
    ]
    invoice_numbers = Invoice.objects.filter(number__in=numbers).order_by().values_list("number")
    return {number for (number,) in invoice_numbers.union(*id_querysets)}
