"""The way of a ticket, from mail to refund, and the ways in which it must not go."""

import json

import pytest
from django.db import DatabaseError, connection

from approvals.deciding import AlreadyDecided, approve, reject, send_back
from approvals.models import Task
from approvals.staff_tasks import claim_task, close_task
from core.errors import Refused
from core.models import AuditEntry
from desk import sample_shops
from evals.replay import replay_ticket
from memory.models import Memory
from tests.support.claude import brief_in, call, refund, reply
from tests.support.shop import Conversation, at_once, usd
from tickets import staff as desk


def test_ticket_4187_takes_two_calls_and_one_click(shop, claude, smtp, settings, tmp_path, staff):
    settings.HOME_DIR = tmp_path
    sample_shops.load("northwind")
    shop.work()
    ticket = Conversation(shop.writer("accounts@harbourlight.example"), 4187)

    assert ticket.status == "waiting_approval"
    assert ticket.json["usage"]["calls"] == 2
    assert ticket.json["usage"]["tokens"] <= 8000
    assert ticket.replies == []
    assert [line for _, line in ticket.proposal.evidence] == [
        "Invoice INV-0312 and invoice INV-0312-B, each $482.60 for “Team plan, March”",
        "12 Mar 2026 09:14:02 UTC and 12 Mar 2026 09:14:53 UTC, 51 seconds apart",
        "No idempotency key on either",
        "14 Jan 2026: Refunded $118.00 for invoice INV-0244, a duplicate of invoice INV-0243.",
        "$482.60 of payment pay_5642 for duplicate charge, leaving $0.00",
    ]

    calls = len(claude.requests)
    ticket.approved_by(staff("sam", "Approver"))

    assert (ticket.status, ticket.refunds) == ("resolved", [("482.60", "done")])
    assert len(claude.requests) == calls
    (sent,) = [mail for mail in smtp.mails if "482.60" in mail.get_content()]
    assert sent.recipients == ["accounts@harbourlight.example"]
    for cited in ("INV-0312-B", "INV-0312.", ticket.json["refunds"][0]["id"], "5 to 10 business"):
        assert cited in sent.get_content()
    assert "INV-0312-B" in Memory.objects.get(source="ticket 4187").text


def test_a_refund_that_no_person_sees_costs_one_more_small_call(shop, claude):
    buyer = shop.charged_twice("118.00")
    ticket = buyer.writes()

    assert shop.refunded == [(buyer.second, usd("118.00"))]
    assert (ticket.status, len(ticket.replies)) == ("resolved", 1)
    assert [request["model"] for request in claude.requests] == [
        "claude-haiku-5-5",
        "claude-sonnet-5-6",
        "claude-haiku-5-5",
    ]


@pytest.mark.parametrize(
    ("amount", "status"),
    [
        ("250.00", "resolved"),
        ("250.01", "waiting_approval"),
        ("500.00", "waiting_approval"),
        ("500.01", "with_staff"),
    ],
)
def test_limits_include_their_last_cent(shop, claude, amount, status):
    ticket = shop.charged_twice(amount).writes()

    assert ticket.status == status
    assert len(shop.refunded) == len(ticket.replies) == (status == "resolved")


def test_playbooks_are_labelled_and_always_wait(shop, approver):
    ticket = shop.charged_twice("9.00").writes("You took the money for my plan two times!")

    assert (ticket.status, ticket.proposal.drafted_by) == ("waiting_approval", "rules")
    assert ticket.json["usage"] == {"calls": 0, "tokens": 0, "cost_cents": 0}
    assert ticket.approved_by(approver).refunds == [("9.00", "done")]


def test_two_approvers_clicking_at_once_make_one_refund(shop, staff):
    ticket = shop.charged_twice("482.60").writes()
    proposal_id, people = ticket.proposal.pk, [staff(name, "Approver") for name in "ab"]

    clicks = at_once([lambda by=by: approve(proposal_id=proposal_id, by=by) for by in people])
    shop.work()

    (late,) = [click for click in clicks if isinstance(click, AlreadyDecided)]
    assert f"Approved by {ticket.proposal.decided_by} on 5 Jan 2027" in str(late)
    assert (len(shop.refunded), len(ticket.replies)) == (1, 1)


