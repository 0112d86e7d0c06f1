from django.apps import AppConfig


class BillingConfig(AppConfig):
    name = "billing"
    verbose_name = "Ledger"

    def ready(self) -> None:
        import billing.stripe.webhooks  # noqa: F401  Declares its kind of job.
        from billing.record_ids import find_record_ids
        from core.cards import record_id_finders

        record_id_finders.append(find_record_ids)
