"""Backtests, reviews, the dashboard, alerts, metrics and logs."""

import json
import logging
from datetime import timedelta

import pytest
from django.test import Client
from playwright.sync_api import expect

from agent.models import Guidance, Run
from approvals.deciding import reject
from approvals.models import Limit, Proposal, Review
from billing.models import Payment, Refund
from core.levers import pull_levers
from core.logs import JsonFormatter
from core.models import Alert
from desk.alerts import check_alerts
from desk.figures import figures
from evals.backtest import advice, agents_drafts, agreement, backtest
from tests.support.claude import call
from tests.support.shop import ago, usd
from tickets.models import Channel, Message, Ticket


def tickets(number, *, days_ago=0.5, **fields):
    made = [
        Ticket(created_at=ago(days=days_ago), status="resolved", **fields) for _ in range(number)
    ]
    return Ticket.objects.bulk_create(made)


def runs(number, **fields):
    shared = {"revision": 1, "guidance": Guidance.current(), "ending": "replied"} | fields
    Run.objects.bulk_create(Run(ticket=one, **shared) for one in tickets(number))


def decisions(number, by, status="done", days_ago=1):
    shared = {
        "revision": 1,
        "drafted_by": "model",
        "judgement": {},
        "asked_at": ago(),
        "currency": "USD",
    }
    Proposal.objects.bulk_create(
        Proposal(
            ticket=one,
            customer_id=one.customer_id,
            status=status,
            decided_by=by,
            created_at=ago(days=days_ago),
            **shared,
        )
        for one in tickets(number)
    )


def refunds(number, days_ago):
    price = {"minor": 1, "currency": "USD"}
    payment = Payment.objects.create(external_id=f"p{days_ago}", captured_at=ago(), **price)
    Refund.objects.bulk_create(
        Refund(
            payment=payment,
            source="interlock",
            external_id=f"{days_ago}-{n}",
            created_at=ago(days=days_ago),
            **price,
        )
        for n in range(number)
    )


def test_the_backtest_counts_what_only_the_limit_held_back(
    shop, claude, approver, lead, visit, page
):
    shop.charged_twice("100.00").writes()
    again = shop.charged_twice("300.00").writes().approved_by(approver).buyer
    again.charged_twice("290.00", days_ago=9).writes().approved_by(lead)
    shop.charged_twice("350.00").writes().approved_by(approver, reply="Reworded.")
    shop.charged_twice("450.00").writes().approved_by(approver)
    claude.triage["topics"] = ["Unknown"]
    shop.charged_twice("260.00").writes().approved_by(approver)

    visit(lead, "/admin/approvals/limit/1/change/")
    page.get_by_label("Automatic limit").fill("400")

    expect(page.locator("#backtest")).to_contain_text(
        "At $400.00, last quarter, 2 more refunds, $650.00, would have been automatic; approvers changed 1 of them."
    )
    assert "1 automatic refund, $100.00, would have waited" in backtest(
        Limit.objects.get(), usd("50")
    )


@pytest.mark.parametrize(
    ("agreed", "changed", "first_days_ago", "words"),
    [
        (99, 1, 95, "can rise"),
        (99, 1, 80, "Keep"),
        (98, 2, 95, "Keep"),
        (98, 0, 95, "Keep"),
        (17, 3, 95, "lower"),
        (5, 5, 95, "Keep"),
    ],
)
def test_advice_needs_agreement_numbers_and_time(
    shop, lead, agreed, changed, first_days_ago, words
):
    decisions(agreed, lead), decisions(changed, lead, "rejected")
    decisions(first_days_ago > 91, lead, days_ago=first_days_ago)

    assert words in advice("USD")


def test_shadow_decisions_and_reviews_count_towards_agreement(shop, claude, approver, signed_in):
    shop.set_rules(review_percent=100)
    shop.charged_twice("40.00").writes()
    shadowed = shop.charged_twice("40.00").writes(work=False)
    Ticket.objects.filter(pk=shadowed.id).update(channel=Channel.objects.create(name="New"))
    shop.work()
    shadowed.approved_by(approver)

    assert "Refund $40.00" in signed_in(approver).get("/reviews/").text
    signed_in(approver).post("/reviews/", {"review": Review.objects.get().pk, "agreed": "no"})

    seen = agreement(agents_drafts(), over=timedelta(days=1))
    assert (seen.decisions, seen.agreed, shadowed.proposal.only_limits) == (2, 1, True)


def test_the_dashboard_counts_what_it_says(shop, claude, approver, lead, signed_in):
    shop.charged_twice("40.00").writes().adds("Thanks!")
    shop.customer().writes().adds("And another thing")
    waiting, declined = (shop.charged_twice("300.00").writes() for _ in range(2))
    shop.time_passes(minutes=30)
    waiting.approved_by(approver), reject(proposal_id=declined.proposal.pk, by=approver)

    shown = figures(7)

    assert (shown["all"], shown["alone_share"], shown["reopen_share"]) == (4, 0.5, 1 / 3)
    assert (round(shown["to_decide"] / timedelta(minutes=1)), shown["agreement"].share) == (30, 0.5)
    assert shown["refunds"] == [{"reason": "duplicate charge", "count": 2, "total": usd("340.00")}]
    assert 0 < shown["cache_share"] < 1
    assert "50.0%" in signed_in(lead).get("/dashboard/").text


