"""Guards against repeating manual work that was done between a backup and its restore."""

from datetime import timedelta

from django.utils import timezone

from approvals.models import Task
from core.formats import moment
from core.models import Restore
from tickets.models import Ticket

# Mail received after the backup is fetched again, and creates new tickets within this period.
MAIL_REFETCH_PERIOD = timedelta(days=1)


def get_restore_warning(ticket: Ticket) -> str | None:
    """Return a warning if a restore may have discarded the record of work on `ticket`."""
    restores = Restore.objects.filter(reconciled_at__gt=ticket.created_at - MAIL_REFETCH_PERIOD)
    if (restore := restores.order_by("reconciled_at").last()) is None:
        return None
    return (
        f"Interlock was restored from a backup of {moment(restore.backup_at)}, so this may "
        "already have been done. Check your own system first."
    )


def apply_restore_warning(task: Task) -> None:
    """Warn on the open `task` if a restore affects it. The caller must hold the ticket's lock.

    A manual task is suspended behind a verification task, until `resume_manual_task`.
    """
    warning = get_restore_warning(task.action.proposal.ticket)
    if warning is None:
        return
    if task.kind != Task.Kind.BY_HAND:
        task.warning = warning
        task.save(update_fields=["warning"])
        return
    task.claimed_by, task.closed_at = None, timezone.now()
    task.save()
    task.action.tasks.update_or_create(
        kind=Task.Kind.CHECK,
        defaults={
            "title": f"Find out whether this happened: {task.title}",
            "warning": warning,
            "claimed_by": None,
            "closed_at": None,
        },
    )


def resume_manual_task(verification_task: Task) -> bool:
    """Reopen the manual task that `verification_task` suspended. Return whether there was one."""
    if verification_task.kind != Task.Kind.CHECK:
        return False
    return bool(
        verification_task.action.tasks.filter(kind=Task.Kind.BY_HAND).update(closed_at=None)
    )