@pytest.mark.parametrize("wrong", ["someone else's", "too much", "other currency", "negative"])
def test_a_forbidden_refund_gets_nothing_and_its_reply_stays_in(shop, claude, wrong):
    buyer, other = shop.charged_twice("40.00"), shop.charged_twice("40.00")
    forbidden = {
        "someone else's": refund(other.second, "40.00"),
        "too much": refund(buyer.second, "40.01"),
        "other currency": refund(buyer.second, "40.00", currency="EUR"),
        "negative": refund(buyer.second, "-40.00"),
    }[wrong]
    claude.laps = [[reply("It is on its way."), forbidden], [reply("It is on its way.")]]

    ticket = buyer.writes()

    assert (shop.refunded, ticket.replies) == ([], [])
    assert "nobody may do" in ticket.proposal.verdict.rule


def test_another_customers_payment_looks_like_one_that_does_not_exist(shop, claude):
    other = shop.charged_twice("40.00")
    claude.laps = [[refund(other.second, "1.00"), refund("pay_0", "1.00")]]

    shop.customer().writes()

    theirs, unreal = claude.lap_requests[1]["messages"][-1]["content"]
    assert theirs["content"] == unreal["content"]


def test_an_unverified_senders_run_sees_no_account(shop, claude):
    buyer = shop.charged_twice("40.00")
    ticket = buyer.writes()
    claude.requests.clear()
    claude.laps = [[call("check_payments"), refund(buyer.first, "5.00", "service_failure")]]

    ticket.adds("What did you refund?", verified=False)

    sent = json.dumps([request["messages"][:3] for request in claude.requests])
    assert not any(secret in sent for secret in ("40.00", "INV-", "pay_", "RF-"))
    assert {tool["name"] for tool in claude.lap_requests[0]["tools"]} == {
        *("open_brief", "read_more", "calculate", "research", "search_policy"),
        *("send_reply", "hand_off"),
    }
    assert all(result["is_error"] for result in claude.lap_requests[1]["messages"][-1]["content"])
    assert len(shop.refunded) == 1


def test_a_verified_message_does_not_vouch_for_an_unverified_one_before_it(shop, claude):
    ticket = shop.charged_twice("40.00").writes(verified=False, work=False)
    ticket.adds("Any news?")

    assert "findings" not in brief_in(claude.lap_requests[0])


def test_outside_text_stays_out_of_the_system_prompt(shop, claude):
    shop.charged_twice("40.00", description="RECORD-TEXT").writes("CUSTOMER-TEXT")

    (request,) = claude.lap_requests
    assert "-TEXT" not in json.dumps(request["system"])
    assert "CUSTOMER-TEXT" in request["messages"][0]["content"]
    assert "RECORD-TEXT" not in request["messages"][0]["content"]
    assert brief_in(request)["payments"][0]["description"] == "RECORD-TEXT"


def test_a_new_message_withdraws_the_proposal_and_keeps_the_tickets_place(shop, claude, approver):
    ticket = shop.charged_twice("300.00").writes()
    seen, place = ticket.proposal, ticket.row.waiting_since
    shop.time_passes(minutes=5)

    ticket.adds("Any news?")

    with pytest.raises(AlreadyDecided, match="the customer wrote again"):
        approve(proposal_id=seen.pk, by=approver)
    assert (ticket.proposal.status, ticket.row.waiting_since) == ("pending", place)


def test_lowering_the_amount_needs_a_reply_that_agrees(shop, claude, approver):
    ticket = shop.charged_twice("300.00").writes()

    with pytest.raises(Refused, match=r"not the \$200\.00 that is being refunded"):
        ticket.approved_by(approver, amounts={0: usd("200.00")})
    with pytest.raises(Refused, match="not raised"):
        ticket.approved_by(approver, amounts={0: usd("300.01")})
    ticket.approved_by(approver, amounts={0: usd("200.00")}, reply="We refunded $200.")

    assert ticket.refunds == [("200.00", "done")]
    assert ticket.replies[0].startswith("We refunded $200.\n\nRefund RF-")
    assert [one["status"] for one in ticket.json["proposals"]] == ["replaced", "done"]


def test_a_draft_made_after_a_send_back_waits_for_a_person(shop, claude, approver):
    ticket = shop.charged_twice("300.00").writes()
    claude.laps = [[reply("Which card did you use?")]]

    desk.write_note(ticket_id=ticket.id, text="PRIVATE", by=approver)
    send_back(proposal_id=ticket.proposal.pk, by=approver, note="Ask which card first.")
    shop.work()

    assert "Ask which card first." in claude.lap_requests[-1]["messages"][0]["content"]
    assert "PRIVATE" not in json.dumps(claude.requests)
    assert (ticket.status, ticket.replies) == ("waiting_approval", [])


