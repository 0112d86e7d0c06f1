"""The table of who may act, through the agent's own tools."""

from datetime import timedelta
from functools import partial

import pytest

from approvals.models import Limit, Task
from approvals.reminders import send_reminders
from approvals.staff_tasks import claim_task
from billing.models import Subscription
from core import jobs
from core.errors import Refused
from tests.support.claude import call, refund, reply
from tests.support.loopback import Loopback
from tests.support.shop import ago, at_once, usd


def asks(buyer, claude, *calls, **options):
    claude.laps = [[*calls, reply()], [call("hand_off", summary="Refused.")]]
    ticket = buyer.writes(**options)
    claude.laps = []
    return ticket


@pytest.mark.parametrize(
    ("order", "amount", "reason", "tier", "rule"),
    [
        (
            {"status": "dispatched", "parcels": ["lost"]},
            "80.00",
            "lost_parcel",
            "automatic",
            "marked lost",
        ),
        ({"parcels": ["delivered", "lost"]}, "30.00", "lost_parcel", "approval", "only possible"),
        ({"parcels": ["delivered"]}, "80.00", "lost_parcel", "person", "No rule or record"),
        ({"status": "cancelled"}, "80.00", "cancelled", "automatic", "is cancelled"),
        ({}, "80.00", "duplicate", "person", "No rule or record"),
        ({}, "80.00", "return", "person", "No rule or record"),
        ({}, "50.00", "damaged", "automatic", "customer's word"),
        ({}, "50.01", "damaged", "approval", "limit of $50.00 on a customer's word"),
        ({"days_ago": 31}, "5.00", "damaged", "person", "30 days, has passed"),
        ({"status": "pending"}, "5.00", "damaged", "person", "no delivery"),
        ({}, "5.00", "service_failure", "automatic", "customer's word"),
        ({}, "0.01", "goodwill", "approval", "Goodwill always"),
        ({}, "0.01", "fraud", "person", "Fraud is always"),
    ],
)
def test_the_table(shop, claude, order, amount, reason, tier, rule):
    buyer = shop.customer()
    payment = buyer.orders("80.00", **order)

    verdict = asks(buyer, claude, refund(payment, amount, reason)).proposal.verdict

    assert (verdict.tier, rule in verdict.rule) == (tier, True), verdict.rule
    assert len(shop.refunded) == (tier == "automatic")


def test_a_disputed_payment_goes_to_a_person(shop, claude):
    assert shop.charged_twice("40.00", disputed="yes").writes().status == "with_staff"


def test_limits_are_per_currency(shop, claude):
    assert shop.charged_twice("1.00", currency="EUR").writes().status == "waiting_approval"

    shop.set_limits("EUR", automatic="30")

    assert shop.charged_twice("30.00", currency="EUR").writes().status == "resolved"
    assert shop.charged_twice("30.01", currency="EUR").writes().status == "waiting_approval"


def test_two_refunds_of_241_30_need_approval(shop, claude):
    ticket = shop.charged_twice("241.30").charged_twice("241.30", days_ago=9).writes()

    assert (ticket.status, shop.refunded) == ("waiting_approval", [])


def test_automatic_refunds_count_for_thirty_days(shop, claude):
    buyer = shop.charged_twice("200.00")
    buyer.writes()
    shop.time_passes(days=29)

    ticket = buyer.charged_twice("50.01").writes()
    assert "with $200.00 refunded automatically in 30 days" in ticket.proposal.verdict.rule
    assert ticket.status == "waiting_approval"

    shop.time_passes(days=2)
    assert buyer.writes().status == "resolved"


def test_the_daily_budget_is_renewed_at_midnight(shop, claude):
    shop.set_limits(daily="100")
    statuses = [shop.charged_twice("60.00").writes().status for _ in range(2)]
    shop.time_passes(hours=13)

    assert statuses == ["resolved", "waiting_approval"]
    assert shop.charged_twice("60.00").writes().status == "resolved"


