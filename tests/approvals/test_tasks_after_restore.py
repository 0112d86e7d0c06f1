import pytest
from django.utils import timezone

from approvals.models import Task
from approvals.staff_tasks import claim_task, close_task
from core.levers import pull_levers
from core.models import Restore
from desk.reconciling import resume_with_care
from tests.support.claude import call, reply
from tests.support.shop import ago

WARNING = "may already have been done"


def reconcile_restore():
    Restore.objects.create(backup_at=ago(hours=3), at=timezone.now())
    resume_with_care()


def get_open_task():
    return Task.objects.get(closed_at=None)


def complete_open_task(user, *, happened):
    task = get_open_task()
    claim_task(task_id=task.pk, by=user)
    close_task(task_id=task.pk, happened=happened, by=user)


def assert_verification_is_required():
    task = get_open_task()
    assert (task.kind, task.claimed_by) == ("check", None)
    assert WARNING in task.warning


@pytest.fixture
def payout_ticket(shop, claude):
    return shop.charged_twice("40.00", processor="manual").writes()


def test_payout_made_after_the_backup_is_recorded_once(shop, payout_ticket, approver, signed_in):
    claim_task(task_id=get_open_task().pk, by=approver)

    reconcile_restore()
    shop.time_passes(hours=2)

    assert_verification_is_required()
    assert WARNING in signed_in(approver).get("/tasks/").text
    complete_open_task(approver, happened=True)
    assert payout_ticket.refunds == [("40.00", "done")]
    assert get_open_task().kind == "follow_up"  # The duplicate invoice is still to be voided.


def test_unpaid_payout_is_reopened_and_verified_after_each_restore(shop, payout_ticket, approver):
    for _ in range(2):
        reconcile_restore()
        assert_verification_is_required()
        complete_open_task(approver, happened=False)
        shop.work()
        assert (get_open_task().kind, shop.refunded) == ("by_hand", [])

    complete_open_task(approver, happened=True)

    assert payout_ticket.refunds == [("40.00", "done")]


def test_manual_shop_task_requires_verification(shop, claude):
    order = shop.customer().buys("60.00", [{"name": "Rug", "price": "60.00"}], shop="manual")
    claude.triage["lane"] = "orders"
    claude.laps = [[call("start_return", order_id=order.id, item_ids=order.items), reply()]]
    order.buyer.writes("About my order")
    assert get_open_task().kind == "by_hand"

    reconcile_restore()

    assert_verification_is_required()


def test_approval_from_the_backup_warns_and_requires_verification(
    shop, claude, approver, signed_in
):
    ticket = shop.charged_twice("482.60", processor="manual").writes()
    card_url = ticket.proposal.get_absolute_url()
    assert WARNING not in signed_in(approver).get(card_url).text

    reconcile_restore()

    assert WARNING in signed_in(approver).get(card_url).text
    ticket.approved_by(approver)
    assert_verification_is_required()


@pytest.mark.parametrize(("hours", "expected_kind"), [(1, "check"), (25, "by_hand")])
def test_only_mail_fetched_soon_after_the_restore_requires_verification(
    shop, claude, hours, expected_kind
):
    reconcile_restore()
    pull_levers(by=None, limit_zero=False)
    shop.time_passes(hours=hours)

    shop.charged_twice("40.00", processor="manual").writes()

    assert get_open_task().kind == expected_kind
