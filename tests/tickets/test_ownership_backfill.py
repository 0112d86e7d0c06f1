"""The data migration derives each row's account from what release 0.1.0 stored."""

from importlib import import_module

from django.apps import apps
from django.db import connection, transaction

from agent.models import Run
from approvals.models import Proposal
from billing.models import Customer
from memory.models import Memory
from tests.test_chat import Visitor, identity
from tests.tickets.test_account_ownership import (  # noqa: F401
    bob,
    corrected_ticket,
    gus,
    refund_duplicate,
)
from tickets import linking
from tickets.models import Message, Ticket, Widget

migration = import_module("agent.migrations.0008_backfill_account_ownership").Migration


def list_accounts(*models):
    return [list(model.objects.order_by("pk").values_list("pk", "customer")) for model in models]


@transaction.atomic
def clear_and_backfill():
    for model in (Message, Run, Proposal):
        model.objects.update(customer=None)
    Ticket.objects.update(customer_ref="")
    python_operation, sql_operation = migration.operations
    python_operation.code(apps, None)
    with connection.cursor() as cursor:
        for statement in sql_operation.sql:
            cursor.execute(statement)


def test_rows_of_a_corrected_ticket_get_their_own_account(corrected_ticket, gus):  # noqa: F811
    # The note of the first link precedes any work on that account.
    corrected_ticket.row.messages.filter(direction="note").first().delete()
    expected = list_accounts(Message, Run, Proposal, Memory)
    Memory.objects.update(customer=Customer.objects.get(external_id=gus.id))

    clear_and_backfill()

    assert list_accounts(Message, Run, Proposal, Memory) == expected


def test_chats_and_refund_memories_of_a_merged_account(shop, claude, lead):
    widget = Widget.objects.create(name="Help", origins="http://127.0.0.1:*", shadow=False)
    kept, merged = shop.customer(), shop.charged_twice("40.00")
    linking.merge_customers(kept_id=kept.id, merged_id=merged.id, by=lead)
    anonymous = Visitor(widget, "v" * 32)
    anonymous.says("Charged twice", address=merged.address)
    refund_duplicate(Ticket.objects.get(), lead)
    Visitor(widget, identity(widget, merged)).says("Hello")
    shop.time_passes(seconds=5)
    Memory.objects.update(customer=Customer.objects.get(external_id=kept.id))

    clear_and_backfill()

    assert [ticket.customer_ref for ticket in Ticket.objects.order_by("pk")] == ["", merged.id]
    assert Memory.objects.get().customer.external_id == merged.id
    assert anonymous.sees == ["Charged twice"]
