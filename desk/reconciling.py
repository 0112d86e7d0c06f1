"""After a restore, the records have forgotten whatever was done since the backup."""

from django.db import connection, transaction
from django.utils import timezone

from approvals.models import Action, Proposal, Task
from approvals.services.restores import apply_restore_warning
from approvals.settling import stop
from core.audit import record
from core.levers import pull_levers
from core.models import Restore
from tickets.models import Channel
from tickets.services.transitions import lock_ticket

# Their numbers have gone out in receipts and webhooks, and must not be used again.
NUMBERED = (
    "tickets_ticket",
    "tickets_message",
    "tickets_event",
    "approvals_proposal",
    "billing_return",
)
GAP = 1_000_000


@transaction.atomic
def resume_with_care() -> None:
    """Call once Stripe's refunds have been fetched. What nobody can look up waits for people."""
    for proposal in Proposal.objects.filter(status=Proposal.Status.APPROVED):
        proposal.ticket = lock_ticket(proposal.ticket_id)
        stop(proposal, "That is, not since the restore. It may have been done after the backup.")
    Action.objects.filter(status=Action.Status.RESERVED).update(status=Action.Status.UNKNOWN)
    # Mail that came since the backup will be fetched, and answered, once more.
    Channel.objects.update(shadow=True)
    pull_levers(by=None, limit_zero=True)
    with connection.cursor() as cursor:
        for sequence in ("billing_refund_reference", *(f"{table}_id_seq" for table in NUMBERED)):
            cursor.execute("SELECT setval(%s, nextval(%s) + %s)", [sequence, sequence, GAP])
    for restore in Restore.objects.filter(reconciled_at=None):
        restore.reconciled_at = timezone.now()
        restore.save()
        record("restore.reconciled", restore)
    for task in Task.objects.filter(closed_at=None).select_related("action__proposal"):
        task.action.proposal.ticket = lock_ticket(task.action.proposal.ticket_id)
        apply_restore_warning(task)
