"""The daily spend cap is checked before each model call, and counts calls outside tickets."""

import pytest

from agent.models import Lap, ModelCharge
from core.levers import pull_levers
from desk.doctor import run_check
from evals.replay import Live, replay_ticket
from evals.variations import CapReached, Purse
from tests.support.claude import call, reply
from tests.support.shop import at_once


@pytest.fixture
def call_price(monkeypatch):
    """Each call costs 40 cents, so a cap of $1 is reached after three."""
    monkeypatch.setattr("agent.claude.price", lambda usage, model: 400_000)


@pytest.fixture(autouse=True)
def one_dollar_cap(shop, settings):
    settings.MAX_CENTS = 1000
    pull_levers(by=None, daily_dollars=1)


def test_a_run_stops_at_the_call_that_reaches_the_cap(shop, claude, call_price):
    claude.laps = [[call("calculate", expression=f"{number}+1")] for number in range(5)]

    ticket = shop.customer().writes()

    assert (ticket.status, len(claude.requests)) == ("with_staff", 3)
    assert "Today's spend cap is reached." in ticket.notes
    assert replay_ticket(ticket.id)[0].differences == []


def test_lowering_the_cap_stops_a_run_under_way(shop, claude, call_price):
    def lower_cap(request):
        at_once([lambda: pull_levers(by=None, daily_dollars=1)])
        return [call("calculate", expression="2+2")]

    pull_levers(by=None, daily_dollars=250)
    claude.laps = [[call("calculate", expression="1+1")], lower_cap]

    assert (shop.customer().writes().status, len(claude.requests)) == ("with_staff", 3)


def test_the_playground_counts_toward_the_cap_and_stops_at_it(
    shop, claude, call_price, lead, signed_in
):
    client, form_data = signed_in(lead), {"text": "Hello, where are you based?"}
    assert "would go ahead" in client.post("/playground/", form_data).text

    assert "daily spend cap of $1" in client.post("/playground/", form_data).text
    assert (shop.customer().writes().status, len(claude.requests)) == ("with_staff", 3)

    shop.time_passes(days=1)
    assert shop.customer().writes().status == "resolved"


def test_a_live_replay_counts_toward_the_cap_and_stops_at_it(shop, claude, call_price):
    pull_levers(by=None, daily_dollars=2)
    ticket = shop.customer().writes()

    with pytest.raises(CapReached, match="daily spend cap"):
        replay_ticket(ticket.id, live=Live("claude-sonnet-5-6", Purse(1000)))

    assert (Lap.objects.count(), ModelCharge.objects.count(), len(claude.requests)) == (3, 2, 5)


def test_the_doctors_calls_count_toward_the_cap(shop, claude, call_price):
    claude.otherwise = [reply()]

    assert run_check("Model").state == "ok"

    assert ModelCharge.objects.count() == len(claude.requests)
    assert shop.customer().writes().status == "with_staff"
