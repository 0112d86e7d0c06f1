"""Export and erasure of the ledger's personal data, and keeping a later import from undoing it."""

import hashlib
from collections.abc import Collection
from typing import Any

from django.db.models import CharField, Exists, Func, OuterRef, Q, QuerySet
from django.utils import timezone

from billing.ledger.statements import erase_personal_values
from billing.models import (
    Contact,
    Customer,
    ErasedAddress,
    Invoice,
    Item,
    Order,
    Payment,
    Refund,
    Source,
    Subscription,
)

type ExportTables = dict[str, QuerySet[Any, Any]]


class AddressDigest(Func):
    """`hash_address` in SQL. Django's SHA256 requires the pgcrypto extension."""

    template = "encode(sha256(convert_to(%(expressions)s, 'UTF8')), 'hex')"
    output_field = CharField()


def get_export_tables(customer_pks: list[int]) -> ExportTables:
    return {
        "customers": Customer.objects.filter(pk__in=customer_pks).values(),
        **{
            str(model._meta.verbose_name_plural): model.objects.filter(
                customer__in=customer_pks
            ).values()
            for model in (Contact, Invoice, Payment, Order, Subscription)
        },
        "items": Item.objects.filter(order__customer__in=customer_pks).values(),
        "refunds": Refund.objects.filter(payment__customer__in=customer_pks).values(),
    }


def erase_personal_data(customer_pks: list[int], addresses: list[str]) -> None:
    Contact.objects.filter(Q(customer__in=customer_pks) | Q(address__in=addresses)).delete()
    _erase_customers(customer_pks)
    shared_addresses = Customer.objects.filter(email__in=addresses).values_list("email", flat=True)
    had_imported_customers = Customer.objects.filter(source=Source.FILE).exists()
    for address in set(addresses) - set(shared_addresses):
        ErasedAddress.objects.update_or_create(
            digest=hash_address(address),
            defaults={
                "erased_at": timezone.now(),
                "precedes_first_import": not had_imported_customers,
            },
        )


def erase_reappearing_customers(customers: QuerySet[Customer]) -> None:
    """Erase those of `customers` that are another source's copy of an erased customer.

    Someone who signs up again after the erasure is a new customer, and is kept.
    """
    predates_erasure = ErasedAddress.objects.filter(
        digest=AddressDigest(OuterRef("email")), erased_at__gte=OuterRef("since")
    )
    first_import_digests = ErasedAddress.objects.filter(precedes_first_import=True).values("digest")
    has_erased_id = Customer.objects.filter(external_id=OuterRef("external_id"), erased=True)
    copies = customers.alias(digest=AddressDigest("email")).filter(
        Exists(predates_erasure)
        | Q(since=None, source=Source.FILE, digest__in=first_import_digests)
        | Exists(has_erased_id),
        erased=False,
    )
    if customer_pks := list(copies.values_list("pk", flat=True)):
        _erase_customers(customer_pks)


def hash_address(address: str) -> str:
    return hashlib.sha256(address.encode()).hexdigest()


def _erase_customers(customer_pks: Collection[int]) -> None:
    # From here on, triggers keep an import or a sync from writing these columns again.
    Customer.objects.filter(pk__in=customer_pks).update(erased=True, email="", name="", address="")
    Order.objects.filter(customer__in=customer_pks).update(address="", note="")
    erase_personal_values(customer_pks)
