"""An address that a chat visitor types is only a claim."""

import json
import re

import pytest
from django.test import Client

from billing.models import Contact, Customer
from core.errors import Refused
from tests.support.claude import call, reply
from tests.test_chat import Visitor, identity
from tests.tickets.test_account_ownership import SENDER, refund_duplicate
from tickets import linking, staff
from tickets.confirming import ask_to_confirm
from tickets.models import Message, Ticket, Widget
from tickets.replying import MAILED_NOTICE


@pytest.fixture
def widget(shop):
    return Widget.objects.create(name="Help", origins="http://127.0.0.1:*", shadow=False)


@pytest.fixture
def visitor(widget):
    return Visitor(widget, "v" * 32)


def get_chat():
    return Ticket.objects.get(medium="chat")


def confirm_last_link():
    link = re.search(r"/confirm/\S+", Message.objects.filter(kind="confirmation").last().text)[0]
    return Client().post(link, {"through": Message.objects.last().pk}).status_code


def test_staff_reply_is_mailed_to_a_visitor_who_left(shop, claude, smtp, lead, visitor):
    visitor.says("Do you ship to Mali?", address=SENDER)
    shop.time_passes(hours=1)
    assert smtp.mails == []

    chat = get_chat()
    staff.reply(ticket_id=chat.pk, revision=chat.revision, text="We do.", resolve=True, by=lead)
    shop.work()

    (mail,) = smtp.mails
    assert (mail.recipients, mail.get_content().strip()) == ([SENDER], "We do.")
    assert "Mali" not in mail["Subject"]
    assert visitor.sees[-1] == "We do."


def test_receipt_goes_to_the_account_and_not_to_the_visitor(shop, claude, smtp, lead, visitor):
    buyer = shop.charged_twice("40.00")
    visitor.says("Charged twice", address=buyer.address)

    refund_duplicate(get_chat(), lead)
    shop.work()

    (mail,) = smtp.mails
    assert (mail.recipients, "$40.00" in mail.get_content()) == ([buyer.address], True)
    assert "$40.00" not in " ".join(visitor.sees)
    assert visitor.sees[-1] == MAILED_NOTICE


def test_correcting_a_link_corrects_the_senders_chat(shop, claude, smtp, lead, visitor):
    wrong, right = shop.charged_twice("40.00"), shop.customer()
    ticket = shop.writer(SENDER).writes("Hello")
    linking.link_sender(ticket_id=ticket.id, customer_id=wrong.id, by=lead)
    claude.laps = [[call("hand_off", summary="This needs the account.")]]
    visitor.says("I was charged twice.", address=SENDER)
    shop.time_passes(seconds=5)

    linking.link_sender(ticket_id=ticket.id, customer_id=right.id, by=lead)

    assert (confirm_last_link(), get_chat().customer.external_id) == (410, right.id)
    shop.work()
    assert shop.refunded == []
    assert wrong.second not in json.dumps(claude.requests)


def test_confirmation_opens_the_account_that_has_the_address_now(shop, claude, smtp, lead, visitor):
    previous, current = shop.charged_twice("40.00"), shop.customer()
    visitor.says("I was charged twice.", address=previous.address)
    ask_to_confirm(ticket_id=get_chat().pk, by=lead)
    Customer.objects.filter(external_id=previous.id).update(email="moved@buyer.example")
    Customer.objects.filter(external_id=current.id).update(email=previous.address)

    assert confirm_last_link() == 200
    shop.work()

    assert (Ticket.objects.get().customer.external_id, shop.refunded) == (current.id, [])


def test_correcting_a_chat_leaves_the_real_customer_linked(shop, claude, lead, visitor):
    owner, other = shop.customer(), shop.customer()
    earlier = owner.writes("Hello")
    visitor.says("Hi", address=owner.address)

    with pytest.raises(Refused, match="another account"):
        linking.link_sender(ticket_id=get_chat().pk, customer_id=other.id, by=lead)
    linking.link_sender(ticket_id=get_chat().pk, customer_id="", by=lead)

    assert (get_chat().customer, get_chat().contact, Contact.objects.count()) == (None, "", 0)
    assert earlier.json["customer"] == owner.writes("Again").json["customer"] == owner.id


def test_visitor_does_not_use_up_the_customers_runs(shop, claude, visitor):
    shop.set_rules(runs_per_hour=2)
    buyer = shop.customer()
    for _ in range(3):
        visitor.says("Hi", address=buyer.address)
        shop.time_passes(seconds=5)

    assert (get_chat().status, get_chat().runs.count()) == ("with_staff", 2)
    assert buyer.writes("Hello").status == "resolved"


def test_unmerge_returns_a_signed_in_chat_to_its_visitor(shop, claude, lead, widget):
    kept, merged = shop.charged_twice("40.00"), shop.customer()
    linking.merge_customers(kept_id=kept.id, merged_id=merged.id, by=lead)
    visitor = Visitor(widget, identity(widget, merged))
    claude.laps = [[reply(f"I see {kept.second}.")]]
    visitor.says("What do you see?")
    shop.time_passes(seconds=5)
    visitor.says("I was charged twice.")
    assert kept.second in " ".join(visitor.sees)

    linking.unmerge_customer(customer_id=merged.id, by=lead)
    shop.time_passes(seconds=5)

    assert (get_chat().customer.external_id, get_chat().contact) == (merged.id, merged.address)
    assert (shop.refunded, kept.second in " ".join(visitor.sees)) == ([], False)
