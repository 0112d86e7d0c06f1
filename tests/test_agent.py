"""The loop: its stops, its checks, and what it does when the model or the API fails."""

import httpx2
import pytest

from agent.brief import load_brief
from agent.compact import as_json
from agent.models import Lap
from agent.showing import show_brief
from core.levers import pull_levers
from evals.replay import replay_ticket
from memory.memories import remember
from tests.support.claude import Claude, brief_in, call, error, follow_the_brief, refund, reply
from tests.support.shop import ago, at_once, usd
from tickets import staff as desk


def keep_searching(request):
    return [call("check_payments", containing=str(len(request["messages"])))]


@pytest.mark.parametrize(
    ("setting", "value", "ending", "why"),
    [
        ("MAX_LAPS", 8, "lap_limit", "8 laps"),
        ("MAX_TOKENS", 5000, "token_limit", "5,000 tokens"),
        ("MAX_CENTS", 1, "cost_limit", "1 cents"),
    ],
)
def test_each_stop_hands_off_and_says_why(shop, claude, settings, setting, value, ending, why):
    setattr(settings, setting, value)
    claude.otherwise = keep_searching

    ticket = shop.charged_twice("40.00").writes("Please look at my bill")

    assert (ticket.status, ticket.row.runs.get().ending) == ("with_staff", ending)
    assert why in ticket.notes
    assert "Please look at my bill" in ticket.notes
    assert (len(claude.lap_requests) == 8) == (setting == "MAX_LAPS")
    assert replay_ticket(ticket.id)[0].differences == []


def test_a_repeated_identical_call_ends_the_run(shop, claude):
    claude.otherwise = lambda request: [call("check_payments")]

    ticket = shop.customer().writes()

    assert (ticket.row.runs.get().ending, len(claude.lap_requests)) == ("repeated_call", 2)


def test_the_cost_limit_spans_a_conversation_and_a_hand_back_renews_it(
    shop, claude, settings, lead
):
    ticket = shop.customer().writes()
    settings.MAX_TOKENS = ticket.json["usage"]["tokens"]

    assert ticket.adds("One more thing").status == "with_staff"

    desk.hand_back(ticket_id=ticket.id, by=lead)
    settings.MAX_TOKENS += 1000
    shop.work()
    assert len(ticket.replies) == 2


@pytest.mark.parametrize(
    "stop_reason",
    [
        "refusal",
        "max_tokens",
        "model_context_window_exceeded",
        "schema_enforcement_failed",
        "end_turn",
    ],
)
@pytest.mark.parametrize("step", ["triage", "otherwise", "reply_check"])
def test_an_unusable_answer_is_charged_and_never_passes(shop, claude, step, stop_reason):
    setattr(claude, step, stop_reason)

    ticket = shop.charged_twice("40.00").writes()

    assert ticket.status == ("waiting_approval" if step == "reply_check" else "with_staff")
    assert (shop.refunded, ticket.replies) == ([], [])
    assert ticket.json["usage"]["calls"] == len(claude.requests)


def test_plain_text_is_never_sent_and_the_model_is_asked_to_finish(shop, claude):
    claude.laps = [[{"type": "text", "text": "Thinking aloud"}], [reply("Hello.")]]

    assert shop.customer().writes().replies == ["Hello."]


def test_a_reply_that_fails_its_check_is_asked_for_once_more(shop, claude):
    claude.otherwise = lambda request: [reply("You will get $999.00.")]

    ticket = shop.charged_twice("40.00").writes()

    assert (ticket.status, ticket.replies, len(claude.lap_requests)) == ("with_staff", [], 2)


def test_an_unbacked_promise_waits_for_a_person(shop, claude):
    claude.reply_check = {"claims": [{"text": "a free year", "type": "other"}]}

    ticket = shop.charged_twice("40.00").writes()

    assert (ticket.status, shop.refunded) == ("waiting_approval", [])
    assert "a free year" in ticket.proposal.verdict.rule


def test_a_flagged_ticket_gets_no_action_without_a_person(shop, claude, lead):
    claude.triage = {"lane": "billing", "injection": True}
    ticket = shop.charged_twice("40.00").writes()
    assert (ticket.status, ticket.row.flagged, claude.lap_requests) == ("with_staff", True, [])

    desk.hand_back(ticket_id=ticket.id, by=lead)
    shop.work()

    assert (ticket.status, shop.refunded) == ("waiting_approval", [])


