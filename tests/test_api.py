"""The API, and a helpdesk that works with it."""

import base64
import re
import subprocess
import sys
from pathlib import Path

import pytest
from django.test import Client
from standardwebhooks import Webhook

from billing.models import Payment
from desk.models import ApiKey
from tests.support.api import Caller
from tests.support.loopback import Answer, Loopback
from tests.support.shop import at_once, photo
from tickets.models import Attachment, Integration, Ticket


class Helpdesk(Loopback):
    def __init__(self):
        self.events, self.failures = [], 0

    def handle(self, method, path, headers, body):
        event = Webhook(self.integration.secret).verify(body, dict(headers))
        if self.failures and event["type"] == "reply":
            self.failures -= 1
            raise Answer(503, {})
        self.events.append(event)

    def told(self, kind):
        return [
            event.get("text") or event["status"] for event in self.events if event["type"] == kind
        ]


@pytest.fixture
def helpdesk(shop):
    with Helpdesk() as server:
        server.integration = Integration.objects.create(name="Desk", url=server.url, shadow=False)
        yield server


def test_records_a_ticket_and_a_decision_go_through_the_api(shop, claude, approver):
    api = Caller(approver)
    charge = {"customer_id": 7, "amount": "300.00", "currency": "USD", "processor": "sandbox"}
    ledger = {
        "payments": [
            charge | {"id": name, "description": "Plan", "captured_at": f"2027-01-02T09:00:{at}Z"}
            for name, at in (("a", 10), ("b", 40))
        ],
        "customers": [{"id": 7, "email": "Pat@buyer.example", "name": "Pat"}],
    }
    assert [api("ledger", ledger).json()["changed"] for _ in range(2)] == [3, 0]
    file = {"name": "x.png", "content": base64.b64encode(photo((9, 9))).decode()}
    body = {"email": "pat@buyer.example", "text": "Twice", "verified": True, "attachments": [file]}
    ticket = api("tickets", body).json()
    assert ticket["messages"] == [
        {"direction": "in", "text": "Twice", "from": "pat@buyer.example", "verified": True}
    ]
    shop.work()

    (proposal,) = api("proposals").json()["items"]
    decisions = [api(f"proposals/{proposal['id']}/decision", {"decision": "approve"}) for _ in "12"]
    shop.work()

    assert [one.status_code for one in decisions] == [200, 409]
    assert api(f"tickets/{ticket['id']}").json()["refunds"][0]["status"] == "done"
    assert Attachment.objects.get().content_type == "image/png"


def test_a_bad_record_names_its_place_and_loads_nothing(shop, lead):
    good = {
        "id": "a",
        "customer_id": "",
        "amount": "1.00",
        "currency": "USD",
        "captured_at": "2027-01-01",
    }

    answer = Caller(lead)("ledger", {"payments": [good, good | {"id": "b", "amount": "lots"}]})

    assert (answer.status_code, Payment.objects.count()) == (422, 0)
    assert answer.json()["detail"].startswith("payments, row 2, column amount")


def test_a_key_is_shown_once_hashed_scoped_and_revocable(shop, lead, signed_in):
    admin = signed_in(lead)
    page = admin.post(
        "/admin/desk/apikey/add/", {"name": "K", "scopes": "tickets:read"}, follow=True
    )
    secret, key = re.search(r"ilk_[\w-]+", page.text)[0], ApiKey.objects.get()
    client = Client(headers={"Authorization": f"Bearer {secret}"})

    assert secret not in str(vars(key)) + admin.get(f"/admin/desk/apikey/{key.pk}/change/").text
    assert [client.get(f"/api/{path}").status_code for path in ("tickets", "proposals")] == [
        200,
        403,
    ]
    admin.post(f"/admin/desk/apikey/{key.pk}/change/", {"name": "K", "revoked": "on"})
    assert client.get("/api/tickets").status_code == admin.get("/api/tickets").status_code == 401


def test_a_key_has_no_more_right_to_decide_than_its_owner(shop, claude, approver):
    ticket = shop.charged_twice("900.00").writes()

    answer = Caller(approver)(f"proposals/{ticket.proposal.pk}/decision", {"decision": "approve"})

    assert (answer.status_code, "Only a lead" in answer.json()["detail"]) == (409, True)


def test_an_idempotency_key_makes_one_ticket(shop, lead):
    api, once = Caller(lead), {"Idempotency-Key": "k"}
    body = {"email": "pat@buyer.example", "text": "Hi"}

    answers = at_once([lambda: api("tickets", body, **once)] * 4)

    assert {one.json()["id"] for one in answers} == {Ticket.objects.get().pk}
    assert api("tickets", body | {"text": "Other"}, **once).status_code == 409


def test_lists_are_paged_and_calls_are_limited(shop, lead, settings):
    made, api, settings.API_REQUESTS_A_MINUTE = (
        [shop.customer().writes().id for _ in "123"],
        Caller(lead),
        2,
    )

    first = api("tickets?limit=2").json()
    second = api(f"tickets?limit=2&after={first['next']}").json()

    assert [one["id"] for one in first["items"] + second["items"]] == made
    assert (second["next"], api("tickets").status_code) == (None, 429)


def test_a_reply_never_goes_to_an_address_that_is_not_the_customers(shop, lead):
    body = {"customer_id": shop.customer().id, "email": "else@where.example", "text": "Hi"}

    assert Caller(lead)("tickets", body).status_code == 409


def test_behind_a_helpdesk_replies_go_only_by_signed_webhook(shop, claude, smtp, lead, helpdesk):
    api, buyer = Caller(lead, integration=helpdesk.integration), shop.charged_twice("40.00")
    by_mail = shop.customer().writes(work=False)
    helpdesk.failures = 2
    body = {"external_id": "Z-1", "customer_id": buyer.id, "text": "Twice", "verified": True}
    ticket = api("tickets", body).json()["id"]
    shop.time_passes(minutes=1)

    (answer,) = helpdesk.told("reply")
    assert "$40.00" in answer
    assert helpdesk.told("status") == ["open", "waiting_refund", "resolved"]
    assert {event["external_id"] for event in helpdesk.events} == {"Z-1"}
    assert buyer.address not in [sent.recipients[0] for sent in smtp.mails]
    assert (api("tickets", body).status_code, api(f"tickets/{by_mail.id}").status_code) == (
        409,
        404,
    )

    api(f"tickets/{ticket}/messages", {"author": "staff", "text": "I will take it from here."})
    api(f"tickets/{ticket}/messages", {"text": "Good", "verified": True})
    shop.time_passes(hours=1)
    assert len(helpdesk.told("reply")) == 1
    api(f"tickets/{ticket}/hand-back", {})
    shop.work()
    assert len(helpdesk.told("reply")) == 2


def test_schemathesis_finds_no_server_error(shop, claude, lead, site, tmp_path):
    shop.charged_twice("300.00").writes()
    options = "--checks not_a_server_error,response_schema_conformance --max-examples 30 --seed 1"
    result = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{site}/api/openapi.json"),
            *("--header", f"Authorization: Bearer {Caller(lead).secret}", *options.split()),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert result.returncode == 0, result.stdout
    assert Ticket.objects.count() > 1
