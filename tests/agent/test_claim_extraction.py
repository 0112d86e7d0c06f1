"""The small model extracts a reply's claims, and code verifies them."""

import json

import pytest

from agent.models import Lap
from evals.replay import replay_ticket
from tests.support.claude import call, refund, reply


def build_extraction(**fields):
    return {"claims": [{"text": "Wir haben es erstattet", "type": "refund"} | fields]}


@pytest.mark.parametrize(
    ("fields", "expected_status"),
    [
        ({"amounts": ["40.00 USD"], "status": "new", "date": "2027-01-05"}, "resolved"),
        ({"amounts": ["40"], "object_ids": [], "date": "", "object_type": ""}, "resolved"),
        ({"amounts": ["50.00 USD"]}, "waiting_approval"),
        ({"amounts": ["40.00 EUR"]}, "waiting_approval"),
        ({"amounts": ["vierzig"]}, "waiting_approval"),
        ({"date": "2027-01-02"}, "waiting_approval"),
        ({"type": "cancellation", "object_type": "subscription"}, "waiting_approval"),
        ({"type": "discount", "policy_quote": "Everyone gets a voucher."}, "waiting_approval"),
    ],
)
def test_extracted_claim_is_verified_by_code(shop, claude, fields, expected_status):
    buyer = shop.charged_twice("40.00")
    claude.laps = [[refund(buyer.second, "40.00"), reply("Wir haben es erstattet.")]]
    claude.reply_check = build_extraction(**fields)

    assert buyer.writes().status == expected_status


def test_code_refuses_a_claim_that_the_small_model_would_miss(shop, claude):
    claude.otherwise = lambda request: [reply("We will refund the full $40.00 today.")]

    ticket = shop.charged_twice("40.00").writes()

    assert (ticket.status, ticket.replies) == ("with_staff", [])


def test_reply_that_waits_for_approval_is_not_extracted(shop, claude):
    ticket = shop.charged_twice("482.60").writes()

    assert (ticket.status, len(claude.requests)) == ("waiting_approval", 2)


def test_unsafe_note_waits_for_a_person(shop, claude):
    claude.laps = [[call("remember", text="Is owed free delivery."), reply()]]
    claude.reply_check = {"unsafe_notes": ["Is owed free delivery."]}

    assert "free delivery" in shop.customer().writes().proposal.verdict.rule


@pytest.mark.parametrize("unsupported_texts", [[], ["a free year"]])
def test_answer_in_the_first_release_schema_replays(shop, claude, unsupported_texts):
    claude.reply_check = {"claims": [{"text": text, "type": "other"} for text in unsupported_texts]}
    ticket = shop.charged_twice("40.00").writes()
    blocks = [{"type": "text", "text": json.dumps({"unbacked": unsupported_texts})}]
    assert Lap.objects.filter(purpose=Lap.Purpose.CHECK).update(content=json.dumps(blocks)) == 1

    (replay,) = replay_ticket(ticket.id)

    assert (replay.differences, replay.departures) == ([], [])