def test_a_verdict_records_the_versions_that_it_used(shop, claude):
    shop.set_limits(automatic="400")

    ticket = shop.charged_twice("300.00").writes()

    assert ticket.status == "resolved"
    assert ticket.proposal.verdict.versions["USD"] == Limit.objects.last().pk


def test_no_more_is_staged_than_the_finding_proves(shop, claude):
    buyer = shop.customer()
    price = {"customer_id": buyer.id, "amount": "100", "currency": "USD"}
    shop.load([{"id": "I", "date": "2027-01-01", "description": "Plan", **price}])
    buyer.charged_twice("60.00", invoice=False, invoice_id="I")
    later = buyer.second

    assert "no more than $20.00" in asks(buyer, claude, refund(later, "20.01")).notes
    assert asks(buyer, claude, refund(later, "20.00")).refunds == [("20.00", "done")]


def test_one_finding_pays_once_even_if_it_was_paid_in_part(shop, claude):
    buyer = shop.charged_twice("40.00")
    asks(buyer, claude, refund(buyer.second, "10.00"))

    asks(buyer, claude, refund(buyer.second, "30.00"))
    asks(buyer, claude, refund(buyer.first, "30.00"))

    assert shop.refunded == [(buyer.second, usd("10.00"))]


def test_a_purchase_is_paid_back_once_across_reasons(shop, claude):
    buyer = shop.customer()
    payment = buyer.orders("80.00")

    asks(buyer, claude, refund(payment, "10.00", "damaged"))
    again = asks(buyer, claude, refund(payment, "10.00", "service_failure"))

    assert "refunded only once" in again.notes
    assert len(shop.refunded) == 1


def test_a_duplicates_own_invoice_becomes_a_task(shop, claude):
    shop.charged_twice("40.00").writes()
    shop.charged_twice("40.00", invoice=False, description="Plan").writes()

    assert len(shop.refunded) == 2
    assert Task.objects.get().title == "Void invoice INV-3, which duplicates invoice INV-2"


def test_a_payout_whose_twin_was_refunded_meanwhile_cannot_be_claimed(shop, claude, approver):
    buyer = shop.charged_twice("40.00", processor="manual")
    ticket = buyer.writes()
    shop.load([{"id": "R1", "payment_id": buyer.first, "amount": "40.00", "currency": "USD"}])

    with pytest.raises(Refused, match="Do not pay this"):
        claim_task(task_id=Task.objects.get().pk, by=approver)

    assert (ticket.status, ticket.refunds) == ("with_staff", [("40.00", "failed")])


def race(shop):
    """All runs end before any refund is reserved. Then the executors start together."""
    shop.work("answer")
    due = shop.due("execute")
    assert len(due) == 20
    assert at_once([partial(jobs.perform, job_id) for job_id in due]) == [None] * 20


def test_twenty_tickets_at_once_for_one_payment(shop, claude):
    buyer = shop.charged_twice("40.00")
    tickets = [buyer.writes(work=False) for _ in range(20)]

    race(shop)

    assert shop.refunded == [(buyer.second, usd("40.00"))]
    assert sorted(ticket.status for ticket in tickets) == ["resolved"] + ["with_staff"] * 19


def test_twenty_tickets_at_once_for_one_customer(shop, claude):
    buyer = shop.customer()
    for number in range(20):
        buyer.charged_twice("60.00", days_ago=3 * number + 1).writes(work=False)
        claude.laps.append([refund(buyer.second, "60.00"), reply()])

    race(shop)

    assert [amount for _, amount in shop.refunded] == [usd("60.00")] * 4


def test_twenty_tickets_at_once_for_the_last_of_the_days_budget(shop, claude):
    shop.set_limits(daily="100")
    tickets = [shop.charged_twice("30.00").writes(work=False) for _ in range(20)]

    race(shop)

    assert sorted(one.status for one in tickets) == ["resolved"] * 3 + ["waiting_approval"] * 17


