"""Exporting and erasing one person."""

import io
import json
import zipfile

import pytest
from django.core.management import call_command

from approvals.deciding import reject, send_back
from billing.models import Customer
from core.errors import Refused
from memory.memories import remember
from tests.support.claude import call, follow_the_brief, reply
from tests.support.database import everything_stored
from tests.support.shop import pdf, usd
from tickets import linking, staff

ROW = {
    "id": "K1",
    "email": "zanzibar@buyer.example",
    "name": "Ada Zanzibar",
    "address": "1 Zanzibar Row",
}


def run(*arguments):
    output = io.StringIO()
    call_command("personal_data", *arguments, stdout=output)
    return output.getvalue()


def tables_that_hold(word):
    return [table for table, rows in everything_stored().items() if word in rows.lower()]


@pytest.fixture
def ticket(shop, claude, approver):
    """A customer who has left her name in every place that there is."""
    shop.load([ROW])
    buyer = shop.writer(ROW["email"])
    buyer.id = "K1"
    remember(customer_pk=Customer.objects.get().pk, text="Zanzibar moved.", source="ticket 1")
    first = buyer.charged_twice("300.00").writes(
        "Zanzibar here, charged twice.", subject="Zanzibar", files={"zanzibar.pdf": pdf("Zanzibar")}
    )
    send_back(proposal_id=first.proposal.pk, by=approver, note="Call her Ms Zanzibar.")
    claude.otherwise = lambda request: [*follow_the_brief(request)[:-1], reply("Dear Ms Zanzibar")]
    shop.work()
    first.approved_by(approver, reply="Dear Ms Zanzibar, sorry.")
    staff.write_note(ticket_id=first.id, text="Zanzibar rang.", by=approver)

    order = buyer.buys("20.00", [{"name": "Lamp", "price": "20.00"}], status="pending")
    change = call("change_address", order_id=order.id, address="2 Zanzibar Lane")
    claude.triage["lane"], claude.laps = "orders", [[change, reply()]]
    second = buyer.writes("Send it to 2 Zanzibar Lane.")
    reject(proposal_id=second.proposal.pk, by=approver, note="Zanzibar Lane is not real.")
    claude.otherwise = lambda request: [call("hand_off", summary="Zanzibar from home.")]
    third = shop.writer("zanzibar@home.example").writes("It is me.")
    linking.link_sender(ticket_id=third.id, customer_id="K1", by=approver)
    claude.triage["lane"], claude.otherwise = "billing", follow_the_brief
    shop.charged_twice("30.00").writes("Timbuktu was charged twice.")
    return first


def test_an_export_holds_all_of_theirs_and_nothing_else(ticket, tmp_path):
    run("export", "K1", "--out", tmp_path / "out.zip")

    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert len(json.loads(files["tickets.json"])) == 3
    for name in ("messages", "memories", "laps", "proposals", "customers"):
        assert b"Zanzibar" in files[f"{name}.json"], name
    assert pdf("Zanzibar") in files.values()
    assert not any(b"Timbuktu" in content for content in files.values())


def test_erasing_leaves_only_the_financial_record(shop, ticket, tmp_path, lead, signed_in):
    (tmp_path / "cases").mkdir()
    with (tmp_path / "cases/one.yaml").open("w") as case:
        call_command("make_case", ticket.id, stdout=case)
    with pytest.raises(Refused, match="3 tickets for good"):
        run("erase", "K1")
    assert len(tables_that_hold("zanzibar")) >= 10

    assert "3 tickets and 1 case" in run("erase", ROW["email"], "--yes", "--cases", tmp_path)
    shop.load([ROW])
    shop.work()

    assert tables_that_hold("zanzibar") == []
    assert "tickets_message" in tables_that_hold("timbuktu")
    assert not (tmp_path / "cases/one.yaml").exists()
    assert (ticket.buyer.second, usd("300.00")) in shop.refunded
    for path in (f"/tickets/{ticket.id}/", ticket.proposal.get_absolute_url(), "/dashboard/"):
        assert signed_in(lead).get(path).status_code == 200


def test_a_lead_does_both_in_the_admin(ticket, lead, signed_in):
    form = {"action": "personal_data", "_selected_action": ticket.row.customer_id}

    def press(step):
        return signed_in(lead).post("/admin/billing/customer/", form | {"step": step})

    assert "3 tickets" in press("").text
    assert b"".join(press("export").streaming_content).startswith(b"PK")
    press("erase")
    assert tables_that_hold("zanzibar") == []


def test_erasing_waits_for_a_refund_under_way(shop, claude):
    ticket = shop.charged_twice("30.00", processor="manual").writes("Zanzibar paid twice.")

    with pytest.raises(Refused, match="under way"):
        run("erase", ticket.buyer.id, "--yes")
    assert "tickets_message" in tables_that_hold("zanzibar")


def test_a_stranger_can_be_erased_too(shop, claude):
    shop.writer("zanzibar@home.example").writes("Zanzibar asks about your hours.")

    run("erase", "Zanzibar@home.example", "--yes")

    assert tables_that_hold("zanzibar") == []
