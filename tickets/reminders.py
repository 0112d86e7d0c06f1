"""Reminds staff of tickets that have been with them for too long."""

from datetime import timedelta

from django.conf import settings
from django.core.cache import cache
from django.db import transaction
from django.db.models import Count, Min, Q
from django.urls import reverse
from django.utils import timezone

from core.db import lock_name
from core.formats import age, count
from core.models import User
from core.notices import mail_staff, notify
from tickets.models import Ticket

REMINDER_INTERVAL = timedelta(days=1)
PERMISSION = "tickets.work_ticket"


@transaction.atomic
def send_ticket_reminders() -> None:
    """Each day, remind owners of their overdue tickets, and those on duty of the unowned ones."""
    lock_name("ticket reminders")
    now = timezone.now()
    overdue = Ticket.objects.filter(
        Q(snoozed_until=None) | Q(snoozed_until__lte=now),
        status=Ticket.Status.WITH_STAFF,
        waiting_since__lte=now - REMINDER_INTERVAL,
    )
    groups = overdue.values_list("owner").annotate(Count("pk"), Min("waiting_since"))
    for owner_id, ticket_count, oldest_at in groups:
        if not cache.add(f"ticket-reminder:{owner_id}", True, REMINDER_INTERVAL.total_seconds()):
            continue
        subject = f"Interlock: {count(ticket_count, 'ticket')} overdue"
        text = f"The oldest has waited {age(oldest_at)}.\n{settings.PUBLIC_URL}{reverse('tickets')}"
        owner = User.objects.with_perm(PERMISSION).filter(pk=owner_id).exclude(email="").first()
        if owner and settings.MAILERS:
            mail_staff([owner.email], subject=subject, text=f"{text}?owner=me")
        else:
            notify(permission=PERMISSION, subject=subject, text=text)
