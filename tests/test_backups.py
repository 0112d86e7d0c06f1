"""Backing up, restoring, and opening what each release has stored."""

import json
import stat
import zipfile

import pytest

from tests.support.claude import follow_the_brief, refund, reply
from tests.support.installation import ROOT, Installation
from tests.support.shop import mail, photo


def exported(installation, who):
    installation.run("personal_data", "export", who, "--out", "person.zip")
    with zipfile.ZipFile(installation.folder / "person.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_after_a_restore_nothing_is_paid_twice(installation, stripe, claude, tmp_path):
    twice, once = stripe.customer("twice@buyer.example"), stripe.customer("once@buyer.example")
    charges = stripe.charge_twice(twice, 300_00)
    lamp = stripe.charge(once, 200_00)
    claude.laps = [follow_the_brief, [refund(lamp["id"], "60.00", "goodwill"), reply()]]
    installation.uses(stripe=stripe, claude=claude)
    installation.run("createsuperuser", "--username=boss", "--email=b@shop.example", "--noinput")
    installation.run("sync_stripe")
    for name in ("twice", "once"):
        raw = mail(f"{name}@buyer.example", "Please refund me.", files={"a.png": photo((9, 9))})
        (tmp_path / f"{name}.eml").write_bytes(raw)
        installation.run("ingest", f"{name}.eml", "--verified", "--wait")
    installation.run("backup", "backup.zip")
    backed_up = exported(installation, "twice@buyer.example")
    for proposal in (1, 2):
        installation.run("decide", proposal, "approve", "--as", "boss", "--wait")
    paid = [(charges[1]["id"], 300_00), (lamp["id"], 60_00)]
    assert stripe.refunded == paid
    assert stat.S_IMODE((tmp_path / "backup.zip").stat().st_mode) == 0o600
    assert "--replace" in installation.run("restore", "backup.zip", check=False).stderr

    (tmp_path / "elsewhere").mkdir()
    restored = Installation(tmp_path / "elsewhere")
    restored.uses(stripe=stripe, claude=claude)
    stripe.is_down = lambda method, path: True
    assert "reconcile" in restored.run("restore", "../backup.zip", check=False).stderr
    stripe.is_down = lambda method, path: False
    assert exported(restored, "twice@buyer.example") == backed_up
    assert restored.home.secret_key == installation.home.secret_key
    held = restored.run("decide", 1, "approve", "--as", "boss", "--wait", check=False)
    assert "reconcile" in held.stderr

    restored.run("reconcile")
    restored.run("decide", 2, "approve", "--as", "boss", "--wait", check=False)

    assert stripe.refunded == paid
    assert [restored.json("show", number)[0]["status"] for number in (1, 2)] == ["with_staff"] * 2


def test_a_damaged_backup_changes_nothing(installation, tmp_path):
    (tmp_path / "one.eml").write_bytes(mail("a@buyer.example", "Hello"))
    installation.run("ingest", "one.eml")
    installation.run("backup", "whole.zip")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "whole.zip").read_bytes()[:-500])
    with zipfile.ZipFile(tmp_path / "refused.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 1, "made_at": "2027-01-01"}))
        archive.writestr("database.sql", "SELECT 1 / 0;")

    for file in ("cut.zip", "refused.zip", "one.eml"):
        failed = installation.run("restore", file, "--replace", check=False)
        assert "Nothing was changed." in failed.stderr
    assert installation.json("show", 1)[0]["messages"][0]["text"] == "Hello"


def holds(found, expected):
    """A later release may add fields, and lose none."""
    if isinstance(expected, dict):
        return all(holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return all(map(holds, found, expected, strict=True))
    return found == expected


@pytest.mark.parametrize(
    "backup", sorted(ROOT.glob("tests/fixtures/releases/*.zip")), ids=lambda one: one.stem
)
def test_what_a_release_stored_opens_whole(installation, backup):
    tickets = json.loads(backup.with_suffix(".json").read_text())
    installation.run("restore", backup)

    for ticket in tickets:
        assert holds(installation.json("show", ticket["id"])[0], ticket), ticket["id"]
    assert len(installation.json("replay", *(ticket["id"] for ticket in tickets))) == len(tickets)
    assert photo((9, 9)) in exported(installation, tickets[0]["customer"]).values()
    secret = "from tickets.models import Widget; print(Widget.objects.get().secret)"
    assert installation.run("shell", "-v0", "-c", secret).stdout == "the widget's secret\n"
    waiting = next(one for one in tickets if one["status"] == "waiting_approval")
    decision = ["decide", waiting["proposals"][-1]["id"], "approve", "--as", "boss", "--wait"]
    assert [one["status"] for one in installation.json(*decision)[0]["refunds"]] == ["done"]