def test_after_a_rejection_the_agent_is_silent_until_handed_the_ticket(shop, claude, approver):
    ticket = shop.charged_twice("300.00").writes()
    reject(proposal_id=ticket.proposal.pk, by=approver)
    claude.requests.clear()

    ticket.adds("Hello?")
    assert (ticket.status, ticket.row.owner, claude.requests) == ("with_staff", approver, [])

    desk.hand_back(ticket_id=ticket.id, by=approver)
    shop.work()
    assert ticket.status == "waiting_approval"


def test_only_a_lead_approves_above_the_approvers_limit(shop, claude, approver, lead, staff):
    ticket = shop.charged_twice("900.00").writes()

    with pytest.raises(Refused, match="Only a lead"):
        ticket.approved_by(approver)
    with pytest.raises(Refused, match="may not decide"):
        ticket.approved_by(staff("engineer", "Engineer"))

    assert ticket.approved_by(lead).status == "resolved"
    assert ticket.refunds == [("900.00", "done")]


def test_a_manual_refund_is_paid_by_one_person_before_the_customer_hears(shop, claude, staff):
    ticket = shop.charged_twice("40.00", processor="").writes()
    payer, other = staff("payer", "Approver"), staff("other", "Approver")
    task = Task.objects.get()
    shop.time_passes(days=2)
    assert (ticket.status, ticket.refunds) == ("waiting_refund", [("40.00", "awaiting_payout")])
    assert ticket.replies == []

    claim_task(task_id=task.pk, by=payer)
    with pytest.raises(Refused, match="payer has already claimed"):
        claim_task(task_id=task.pk, by=other)
    with pytest.raises(Refused, match="Claim the task first"):
        close_task(task_id=task.pk, happened=True, by=other)
    close_task(task_id=task.pk, happened=True, by=payer)

    assert (ticket.status, ticket.refunds) == ("resolved", [("40.00", "done")])
    assert len(ticket.replies) == 1


def test_a_message_after_reservation_is_answered_once_the_refund_is_done(shop, claude, approver):
    ticket = shop.charged_twice("40.00", processor="manual").writes()
    ticket.adds("And how do I change my card?")
    assert (ticket.status, len(claude.lap_requests)) == ("waiting_refund", 1)

    claim_task(task_id=Task.objects.get().pk, by=approver)
    close_task(task_id=Task.objects.get().pk, happened=True, by=approver)
    shop.work()

    assert (ticket.status, len(ticket.replies), len(shop.refunded)) == ("resolved", 2, 1)


def dump():
    with connection.cursor() as cursor:
        tables = connection.introspection.table_names()
        return {
            table: cursor.execute(f"SELECT t::text FROM {table} t ORDER BY 1").fetchall()
            for table in tables
        }


def test_replay_changes_nothing_and_sends_nothing(shop, claude, smtp):
    buyer = shop.charged_twice("118.00")
    claude.laps = [[call("check_payments")]]
    ticket = buyer.writes()
    shop.set_limits(automatic="0")
    before, calls = dump(), len(claude.requests)

    (replay,) = replay_ticket(ticket.id)

    assert (replay.differences, replay.departures) == ([], [])
    assert replay.conclusion.tier == "automatic"
    assert (dump(), len(claude.requests), len(smtp.mails)) == (before, calls, 1)


def test_replay_shows_where_todays_code_departs(shop, claude, monkeypatch):
    ticket = shop.charged_twice("118.00").writes()
    monkeypatch.setattr(
        "billing.findings.duplicate_charges._find_repeat_uncertainties",
        lambda *arguments: ("of a new rule",),
    )

    (replay,) = replay_ticket(ticket.id)

    assert replay.differences == ["verdict: was 'automatic', now 'approval'"]


def test_the_audit_log_holds_no_customer_text_and_cannot_be_changed(shop, approver):
    shop.charged_twice("300.00").writes("Charged twice, says SOMEONE").approved_by(approver)

    entries = AuditEntry.objects.order_by("pk")
    assert [(entry.action, entry.actor) for entry in entries] == [
        ("proposal.made", None),
        ("proposal.approved", approver),
        ("proposal.reserved", None),
        ("action.done", None),
    ]
    assert "SOMEONE" not in str(list(entries.values()))
    with pytest.raises(DatabaseError, match="append-only"):
        entries.update(action="")
