"""Work that waits can be reached, and is not forgotten."""

from approvals.models import Task
from tests.support.shop import ago
from tickets import staff as staff_actions
from tickets.reminders import send_ticket_reminders


def test_a_payout_is_listed_before_follow_ups_and_the_list_pages(
    shop, claude, approver, signed_in, monkeypatch
):
    monkeypatch.setattr("approvals.views.PAGE_SIZE", 2)
    for _ in range(2):
        shop.charged_twice("40.00").writes()
    shop.charged_twice("40.00", processor="manual").writes()

    first, second = (signed_in(approver).get(f"/tasks/?page={number}") for number in (1, 2))

    assert [task.kind for task in first.context["page"].rows] == ["by_hand", "follow_up"]
    assert ("?page=2" in first.text, "Next page" in second.text) == (True, False)
    assert second.context["page"].rows == [Task.objects.filter(kind="follow_up").last()]


def test_the_approval_queue_pages(shop, claude, approver, signed_in, monkeypatch):
    monkeypatch.setattr("approvals.views.PAGE_SIZE", 1)
    first, second = (shop.charged_twice("300.00").writes().proposal for _ in range(2))

    response = signed_in(approver).get(f"{first.get_absolute_url()}?page=2")

    assert f'href="{second.get_absolute_url()}"' in response.text
    assert "/queue/list/?page=2&amp;current=" in response.text


def test_a_ticket_with_staff_brings_a_daily_reminder(shop, smtp, approver, staff):
    owner = staff("owner", "Approver")
    owned, snoozed = (shop.customer().writes("Hello") for _ in range(2))
    for ticket in (owned, snoozed):
        staff_actions.take_over(ticket_id=ticket.id, by=owner)
    staff_actions.snooze(
        ticket_id=snoozed.id, revision=snoozed.row.revision, until=ago(days=-7), by=owner
    )

    reminder_counts = []
    for hours in (23, 2, 1, 24):
        shop.time_passes(hours=hours)
        send_ticket_reminders()
        shop.work()
        reminders = [
            mail for mail in smtp.mails if mail["Subject"] == "Interlock: 1 ticket overdue"
        ]
        reminder_counts.append(len(reminders))

    assert reminder_counts == [0, 1, 1, 2]
    assert reminders[0].recipients == [owner.email]
