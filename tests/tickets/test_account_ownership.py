"""Receipts, memories, export and erasure follow the account through corrections and merges."""

import json

import pytest
from django.urls import reverse

from approvals.facts import load_facts
from approvals.intents import IssueRefund
from approvals.models import Task
from approvals.staff_refunds import refund_as_staff
from approvals.staff_tasks import claim_task, close_task
from billing.models import Contact, Customer, Refund
from billing.signals import refund_changed
from core.errors import Refused
from memory.memories import Claim, remember, remember_claim
from memory.models import Memory
from tests.support.claude import call, follow_the_brief, reply
from tests.support.personal_data import erase_person, export_text, find_tables_containing
from tests.support.shop import ago
from tickets import linking, pushed, staff
from tickets.models import FilteredMail, Integration, Message, Ticket

SENDER = "pat@home.example"
CLAIM = "Prefers deliveries on Fridays."


def list_memories(buyer):
    return [memory.text for memory in Memory.objects.filter(customer__external_id=buyer.id)]


def refund_duplicate(ticket, user):
    (finding,) = load_facts(ticket, asked_at=ago()).findings
    refund = IssueRefund.of(finding)
    refund_as_staff(ticket_id=ticket.pk, revision=ticket.revision, refund=refund, reply="", by=user)


def make_claim(claude, ticket):
    claude.laps = [[call("remember", text=CLAIM, topic="delivery"), reply("Noted.")]]
    ticket.adds("Fridays suit me.")


@pytest.fixture
def gus(shop):
    shop.load([{"id": "GUS", "email": "gus@buyer.example", "name": "Gus Zanzibar"}])
    buyer = shop.writer("gus@buyer.example")
    buyer.id = "GUS"
    return buyer


@pytest.fixture
def bob(shop):
    return shop.customer()


@pytest.fixture
def corrected_ticket(shop, claude, lead, gus, bob):
    """Its sender was linked to Gus, got his refund, and was then corrected to Bob."""
    gus.charged_twice("40.00")
    claude.laps = [[reply("Who is this?")]]
    ticket = shop.writer(SENDER).writes("Hello from Timbuktu")
    linking.link_sender(ticket_id=ticket.id, customer_id=gus.id, by=lead)
    claude.laps = [lambda request: [*follow_the_brief(request)[:-1], reply("Dear Mr Zanzibar")]]
    claude.otherwise = lambda request: [reply("Dear Mr Zanzibar")]
    ticket.adds("Timbuktu here. I was charged twice.")
    make_claim(claude, ticket)
    assert (len(shop.refunded), len(list_memories(gus))) == (1, 2)
    linking.link_sender(ticket_id=ticket.id, customer_id=bob.id, by=lead)
    return ticket


def test_correction_moves_claims_and_leaves_refund_memories(corrected_ticket, gus, bob):
    assert list_memories(bob) == [CLAIM]
    assert [text.split(" for ")[0] for text in list_memories(gus)] == ["Refunded $40.00"]


def test_unlinking_deletes_the_senders_claims(corrected_ticket, lead, bob):
    linking.link_sender(ticket_id=corrected_ticket.id, customer_id="", by=lead)

    assert not Memory.objects.filter(kind="claim").exists()


def test_export_follows_the_account_of_each_row(corrected_ticket, gus, bob):
    gus_export, bob_export = export_text(gus.id), export_text(bob.id)

    for text in ("Dear Mr Zanzibar", gus.second, "$40.00"):
        assert (text in gus_export, text in bob_export) == (True, False), text
    assert "Timbuktu here" in bob_export
    assert "Timbuktu" not in gus_export


def test_erasure_reaches_rows_on_a_ticket_that_changed_customer(corrected_ticket, gus, bob):
    assert len(find_tables_containing("Zanzibar")) >= 5

    erase_person(gus.id)

    assert find_tables_containing("Zanzibar") == []
    assert "Timbuktu here" in export_text(bob.id)


def test_erasing_the_sender_keeps_the_previous_accounts_receipt(corrected_ticket, gus, bob):
    erase_person(bob.id)

    assert find_tables_containing("Timbuktu") == find_tables_containing(SENDER) == []
    assert Message.objects.filter(text__contains="$40.00", customer__external_id=gus.id).exists()


def test_correction_is_refused_until_a_manual_payout_is_closed(shop, claude, smtp, lead, gus, bob):
    gus.charged_twice("40.00", processor="manual")
    ticket = shop.writer(SENDER).writes("Hello", work=False)
    linking.link_sender(ticket_id=ticket.id, customer_id=gus.id, by=lead)
    refund_duplicate(ticket.row, lead)
    shop.work()
    staff.reply(
        ticket_id=ticket.id, revision=ticket.row.revision, text="Soon.", resolve=False, by=lead
    )

    with pytest.raises(Refused, match="under way"):
        linking.link_sender(ticket_id=ticket.id, customer_id=bob.id, by=lead)
    assert Contact.objects.get().customer.external_id == ticket.json["customer"] == gus.id


