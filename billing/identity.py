"""Which customer an address belongs to, and which customers make up one account."""

from collections.abc import Iterable
from dataclasses import dataclass

from billing.models import Contact, Customer, Source
from core.compiled import compiled, first
from core.errors import Refused

# An address with more customers than this is a placeholder, not one person's.
MAX_CUSTOMERS_PER_ADDRESS = 50

customer_with_id = compiled(lambda pk: Customer.objects.filter(pk=pk))
_links = compiled(lambda address: Contact.objects.filter(address=address))
_with_email = compiled(
    lambda address: Customer.objects.filter(email=address).order_by("is_guest", "pk")[
        : MAX_CUSTOMERS_PER_ADDRESS + 1
    ]
)
_merged_into = compiled(lambda pks: Customer.objects.filter(merged_into__any=pks).order_by("pk"))


class SharedAddress(Refused):
    def __init__(self) -> None:
        super().__init__("its address belongs to more than one account")


@dataclass(frozen=True)
class AccountScope:
    """An account's customers, split by whether one sender may see their records."""

    visible: list[Customer]
    hidden: list[Customer]


def customer_at(address: str) -> Customer | None:
    """A link made by staff overrides the ledger."""
    if link := first(_links(address)):
        return link.customer and _kept(link.customer)
    customers = _listed_at(address)
    if not _are_one_person(customers):
        raise SharedAddress
    return next(iter(customers), None)


def customer_named(external_id: str, *, include_guests: bool = True) -> Customer:
    customers = Customer.objects.select_related("merged_into").filter(external_id=external_id)
    if not include_guests:
        customers = customers.filter(is_guest=False)
    if customer := customers.order_by("source").first():
        return _kept(customer)
    raise Refused(f"There is no customer {external_id}.")


def account_holders(customer: Customer) -> list[Customer]:
    """Every customer of the account, whichever of them `customer` is."""
    scope = get_account_scope(customer)
    return [*scope.visible, *scope.hidden]


def get_account_scope(customer: Customer, *, verified_address: str = "") -> AccountScope:
    """Anyone can enter another person's address at a checkout or a sign-up. So a guest, or a second
    Stripe Customer, is visible only if its address is `verified_address`.
    """
    customer = _kept(customer)
    holders, groups = _find_holders(customer)
    registered = [member for member in groups.get(customer.email, ()) if not member.is_guest]
    is_one_per_source = len(registered) == len({member.source for member in registered})
    visible = {customer, *groups.get(verified_address, ())}
    if is_one_per_source and customer in registered:
        visible.update(registered)
    visible_pks = {member.pk for member in visible}
    scope = AccountScope(visible=[], hidden=[])
    for holder in holders:
        is_visible = (holder.merged_into_id or holder.pk) in visible_pks
        (scope.visible if is_visible else scope.hidden).append(holder)
    return scope


def _find_holders(customer: Customer) -> tuple[list[Customer], dict[str, list[Customer]]]:
    """Follow addresses and merges. Returns the holders, and the unmerged ones at each address."""
    holders: dict[Customer, None] = {}
    groups: dict[str, list[Customer]] = {}

    def find_customers_at(addresses: Iterable[str]) -> list[Customer]:
        found = []
        for address in addresses:
            if address not in groups:
                listed = _listed_at(address)
                groups[address] = listed if _are_one_person(listed) else []
                found += groups[address]
        return found

    pending = [*find_customers_at([customer.email]), customer]
    while new_holders := [holder for holder in dict.fromkeys(pending) if holder not in holders]:
        new_holders += _merged_into([holder.pk for holder in new_holders])
        holders |= dict.fromkeys(new_holders)
        pending = find_customers_at(holder.email for holder in new_holders)
    return list(holders), groups


def _listed_at(address: str) -> list[Customer]:
    """Guests come last."""
    if not address:
        return []
    return list(dict.fromkeys(_kept(customer) for customer in _with_email(address)))


def _are_one_person(customers: list[Customer]) -> bool:
    """Stripe may create a Customer for each purchase. Two customers in files are two accounts."""
    file_customer_count = sum(customer.source != Source.STRIPE for customer in customers)
    return file_customer_count <= 1 and len(customers) <= MAX_CUSTOMERS_PER_ADDRESS


def _kept(customer: Customer) -> Customer:
    return customer.merged_into or customer
