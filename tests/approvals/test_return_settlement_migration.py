"""Runs the data migration on rows in the shape that 0.1.0 stored."""

import uuid
from importlib import import_module

import pytest
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from approvals.jobs import SETTLE_RETURN
from approvals.models import Proposal
from billing.models import Order, Return
from core.models import Job

MIGRATION_NAME = "0003_link_proposals_to_returns"
migration_module = import_module(f"approvals.migrations.{MIGRATION_NAME}")


def run_data_migration(first_proposal_pk, return_key):
    """In 0.1.0, only the first proposal for a return had `follows` set."""
    migration = migration_module.Migration(MIGRATION_NAME, "approvals")
    state = MigrationLoader(None).project_state(migration.dependencies)
    for operation in migration.operations[:-1]:
        operation.state_forwards("approvals", state)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        cursor.execute("ALTER TABLE approvals_proposal ADD COLUMN follows_id uuid")
        cursor.execute(
            "UPDATE approvals_proposal SET follows_id = %s WHERE id = %s",
            [return_key, first_proposal_pk],
        )
        migration_module.link_proposals(state.apps, None)
        migration_module.derive_settlements(state.apps, None)
        cursor.execute("ALTER TABLE approvals_proposal DROP COLUMN follows_id")


@pytest.mark.parametrize(
    ("statuses", "has_job", "expected_settlement", "expected_job"),
    [
        ([], True, "pending", True),
        ([], False, "escalated", False),
        (["pending"], False, "pending", True),
        (["withdrawn", "rejected"], True, "rejected", True),
        (["replaced", "done"], False, "refunded", False),
        (["sent_back"], False, "needs_approval", True),
    ],
)
def test_settlement_is_derived_from_proposals_and_jobs(
    shop, statuses, has_job, expected_settlement, expected_job
):
    buyer, now = shop.customer(), timezone.now()
    buyer.orders("60.00")
    ticket = buyer.writes(work=False).row
    order_return = Return.objects.create(
        order=Order.objects.get(),
        key=uuid.uuid7(),
        kind="refund",
        units=[],
        due_at=now,
        received_at=now,
    )
    proposals = [
        ticket.proposals.create(
            revision=1, status=status, drafted_by="code", judgement={}, asked_at=now
        )
        for status in statuses
    ]
    if has_job:
        SETTLE_RETURN.enqueue(str(order_return.key), at=now)

    run_data_migration(proposals[0].pk if proposals else None, order_return.key)

    assert Return.objects.get().settlement == expected_settlement
    assert Job.objects.filter(kind="return").exists() == expected_job
    links = Proposal.objects.values_list("return_pks", "answers_messages")
    assert list(links) == [([order_return.pk], False)] * len(statuses)