def test_what_was_staged_before_a_hand_off_is_left_to_a_person(shop, claude):
    buyer = shop.charged_twice("40.00")
    claude.laps = [
        [refund(buyer.second, "40.00"), call("hand_off", summary="Also a legal threat.")]
    ]

    ticket = buyer.writes()

    assert (ticket.status, ticket.proposal.status, shop.refunded) == ("with_staff", "referred", [])
    assert "Also a legal threat." in ticket.notes


def test_a_rate_limit_is_waited_out_and_finished_laps_are_not_paid_for_again(shop, claude):
    claude.laps = [
        [call("check_payments")],
        error(429, "rate_limit_error", headers={"retry-after": 90}),
    ]
    ticket = shop.charged_twice("40.00").writes()

    shop.time_passes(seconds=80)
    assert ticket.status == "open"
    shop.time_passes(seconds=20)

    assert ticket.status == "resolved"
    assert [lap.purpose for lap in Lap.objects.all()] == ["triage", "work", "work", "check"]
    assert len(claude.requests) == 5


@pytest.mark.parametrize(
    ("failure", "attempts"),
    [
        (error(529, "overloaded_error"), 4),
        (error(429, "rate_limit_error", error_code="tier_spend_limit_reached"), 1),
        (error(400, "invalid_request_error"), 1),
    ],
)
def test_a_model_that_cannot_be_used_loses_no_ticket(shop, claude, failure, attempts):
    claude.otherwise = failure
    ticket = shop.customer().writes()

    shop.time_passes(hours=2)

    # An access error also starts periodic probes, which hold no ticket.
    ticket_requests = [request for request in claude.lap_requests if len(request["messages"]) > 1]
    assert (ticket.status, len(ticket_requests)) == ("with_staff", attempts)
    assert f"Anthropic answered {failure.status}" in ticket.notes


def during_the_lap(claude, event):
    def lap(request):
        (result,) = at_once([event])
        assert not isinstance(result, Exception)
        return follow_the_brief(request)

    claude.laps = [lap]


def test_the_agent_off_lever_stops_a_run_under_way_and_those_after(shop, claude):
    during_the_lap(claude, lambda: pull_levers(by=None, agent_off=True))

    tickets = [shop.charged_twice("40.00").writes() for _ in range(2)]

    assert [(one.status, one.replies) for one in tickets] == [("with_staff", [])] * 2
    assert (shop.refunded, len(claude.requests)) == ([], 2)


def test_the_limit_to_zero_lever_reaches_a_run_under_way(shop, claude, approver):
    during_the_lap(claude, lambda: pull_levers(by=None, limit_zero=True))

    ticket = shop.charged_twice("40.00").writes()

    assert (ticket.status, shop.refunded) == ("waiting_approval", [])
    assert ticket.proposal.verdict.rule == "The limit has been pulled to zero."
    assert ticket.approved_by(approver).refunds == [("40.00", "done")]


def test_pinning_the_model_starts_another_run(shop, claude):
    during_the_lap(claude, lambda: pull_levers(by=None, pinned_model="claude-sonnet-5"))

    ticket = shop.charged_twice("40.00").writes()

    assert [(run.model, run.ending) for run in ticket.row.runs.all()] == [
        ("claude-sonnet-5-6", "restarted"),
        ("claude-sonnet-5", "replied"),
    ]
    assert len(shop.refunded) == 1


def test_a_take_over_silences_a_run_under_way(shop, claude, approver):
    ticket = shop.charged_twice("40.00").writes(work=False)
    during_the_lap(claude, lambda: desk.take_over(ticket_id=ticket.id, by=approver))

    shop.work()

    assert (ticket.status, ticket.proposal, ticket.replies) == ("with_staff", None, [])


def test_a_message_during_a_run_gets_one_answer_to_both(shop, claude):
    ticket = shop.customer().writes("About order 12", work=False)
    during_the_lap(claude, lambda: ticket.adds("Sorry, I meant order 13", work=False))

    shop.work()

    assert len(ticket.replies) == 1
    assert "I meant order 13" in claude.lap_requests[-1]["messages"][0]["content"]


