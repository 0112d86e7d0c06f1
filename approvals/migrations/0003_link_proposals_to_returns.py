"""Replaces `Proposal.follows` with `return_pks`, and derives each return's settlement."""

from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models
from django.utils import timezone

# The first entry that matches any of a return's proposals decides.
SETTLEMENT_BY_PROPOSAL_STATUS = {
    "done": "refunded",
    "rejected": "rejected",
    "failed": "escalated",
    "stopped": "escalated",
    "sent_back": "needs_approval",
    "replaced": "needs_approval",
}


def link_proposals(apps: Any, schema_editor: Any) -> None:
    proposals = apps.get_model("approvals", "Proposal").objects.filter(drafted_by="code")
    returns = apps.get_model("billing", "Return").objects
    return_pks_by_ticket: dict[int, list[int]] = {}
    for pk, ticket_id, key in proposals.order_by("pk").values_list("pk", "ticket", "follows"):
        # An edit or a resubmission has no `follows`, and comes directly after its original.
        if key:
            return_pks = returns.filter(key=key).values_list("pk", flat=True)
            return_pks_by_ticket[ticket_id] = list(return_pks)
        proposals.filter(pk=pk).update(
            return_pks=return_pks_by_ticket.get(ticket_id, []), answers_messages=False
        )


def derive_settlements(apps: Any, schema_editor: Any) -> None:
    proposals = apps.get_model("approvals", "Proposal").objects.filter(drafted_by="code")
    returns = apps.get_model("billing", "Return").objects
    jobs = apps.get_model("core", "Job").objects.filter(kind="return")
    statuses_by_return: dict[int, set[str]] = {}
    for return_pks, status in proposals.values_list("return_pks", "status"):
        for pk in return_pks:
            statuses_by_return.setdefault(pk, set()).add(status)
    queued_keys = set(jobs.values_list("subject", flat=True))
    for order_return in returns.filter(received_at__isnull=False):
        statuses = statuses_by_return.get(order_return.pk, set())
        matches = [
            settlement
            for status, settlement in SETTLEMENT_BY_PROPOSAL_STATUS.items()
            if status in statuses
        ]
        if order_return.kind != "refund" and order_return.difference >= 0:
            settlement = "not_owed"
        elif matches:
            settlement = matches[0]
        elif statuses or str(order_return.key) in queued_keys:
            settlement = "pending"
        else:
            settlement = "escalated"  # Its job ended without a proposal.
        returns.filter(pk=order_return.pk).update(settlement=settlement)
        if settlement in {"pending", "needs_approval"}:
            # 0.1.0 stopped polling once a proposal existed. The job skips what is already paid.
            jobs.get_or_create(
                kind="return",
                subject=str(order_return.key),
                defaults={"queue": "money", "due_at": timezone.now()},
            )


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0002_guards_and_defaults"),
        ("billing", "0005_return_settlement"),
        ("core", "0002_guards_and_defaults"),
    ]

    operations = [
        migrations.AddField(
            model_name="proposal",
            name="return_pks",
            field=ArrayField(
                models.BigIntegerField(), default=list, help_text="The returns that it refunds."
            ),
        ),
        migrations.AddField(
            model_name="proposal",
            name="answers_messages",
            field=models.BooleanField(
                default=True, help_text="False if an event caused it, such as a return's arrival."
            ),
        ),
        migrations.AddField(
            model_name="proposal",
            name="keeps_ticket_with_staff",
            field=models.BooleanField(
                default=False,
                help_text="Staff held the ticket for another reason when it was created.",
            ),
        ),
        migrations.AddField(
            model_name="task",
            name="warning",
            field=models.CharField(blank=True, default=""),
            preserve_default=False,
        ),
        # ALTER TABLE fails while the updates' deferred constraint checks are pending.
        migrations.RunSQL("SET CONSTRAINTS ALL IMMEDIATE"),
        migrations.RunPython(link_proposals),
        migrations.RunPython(derive_settlements),
        migrations.RemoveField(model_name="proposal", name="follows"),
    ]