def subscriber(shop, *, renewed_days_ago=3, started_days_ago=200):
    buyer, start = shop.customer(), ago(days=renewed_days_ago)
    period = {"period_start": start, "period_end": start + timedelta(days=30, hours=1)}
    row = {
        "id": f"S-{buyer.id}",
        "customer_id": buyer.id,
        "status": "active",
        "processor": "sandbox",
    }
    shop.load([row | period | {"started_at": ago(days=started_days_ago)}])
    buyer.renewal = buyer.pays("60.00", at=start, subscription_id=row["id"])
    buyer.cancel = lambda when: call("cancel_subscription", subscription_id=row["id"], when=when)
    return buyer


def test_a_renewal_is_a_persons_decision_by_default(shop, claude):
    buyer = subscriber(shop)

    ticket = asks(buyer, claude, buyer.cancel("now"), refund(buyer.renewal, "60.00", "cancelled"))

    assert (ticket.status, Subscription.objects.get().status) == ("with_staff", "active")


@pytest.mark.parametrize(("prorated", "amount"), [(False, "60.00"), (True, "54.00")])
def test_a_renewal_is_refunded_with_its_cancellation(shop, claude, prorated, amount):
    shop.set_rules(renewal_days=7, renewal_prorated=prorated)

    ticket = subscriber(shop).writes("I was just charged, but I meant to cancel")

    assert (ticket.refunds, Subscription.objects.get().status) == ([(amount, "done")], "cancelled")
    assert "will not renew" in ticket.replies[0]


def test_a_renewal_is_not_refunded_late_or_alone_or_when_it_is_the_first_charge(shop, claude):
    shop.set_rules(renewal_days=7)
    late, alone = subscriber(shop, renewed_days_ago=8), subscriber(shop)
    new = subscriber(shop, started_days_ago=3)

    for buyer, when in ((late, "now"), (alone, "period_end"), (new, "now")):
        ticket = asks(
            buyer, claude, buyer.cancel(when), refund(buyer.renewal, "60.00", "cancelled")
        )
        assert ticket.status == "with_staff"


def test_a_slow_approval_does_not_shrink_a_prorated_refund(shop, claude, approver):
    shop.set_rules(renewal_days=7, renewal_prorated=True)
    shop.set_limits(automatic="10")
    ticket = subscriber(shop).writes()
    shop.time_passes(days=10)

    assert ticket.approved_by(approver).refunds == [("54.00", "done")]


def test_cancelling_at_the_periods_end_is_automatic(shop, claude):
    buyer = subscriber(shop)

    assert asks(buyer, claude, buyer.cancel("period_end")).status == "resolved"
    assert Subscription.objects.get().status == "ending"


class Chat(Loopback):
    def __init__(self):
        self.posts = []

    def handle(self, method, path, headers, body):
        self.posts.append(body.decode())


def test_old_approvals_and_payouts_remind_who_is_on_duty(shop, claude, smtp, staff, settings):
    staff("away", "Approver")
    on_duty = staff("here", "Approver")
    on_duty.on_duty = True
    on_duty.save()
    waiting = shop.charged_twice("300.00").writes()
    shop.charged_twice("30.00", processor="manual").writes()

    with Chat() as chat:
        settings.NOTIFY_WEBHOOK = chat.url
        counts = []
        for minutes in (59, 2, 60, 200):
            shop.time_passes(minutes=minutes)
            send_reminders()
            shop.work()
            reminders = [mail for mail in smtp.mails if "overdue" in mail["Subject"]]
            counts.append(len(reminders))

    assert (counts, len(chat.posts)) == ([0, 2, 2, 4], 4)
    assert {(mail["Subject"], *mail.recipients) for mail in reminders} == {
        ("Interlock: 1 approval overdue", "here@shop.example"),
        ("Interlock: 1 task overdue", "here@shop.example"),
    }
    shop.time_passes(days=90)
    assert waiting.status == "waiting_approval"