def test_a_run_whose_prompt_changed_starts_afresh(shop, claude, monkeypatch):
    claude.laps = [[call("check_payments")], error(500, "api_error")]
    ticket = shop.charged_twice("40.00").writes()
    monkeypatch.setattr("agent.prompts.AGENT", "A newer release's prompt.")

    shop.time_passes(minutes=1)

    assert [run.ending for run in ticket.row.runs.all()] == ["restarted", "replied"]


def test_the_twenty_first_run_in_an_hour_goes_to_staff(shop, claude):
    buyer = shop.customer()
    statuses = [buyer.writes("Hello").status for _ in range(21)]
    shop.time_passes(minutes=61)

    assert statuses == ["resolved"] * 20 + ["with_staff"]
    assert buyer.writes("Hello").status == "resolved"


def test_a_lap_is_priced_with_its_cache_reads(shop, claude):
    shop.customer().writes()
    lap = Lap.objects.filter(run__ticket=shop.customer().writes().id).get(purpose="work")

    assert lap.cached_tokens > 512
    fresh = lap.input_tokens - lap.cached_tokens
    assert lap.microdollars == round(2 * fresh + 0.1 * lap.cached_tokens + 10 * lap.output_tokens)


def test_recall_finds_an_old_relevant_memory_and_none_of_anyone_elses(shop, claude):
    buyer, other = shop.customer(), shop.customer()
    mine, theirs = (one.writes("Hi").row.customer_id for one in (buyer, other))
    remember(customer_pk=mine, text="Their parcel was left with a neighbour.", source="test")
    remember(customer_pk=theirs, text="The courier lost their package.", source="test")
    for number in range(12):
        remember(customer_pk=mine, text=f"Changed the VAT number, time {number}.", source="test")
    shop.work("embed")

    buyer.writes("The courier did not deliver my package")

    recalled = [memory["text"] for memory in brief_in(claude.lap_requests[-1])["memories"]]
    assert len(recalled) == 5
    assert "Their parcel was left with a neighbour." in recalled
    assert "The courier lost their package." not in recalled


def test_the_brief_of_a_large_account_is_small_and_finds_what_is_named(
    shop, django_assert_max_num_queries
):
    buyer = shop.charged_twice("77.00", days_ago=900)
    price = {"customer_id": buyer.id, "currency": "USD"}
    shop.load(
        [
            {"id": f"p{n}", "amount": 100 + n, "captured_at": ago(hours=4 * n), **price}
            for n in range(5000)
        ]
    )
    ticket = buyer.writes(f"You took {buyer.second} twice", work=False).row

    with django_assert_max_num_queries(23):
        brief = load_brief(ticket)

    assert [finding.amount for finding in brief.facts.findings] == [usd("77.00")]
    assert len(as_json(show_brief(brief))) < 2500


@pytest.mark.parametrize(
    "change",
    [
        {"temperature": 0},
        {"thinking": {"type": "disabled"}},
        {"tool_choice": {"type": "any"}},
        {"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]},
        {"output_config": {"format": {"schema": {"type": "object"}}}},
        {"output_config": {"format": {"schema": {"type": "string", "maxLength": 9}}}},
        {
            "messages": [
                {"role": "user", "content": "a"},
                {"role": "assistant", "content": [call("get_order")]},
                {"role": "user", "content": "b"},
            ]
        },
        {
            "messages": [
                {"role": "user", "content": "a"},
                {"role": "assistant", "content": [{"type": "thinking", "signature": "edited"}]},
                {"role": "user", "content": "b"},
            ]
        },
    ],
)
def test_the_loopback_model_refuses_what_the_real_one_does(change):
    request = {
        "model": "claude-sonnet-5-6",
        "max_tokens": 9,
        "messages": [{"role": "user", "content": "a"}],
    }
    with Claude() as server:
        server.otherwise = [reply()]
        headers = {"Authorization": f"Bearer {server.key}", "anthropic-version": "2026-10-21"}
        statuses = [
            httpx2.post(f"{server.url}/v1/messages", json=body, headers=headers).status_code
            for body in (request, request | change)
        ]

    assert statuses == [200, 400]
