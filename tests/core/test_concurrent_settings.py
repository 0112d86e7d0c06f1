"""Concurrent changes to a versioned setting: different fields merge, the same field conflicts."""

from functools import partial

import pytest
from django.contrib import admin
from django.core.management import call_command
from django.urls import reverse

from agent.models import Guidance
from approvals.models import Limit, Rules
from core.models import AuditEntry, Levers, Version
from core.versions import VersionConflictError, save_version
from memory.models import Passage, Policy
from memory.policies import import_policies
from tests.support.shop import at_once
from tickets.models import Voice

# For each model, two changes as (field, value in the form, stored value).
CHANGES = {
    Levers: [("agent_off", "on", True), ("limit_zero", "on", True)],
    Limit: [("automatic", "100", 100_00), ("daily", "900", 900_00)],
    Rules: [("needs_yes", "on", True), ("return_days", "", None)],
    Guidance: [("instructions", "Be brief.", "Be brief."), ("tone", "Formal.", "Formal.")],
    Voice: [("disclosure", "By an AI.", "By an AI."), ("holding", "Received.", "Received.")],
    Policy: [("text", "Within 60 days.", "Within 60 days."), ("title", "Refunds", "Refunds")],
}


@pytest.fixture(autouse=True)
def policy(shop):
    text = "Within 30 days.\n\nUnused goods only.\n"
    import_policies([Policy(key="returns", title="Returns", text=text)], origin="files")


def open_form(client, model):
    """Load the latest version's form. Returns a function that submits it as a browser would."""
    url = reverse(
        f"admin:{model._meta.app_label}_{model._meta.model_name}_change",
        args=[model.objects.latest("pk").pk],
    )
    form_data = {
        field.name: str(field.value()).replace("\n", "\r\n")
        for field in client.get(url).context["adminform"].form
        if field.value() is not None and field.value() is not False
    }
    return lambda **changes: client.post(url, form_data | changes, follow=True)


def assert_changes_hold(model):
    latest = model.objects.latest("pk")
    expected = {name: stored for name, _, stored in CHANGES[model]}
    assert {name: getattr(latest, name) for name in expected} == expected


def test_every_versioned_setting_is_covered():
    assert {model for model in admin.site._registry if issubclass(model, Version)} == set(CHANGES)


def test_concurrent_lever_commands_both_hold():
    for _ in range(10):
        call_command("levers", "--no-agent-off", "--no-limit-zero")
        flags = ("--agent-off", "--limit-zero")
        at_once([partial(call_command, "levers", flag) for flag in flags])
        assert_changes_hold(Levers)


@pytest.mark.parametrize("model", CHANGES)
def test_concurrent_saves_of_different_fields_both_hold(model):
    versions = [model.objects.latest("pk") for _ in range(2)]
    for version, (name, _, stored) in zip(versions, CHANGES[model], strict=True):
        setattr(version, name, stored)

    results = at_once([partial(save_version, version, by=None) for version in versions])

    assert results == [None, None]
    assert_changes_hold(model)


@pytest.mark.parametrize("model", CHANGES)
def test_a_stale_form_keeps_the_other_leads_field(model, staff, signed_in):
    submitters = [open_form(signed_in(staff(name, "Lead")), model) for name in ("ann", "bob")]

    for submit, (name, form_value, _) in zip(submitters, CHANGES[model], strict=True):
        assert "changed successfully" in submit(**{name: form_value}).text

    assert_changes_hold(model)
    assert AuditEntry.objects.latest("pk").actor.username == "bob"


def test_a_merged_policy_is_indexed_with_the_merged_text(lead, signed_in):
    first, second = (open_form(signed_in(lead), Policy) for _ in range(2))
    first(text="Within 60 days.")
    second(title="Refunds")

    assert "60 days" in Passage.objects.get(valid_until=None).text


def test_a_stale_change_to_the_same_field_is_refused():
    first, second = Rules.current(), Rules.current()
    first.return_days, second.return_days = 10, 20
    save_version(first, by=None)

    with pytest.raises(VersionConflictError, match="returns and exchanges"):
        save_version(second, by=None)
    assert Rules.current().return_days == 10


def test_a_merge_that_would_be_invalid_is_refused(lead, signed_in):
    first, second = (open_form(signed_in(lead), Limit) for _ in range(2))
    first(automatic="400")

    assert "cannot be below the automatic limit" in second(approval="300").text
    assert list(Limit.in_force().values_list("automatic", "approval")) == [(400_00, 500_00)]
