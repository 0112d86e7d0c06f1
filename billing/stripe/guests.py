"""Guest charges have no Stripe Customer. All those with one address share a guest `Customer`."""

import secrets
from typing import Any

from django.db.models import Exists, OuterRef, Q

from billing.models import Contact, Customer, ErasedAddress, Payment, Source
from billing.personal_data import hash_address
from core.formats import count
from core.text import one_line


def get_guest_owners(charges: list[dict[str, Any]]) -> dict[str, int]:
    """Map each guest charge with an address to its `Customer.pk`, creating missing guests."""
    guest_charges = {charge["id"]: charge for charge in charges if not charge.get("customer")}
    if not guest_charges:
        return {}
    # An erased guest keeps its charges, so that a sync does not store the address again.
    erased_owners = dict(
        Payment.objects.filter(
            source=Source.STRIPE, external_id__in=guest_charges, customer__erased=True
        ).values_list("external_id", "customer")
    )
    addresses = {
        charge_id: address
        for charge_id, charge in guest_charges.items()
        if charge_id not in erased_owners and (address := _get_address(charge))
    }
    erased_owners |= _create_erased_owners(guest_charges, addresses)
    addresses = {key: address for key, address in addresses.items() if key not in erased_owners}
    Customer.objects.bulk_create(
        [_build_guest(email=address) for address in sorted(set(addresses.values()))],
        ignore_conflicts=True,
    )
    guests = Customer.objects.filter(is_guest=True, erased=False, email__in=addresses.values())
    guest_pks = dict(guests.values_list("email", "pk"))
    return erased_owners | {
        charge_id: guest_pks[address] for charge_id, address in addresses.items()
    }


def _create_erased_owners(
    charges: dict[str, dict[str, Any]], addresses: dict[str, str]
) -> dict[str, int]:
    """Map each charge that predates the erasure of its address to a new, erased guest."""
    digests = {charge_id: hash_address(address) for charge_id, address in addresses.items()}
    owners: dict[str, int] = {}
    for erased in ErasedAddress.objects.filter(digest__in=digests.values()):
        if charge_ids := [
            charge_id
            for charge_id, digest in digests.items()
            if digest == erased.digest
            and charges[charge_id]["created"] <= erased.erased_at.timestamp()
        ]:
            guest = _build_guest(erased=True)
            guest.save()
            owners |= dict.fromkeys(charge_ids, guest.pk)
    return owners


def _build_guest(*, email: str = "", erased: bool = False) -> Customer:
    return Customer(
        source=Source.STRIPE,
        external_id=f"guest_{secrets.token_hex(8)}",
        email=email,
        is_guest=True,
        erased=erased,
    )


def describe_unmatched_payments() -> str:
    """A sentence on captured Stripe payments that no address leads to. Empty if there are none."""
    has_no_address = Q(customer__email="", customer__erased=False, customer__merged_into=None)
    has_contact = Exists(Contact.objects.filter(customer=OuterRef("customer")))
    payments = Payment.objects.filter(
        Q(customer=None) | (has_no_address & ~has_contact),
        source=Source.STRIPE,
        status=Payment.Status.CAPTURED,
    )
    if not (payment_count := payments.count()):
        return ""
    return (
        f"{count(payment_count, 'Stripe payment')} cannot be matched to a sender, for lack of an "
        f"email address (latest: {payments.latest('captured_at').external_id})."
    )


def _get_address(charge: dict[str, Any]) -> str:
    billing_address = (charge.get("billing_details") or {}).get("email")
    return one_line(billing_address or charge.get("receipt_email") or "", limit=320).lower()
