"""A mailbox's errors. Its row has the receiving error; failing jobs have the sending error."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from core.notices import notify
from core.outages import get_retrying_jobs
from tickets.models import Mailbox

RECEIVE_ALERT_DELAY = timedelta(minutes=15)


def get_smtp_destination(mailbox: Mailbox) -> str:
    return f"The SMTP server of {mailbox.address}"


def get_sending_error(mailbox: Mailbox) -> str | None:
    jobs = get_retrying_jobs().filter(destination=get_smtp_destination(mailbox))
    return jobs.values_list("last_error", flat=True).last()


@transaction.atomic
def note_problem(mailbox: Mailbox, problem: str, *, urgent: bool) -> None:
    """Record a receiving error, and alert once until a poll succeeds."""
    row = Mailbox.objects.filter(pk=mailbox.pk)
    row.update(problem=problem, access_expires_at=None)
    overdue = timezone.now() - (mailbox.polled_at or mailbox.created_at) > RECEIVE_ALERT_DELAY
    if (urgent or overdue) and row.filter(alerted=False).update(alerted=True):
        page = settings.PUBLIC_URL + reverse("admin:tickets_mailbox_change", args=[mailbox.pk])
        notify(
            permission="core.change_levers",
            subject=f"Interlock cannot read the mailbox {mailbox.address}",
            text=f"The reason: {problem}. Mail waits on the server meanwhile.\n{page}",
        )
