"""When the model fails, and when a thread grows long."""

import json

import pytest

from agent.ladder import resume_after_outage
from core.models import Alert
from desk.doctor import run_check
from tests.support.claude import call, error, follow_the_brief, last_results, reply
from tests.support.loopback import Hangup, free_port
from tickets import staff as desk

OVERLOADED = error(529, "overloaded_error")


@pytest.mark.parametrize("failure", [OVERLOADED, Hangup()])
def test_one_failure_is_tried_again(shop, claude, failure):
    claude.laps = [failure]
    ticket = shop.charged_twice("40.00").writes()
    assert ticket.status == "open"

    shop.time_passes(seconds=5)

    assert (ticket.refunds, ticket.row.runs.count()) == ([("40.00", "done")], 1)


def test_after_two_the_small_model_stands_in_and_may_only_read(shop, claude):
    claude.laps = [OVERLOADED, OVERLOADED, follow_the_brief, [reply("Your invoices are on file.")]]

    ticket = shop.charged_twice("40.00").writes()
    shop.time_passes(seconds=15)

    assert [one["model"] for one in claude.lap_requests[1:3]] == [
        "claude-sonnet-5-6",
        "claude-haiku-5-5",
    ]
    assert (ticket.replies, shop.refunded) == (["Your invoices are on file."], [])


def test_then_come_a_holding_reply_and_a_person_and_the_agent_returns_after(shop, claude, approver):
    claude.otherwise = OVERLOADED
    left, taken = (shop.charged_twice("40.00").writes() for _ in range(2))
    shop.time_passes(seconds=40)
    resume_after_outage()
    assert (left.status, len(left.sent("holding"))) == ("with_staff", 1)
    desk.take_over(ticket_id=taken.id, by=approver)

    claude.otherwise = follow_the_brief
    shop.customer().writes()
    resume_after_outage()
    shop.work()

    assert (left.refunds, taken.status) == ([("40.00", "done")], "with_staff")


def test_a_long_run_of_rate_limits_is_waited_out_but_not_for_ever(shop, claude):
    limited = error(429, "rate_limit_error", headers={"retry-after": 1})
    claude.laps = [limited] * 20
    ticket = shop.customer().writes()
    for _ in range(21):
        shop.time_passes(seconds=3)
    assert ticket.status == "resolved"

    claude.otherwise = limited
    ticket = shop.customer().writes()
    shop.time_passes(minutes=70)
    assert ticket.status == "with_staff"


@pytest.mark.parametrize(
    ("failure", "alerts"),
    [
        (error(401, "authentication_error"), 1),
        (error(429, "rate_limit_error", error_code="tier_spend_limit_reached"), 1),
        (
            error(
                400, "invalid_request_error", "You have reached your specified API usage limits."
            ),
            1,
        ),
        (error(400, "invalid_request_error", "Something else"), 0),
    ],
)
def test_a_bad_key_or_a_spend_cap_alerts_once_and_loses_no_ticket(
    shop, claude, smtp, staff, failure, alerts
):
    staff("oncall", "On call")
    claude.otherwise = failure
    tickets = [shop.customer().writes() for _ in range(2)]

    assert [one.status for one in tickets] == ["with_staff"] * 2
    assert sum("oncall@shop.example" in sent.recipients for sent in smtp.mails) == alerts
    claude.otherwise = follow_the_brief
    shop.customer().writes()
    resume_after_outage()
    assert (Alert.objects.count(), tickets[0].status == "open") == (0, bool(alerts))


def test_invalid_output_is_asked_for_once_more_with_the_error(shop, claude):
    answers = [{"lane": "nonsense"}, {"lane": "billing"}]
    claude.triage = lambda request: answers.pop(0)
    assert shop.customer().writes().status == "resolved"
    assert "lane: Input should be" in claude.requests[1]["messages"][1]["content"]

    claude.triage = {"lane": "nonsense"}
    assert shop.customer().writes().status == "with_staff"


@pytest.mark.parametrize("stop_reason", ["max_tokens", "end_turn", "pause_turn", "stop_sequence"])
def test_a_cut_off_or_empty_lap_is_asked_for_once_more(shop, claude, stop_reason):
    claude.laps = [stop_reason]

    assert (shop.customer().writes().status, len(claude.lap_requests)) == ("resolved", 2)


def test_a_failing_tool_is_an_observation_and_then_a_hand_off(shop, claude, monkeypatch):
    monkeypatch.setattr("agent.tools.library.recall", lambda *words, **options: 1 / 0)
    claude.laps = [[call("search_memory", query="a")], [call("search_memory", query="b")]]

    ticket = shop.customer().writes()

    assert last_results(claude) == ["The tool failed (ZeroDivisionError)."]
    assert (ticket.status, ticket.row.runs.get().ending) == ("with_staff", "tool_failed")


def test_a_reply_check_that_cannot_run_has_not_passed(shop, claude):
    claude.reply_check = OVERLOADED
    ticket = shop.charged_twice("40.00").writes()
    shop.time_passes(minutes=1)

    assert (ticket.status, len(claude.lap_requests)) == ("waiting_approval", 1)


def test_two_hundred_messages_cost_no_more_a_run_than_twenty(shop, claude, settings):
    settings.MAX_TOKENS = settings.MAX_CENTS = 10**9
    shop.set_rules(runs_per_hour=1000)
    claude.summary = lambda request: {"notes": ["FIRST" * ("FIRST" in json.dumps(request))]}
    ticket, costs = shop.charged_twice("9.00").writes("FIRST message"), []
    for number in range(100):
        shop.clock.shift(3600)
        # Messages that differ only in digits would look like a robot's.
        ticket.adds("Message " + "".join("abcdefghij"[int(digit)] for digit in f"{number:03}"))
        costs.append(sum(lap.tokens for lap in ticket.row.runs.last().laps.all()))

    assert ticket.row.messages.count() == 202
    assert costs[-1] <= costs[9] * 1.01
    latest = claude.lap_requests[-1]["messages"]
    assert json.loads(latest[0]["content"])["notes_on_earlier_messages"] == "FIRST"
    assert ticket.buyer.second in json.dumps(latest[2])

    ticket.adds("Who am I?", verified=False)
    assert "FIRST" not in json.dumps(claude.lap_requests[-1])


def test_doctor_tries_the_real_schemas_and_says_what_to_fix(shop, claude, stripe, settings):
    claude.otherwise = "max_tokens"
    assert run_check("Model").state == "ok"
    assert sum("issue_refund" in json.dumps(one) for one in claude.lap_requests) == 2
    assert [run_check(name).state for name in ("Ledger", "Mail", "Workers")] == [
        "not set up",
        "not set up",
        "failed",
    ]

    settings.ANTHROPIC_API_KEY = settings.STRIPE_API_KEY = "wrong"
    settings.MAILERS = {
        "default": {
            "BACKEND": "django.core.mail.backends.smtp.EmailBackend",
            "OPTIONS": {"host": "127.0.0.1", "port": free_port()},
        }
    }
    for name, variable in {
        "Model": "ANTHROPIC_API_KEY",
        "Ledger": "STRIPE_API_KEY",
        "Mail": "EMAIL_URL",
    }.items():
        result = run_check(name)
        assert (result.state, variable in result.text) == ("failed", True)
