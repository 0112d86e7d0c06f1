"""Exporting and erasing all that is held on one person. The financial record stays."""

import json
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from django.core.serializers.json import DjangoJSONEncoder
from django.db import transaction
from django.db.models import Model, Q, QuerySet

from agent import personal_data as agent_data
from approvals import personal_data as approvals_data
from billing import personal_data as billing_data
from billing.accounts.merge_history import list_undone_merges
from billing.identity import account_holders, customer_at, customer_named
from billing.models import Contact, Customer
from core.audit import record
from core.errors import Refused
from core.models import User
from memory import personal_data as memory_data
from tickets import personal_data as tickets_data
from tickets.models import Ticket
from tickets.personal_data import PersonScope
from tickets.services.transitions import lock_ticket


@dataclass(frozen=True)
class Person:
    customers: list[Customer]
    addresses: list[str]

    @classmethod
    def named(cls, name: str) -> Self:
        """By a customer's id, or by an address, which need not be a customer's."""
        if "@" not in name:
            return cls.of(customer_named(name))
        if customer := customer_at(name.lower()):
            return cls.of(customer)
        guests = _find_guests([name.lower()])
        if not (guests or tickets_data.find_row_with_address(name.lower())):
            raise Refused(f"Nothing is held on {name}.")
        return cls(guests, [name.lower()])

    @classmethod
    def of(cls, customer: Customer) -> Self:
        holders = account_holders(customer)
        linked = Contact.objects.filter(customer__in=holders).values_list("address", flat=True)
        addresses = [*(holder.email for holder in holders), *linked]
        customers = dict.fromkeys([*holders, *_find_guests(linked)])
        return cls(list(customers), [address for address in addresses if address])

    @property
    def tickets(self) -> QuerySet[Ticket]:
        return Ticket.objects.filter(
            Q(customer__in=self.customers) | Q(customer=None, contact__in=self.addresses)
        )

    def build_scope(self) -> PersonScope:
        customer_pks = [customer.pk for customer in self.customers]
        ticket_pks = list(self.tickets.order_by("pk").values_list("pk", flat=True))
        undone_merges = list_undone_merges(customer_pks)
        return PersonScope(customer_pks, self.addresses, ticket_pks, undone_merges)


def _find_guests(addresses: Iterable[str]) -> list[Customer]:
    """A link by staff overrides the ledger, so no account includes a guest at a linked address."""
    return list(Customer.objects.filter(is_guest=True, email__in=list(addresses)))


def export(person: Person, file: IO[bytes], *, by: User | None, also: Iterable[Path] = ()) -> None:
    """A zip of JSON and of their files. It holds staff's notes too: read it before you send it."""
    scope = person.build_scope()
    tables = (
        billing_data.get_export_tables(scope.customer_pks)
        | memory_data.get_export_tables(scope.customer_pks)
        | tickets_data.get_export_tables(scope)
        | approvals_data.get_export_tables(scope)
        | agent_data.get_export_tables(scope)
    )
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, rows in tables.items():
            text = json.dumps(list(rows.order_by("pk")), cls=DjangoJSONEncoder, indent=1)
            archive.writestr(f"{name}.json", text)
        for path, content in tickets_data.iterate_export_files(scope):
            archive.writestr(path, content)
        for case in also:
            archive.write(case, f"cases/{case.name}")
    record("person.exported", _get_audit_subject(person), by=by)


@transaction.atomic
def erase(person: Person, *, by: User | None) -> None:
    """Erase what is about their account, on any ticket. Their own tickets remain, empty."""
    scope = person.build_scope()
    tickets = [lock_ticket(pk) for pk in scope.ticket_pks]
    record("person.erased", _get_audit_subject(person), by=by)
    for ticket in tickets:
        tickets_data.erase_ticket(ticket)
    approvals_data.erase_personal_data(scope)
    agent_data.erase_personal_data(scope)  # This finds runs by the messages that are erased next.
    tickets_data.erase_personal_data(scope)
    memory_data.erase_personal_data(scope.customer_pks)
    billing_data.erase_personal_data(scope.customer_pks, scope.addresses)


def _get_audit_subject(person: Person) -> Model:
    if person.customers:
        return person.customers[0]
    return tickets_data.find_row_with_address(person.addresses[0]) or person.tickets.earliest("pk")
