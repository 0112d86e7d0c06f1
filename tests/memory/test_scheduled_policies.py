"""A policy whose newest version takes effect later."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memory.models import Policy
from memory.policies import save_policy
from memory.search import search_documents

LIVE_TEXT, FUTURE_TEXT = "Returns take 30 days.", "Returns take 14 days."


@pytest.fixture
def future_policy(shop):
    save_policy(Policy(key="returns", title="Returns", text=LIVE_TEXT), by=None)
    date = timezone.localdate() + timedelta(days=10)
    policy = Policy(key="returns", title="Returns", text=FUTURE_TEXT, effective_on=date)
    save_policy(policy, by=None)
    return policy


def count_results(*, days):
    return len(search_documents("returns", at=timezone.now() + timedelta(days=days)))


def remove_policy(client, policy, effective_on):
    form = {
        "title": policy.title,
        "text": policy.text,
        "effective_on": effective_on,
        "removed": "on",
    }
    assert client.post(f"/admin/memory/policy/{policy.pk}/change/", form).status_code == 302


def test_live_text_is_shown_beside_the_future_version(future_policy, lead, signed_in):
    page = signed_in(lead).get(f"/admin/memory/policy/{future_policy.pk}/change/").text

    assert LIVE_TEXT in page
    assert FUTURE_TEXT in page


def test_removal_takes_effect_at_once(future_policy, lead, signed_in):
    assert count_results(days=0) == 1

    remove_policy(signed_in(lead), future_policy, future_policy.effective_on)

    assert (count_results(days=0), count_results(days=20)) == (0, 0)


def test_removal_with_its_own_date_is_listed_as_in_use(future_policy, lead, signed_in):
    client = signed_in(lead)

    remove_policy(client, future_policy, timezone.localdate() + timedelta(days=5))

    assert (count_results(days=0), count_results(days=6), count_results(days=20)) == (1, 0, 0)
    (row,) = client.get("/admin/memory/policy/").context["cl"].result_list
    assert row.is_searchable