def test_exports_keep_formulas_as_text(shop, claude, lead, signed_in):
    buyer = shop.charged_twice("40.00")
    for payment_id, formula in {buyer.first: "=1+0", buyer.second: "=1+1"}.items():
        Payment.objects.filter(external_id=payment_id).update(external_id=formula)
    buyer.writes()

    refunded, audit = (
        b"".join(signed_in(lead).get(f"/exports/{name}.csv")).decode()
        for name in ("refunds", "audit-log")
    )

    assert f",'=1+1,{buyer.id},40.00,USD,succeeded,duplicate,True" in refunded
    assert "action.done" in audit


def stuck_reply(minutes):
    Message.objects.create(
        ticket=tickets(1)[0],
        direction="out",
        revision=1,
        delivery="queued",
        created_at=ago(minutes=minutes),
    )


@pytest.mark.parametrize("fires", [True, False])
@pytest.mark.parametrize(
    ("name", "arrange"),
    [
        (
            "escalation rate has moved",
            lambda fires, by: (
                tickets(200, days_ago=9),
                tickets(191),
                tickets(11 if fires else 9, touched=True),
            ),
        ),
        (
            "escalation rate has moved",
            lambda fires, by: (
                tickets(200 if fires else 199, days_ago=9),
                tickets(200, touched=True),
            ),
        ),
        (
            "refunds are climbing",
            lambda fires, by: (
                tickets(200, days_ago=9),
                tickets(200),
                refunds(20, 9),
                refunds(30 if fires else 29, 1),
            ),
        ),
        (
            "conversations cost too much",
            lambda fires, by: (runs(40), runs(4 if fires else 1, microdollars=200_000)),
        ),
        (
            "invalid output or refusals",
            lambda fires, by: (runs(98), runs(3 if fires else 2, ending="unusable")),
        ),
        (
            "approvers disagree",
            lambda fires, by: (decisions(18, by), decisions(3 if fires else 2, by, "rejected")),
        ),
        ("work is stuck", lambda fires, by: stuck_reply(11 if fires else 9)),
    ],
)
def test_each_alert_fires_once_and_only_when_it_should(
    shop, smtp, lead, signed_in, name, arrange, fires
):
    arrange(fires, lead)

    for _ in range(2):
        check_alerts()
        shop.work()

    assert [sent["Subject"] for sent in smtp.mails] == [f"Interlock: {name}"] * fires
    for sent in smtp.mails:
        anchor = sent.get_content().partition("/runbook/#")[2].split()[0]
        assert f'id="{anchor}"' in signed_in(lead).get("/runbook/").text


def test_a_queue_that_nobody_works_alerts_until_it_moves(shop):
    shop.customer().writes(work=False)
    shop.clock.shift(timedelta(minutes=11))
    check_alerts()
    assert Alert.objects.get().name == "work is stuck"

    shop.work()
    check_alerts()
    assert not Alert.objects.exists()


def test_past_the_daily_cap_tickets_go_to_staff_until_the_next_day(shop, claude):
    shop.customer().writes().row.runs.get().laps.update(microdollars=400_000)
    pull_levers(by=None, daily_dollars=1)
    check_alerts()
    capped = shop.customer().writes()
    assert (capped.status, Alert.objects.get().name) == ("with_staff", "daily spend cap")

    shop.time_passes(days=1)
    check_alerts()
    assert (shop.customer().writes().status, Alert.objects.count()) == ("resolved", 0)


def test_runs_are_found_by_tool_model_ending_and_cost(shop, claude, lead, signed_in):
    claude.laps = [[call("hand_off", summary="Yours.")]]
    handed, refunded = shop.customer().writes(), shop.charged_twice("9.00").writes()

    def found(**query):
        return [
            run.ticket_id
            for run in signed_in(lead).get("/admin/agent/run/", query).context["cl"].result_list
        ]

    assert found(q="issue_refund claude-sonnet-5-6") == [refunded.id]
    assert (found(ending__exact="handed_off"), found(cents=15)) == ([handed.id], [])


def test_metrics_need_their_token(shop, claude, settings):
    shop.charged_twice("300.00").writes()
    assert Client().get("/metrics").status_code == 404
    settings.METRICS_TOKEN = "token"

    assert Client().get("/metrics").status_code == 401
    page = Client().get("/metrics", headers={"Authorization": "Bearer token"})
    assert 'interlock_tickets{status="waiting_approval"} 1.0' in page.text


def test_logs_hold_ids_and_no_message_text(shop, claude, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "interlock")
    caplog.handler.setFormatter(JsonFormatter())
    monkeypatch.setattr("agent.tools.library.recall", lambda *words, about, **more: int(about))
    claude.laps = [[call("search_memory", query="PRIVATE")]]

    ticket = shop.charged_twice("9.00").writes("PRIVATE words")

    lines = [json.loads(line) for line in caplog.text.splitlines()]
    ended = next(line for line in lines if line["event"] == "run.ended")
    assert (ended["ticket"], ended["run"]) == (str(ticket.id), ticket.row.runs.get().pk)
    assert ("ValueError" in caplog.text, "PRIVATE" in caplog.text) == (True, False)