def test_receipt_goes_to_the_refunded_account_after_the_address_changes_owner(
    shop, claude, smtp, lead, signed_in, gus, bob
):
    old_address = gus.address
    ticket = gus.charged_twice("40.00", processor="manual").writes(work=False)
    refund_duplicate(ticket.row, lead)
    shop.work()
    Customer.objects.filter(external_id=gus.id).update(email="gus@new.example")
    Customer.objects.filter(external_id=bob.id).update(email=old_address)
    assert ticket.adds("Hello?").json["customer"] == bob.id

    assert "Gus Zanzibar" in signed_in(lead).get(reverse("tasks")).text
    task_id = Task.objects.get().pk
    claim_task(task_id=task_id, by=lead)
    close_task(task_id=task_id, happened=True, by=lead)
    shop.work()

    receipts = [mail for mail in smtp.mails if "$40.00" in mail.get_content()]
    assert [mail.recipients for mail in receipts] == [["gus@new.example"]]
    assert (len(list_memories(gus)), list_memories(bob)) == (1, [])


def test_late_refund_failure_is_recorded_on_the_refunded_account(shop, corrected_ticket, gus, bob):
    Refund.objects.update(state=Refund.State.FAILED)
    refund_changed.send(Refund, refund=Refund.objects.get())
    shop.work()

    assert Ticket.objects.get(status="with_staff").customer.external_id == gus.id
    assert "did not arrive" in list_memories(gus)[-1]
    assert "did not arrive" not in export_text(bob.id)


@pytest.fixture
def unmerged_ticket(shop, claude, lead, gus, bob):
    """Gus wrote, and was refunded, while he was merged into Bob."""
    bob.writes("Hello from Timbuktu")
    linking.merge_customers(kept_id=bob.id, merged_id=gus.id, by=lead)
    claude.laps = [lambda request: [*follow_the_brief(request)[:-1], reply("Dear Mr Zanzibar")]]
    claude.otherwise = lambda request: [reply("Dear Mr Zanzibar")]
    ticket = gus.charged_twice("40.00").writes()
    make_claim(claude, ticket)
    assert len(shop.refunded) == 1
    linking.unmerge_customer(customer_id=gus.id, by=lead)
    return ticket


def test_memories_return_to_their_account_when_a_merge_is_undone(unmerged_ticket, gus, bob):
    assert (len(list_memories(gus)), list_memories(bob)) == (2, [])


def test_replies_from_an_undone_merge_are_not_exported_and_are_erased(unmerged_ticket, gus, bob):
    bob_export = export_text(bob.id)
    assert "Thank you for writing." in bob_export
    assert not any(text in bob_export for text in ("Zanzibar", gus.second, "Fridays"))

    erase_person(gus.id)

    assert find_tables_containing("Zanzibar") == []
    assert "Hello from Timbuktu" in export_text(bob.id)


def test_unmerge_gives_helpdesk_tickets_to_the_customer_that_the_caller_named(lead, gus, bob):
    helpdesk = Integration.objects.create(name="Helpdesk", url="https://helpdesk.example/")
    linking.merge_customers(kept_id=bob.id, merged_id=gus.id, by=lead)
    for buyer in (gus, bob):
        pushed.open_ticket(
            helpdesk=helpdesk,
            external_id=buyer.id,
            customer_id=buyer.id,
            address="work@other.example",
            subject="Help",
            text="Hello",
            verified=True,
        )

    linking.unmerge_customer(customer_id=gus.id, by=lead)

    owners = dict(Ticket.objects.values_list("external_id", "customer__external_id"))
    assert owners == {gus.id: gus.id, bob.id: bob.id}


def test_nothing_is_remembered_about_an_erased_customer(gus):
    customer_pk = Customer.objects.get().pk
    erase_person(gus.id)

    remember(customer_pk=customer_pk, text="Refunded $40.00.", source="ticket 1")
    remember_claim(customer_pk=customer_pk, claim=Claim(text=CLAIM), source="ticket 1")

    assert not Memory.objects.exists()


def test_erasure_reaches_quotes_copies_and_filtered_mail(shop, claude, gus, bob):
    own_ticket, other_ticket = gus.writes("Hello"), bob.writes("Hello from Timbuktu")
    own_ticket.row.messages.update(quoted_text="> Zanzibar wrote")
    Ticket.objects.filter(pk=other_ticket.id).update(participants={gus.address: None})
    other_ticket.row.messages.filter(direction="out").update(cc=[gus.address])
    FilteredMail.objects.create(reason="auto_reply", contact=gus.address, text="Zanzibar is away")
    FilteredMail.objects.create(reason="bounce", sender="mx@x.example", text=f"To {gus.address}")
    assert all(text in export_text(gus.id) for text in ("Zanzibar wrote", "Zanzibar is away"))

    erase_person(gus.id)

    assert find_tables_containing("Zanzibar") == find_tables_containing(gus.address) == []
    assert "Hello from Timbuktu" in json.dumps(other_ticket.json)
