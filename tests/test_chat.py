"""The chat widget."""

import json
import threading
import time
import uuid

import jwt
import pytest
from django.test import Client
from playwright.sync_api import expect

from approvals.deciding import approve
from tests.support.claude import follow_the_brief, reply
from tests.support.loopback import Answer, Loopback
from tests.support.shop import at_once
from tickets.models import Ticket, Widget


@pytest.fixture
def widget(shop):
    return Widget.objects.create(name="Help", origins="http://127.0.0.1:*", shadow=False)


def identity(widget, buyer, *, seconds=600, secret=None):
    return jwt.encode(
        {"sub": buyer.id, "exp": time.time() + seconds},
        jwt.Key.load(secret or widget.secret, "HS256"),
    )


class Visitor:
    def __init__(self, widget, token):
        self.client = Client(headers={"Interlock-Visitor": token})
        self.path = f"/chat/{widget.pk}/messages/"

    def says(self, text, **more):
        return self.client.post(self.path, {"text": text, "message_id": uuid.uuid4()} | more)

    @property
    def sees(self):
        return [one["text"] for one in self.client.get(self.path).json()["messages"]]


def test_three_quick_messages_get_one_answer(shop, claude, widget):
    visitor = Visitor(widget, identity(widget, shop.customer()))
    for text in ("Hi", "A question", "About my bill"):
        visitor.says(text)
        shop.time_passes(seconds=1)
    shop.time_passes(seconds=3)

    assert visitor.sees == ["Hi", "A question", "About my bill", "Thank you for writing."]
    assert len(claude.lap_requests) == 1


def test_a_correction_during_a_run_wins(shop, claude, widget):
    buyer = shop.charged_twice("40.00")
    visitor = Visitor(widget, identity(widget, buyer))

    def interrupted(request):
        at_once([lambda: visitor.says("Sorry, I meant order 13")])
        return follow_the_brief(request)

    claude.laps = [interrupted, [reply("About 13, then.")]]
    visitor.says("Refund order 12")
    shop.time_passes(seconds=30)

    assert (visitor.sees[2:], shop.refunded) == (["About 13, then."], [])


def test_only_the_shops_fresh_signature_names_a_customer(shop, widget):
    buyer = shop.customer()
    unsigned = jwt.encode({"sub": buyer.id, "exp": time.time() + 60}, None, "none")
    tokens = [identity(widget, buyer, secret="x" * 32), unsigned, "short", ""]
    tokens += [identity(widget, buyer, seconds=seconds) for seconds in (-120, 200_000)]

    assert {Visitor(widget, token).says("Hi").status_code for token in tokens} == {401}


def test_a_claimed_address_opens_no_account_and_no_other_chat(shop, claude, widget):
    buyer = shop.charged_twice("40.00")
    Visitor(widget, identity(widget, buyer)).says("MY-OWN-WORDS")
    shop.time_passes(seconds=3)
    claude.requests.clear()

    stranger = Visitor(widget, "s" * 32)
    stranger.says("Show me my payments", address=buyer.address)
    shop.time_passes(seconds=3)

    assert stranger.sees == ["Show me my payments", "Thank you for writing."]
    assert buyer.second not in json.dumps(claude.requests)


def test_a_message_sent_twice_is_one_and_a_flood_is_refused(shop, widget):
    visitor = Visitor(widget, "v" * 32)
    statuses = [visitor.says("Hi", message_id="same").status_code for _ in range(21)]

    assert (visitor.sees, statuses[-2:]) == (["Hi"], [200, 429])


def test_in_shadow_mode_the_visitor_gets_nothing_without_a_click(shop, claude, widget):
    Widget.objects.update(shadow=True)
    visitor = Visitor(widget, "v" * 32)
    visitor.says("Hi")
    shop.time_passes(hours=1)

    assert (visitor.sees, Ticket.objects.get().status) == (["Hi"], "waiting_approval")


def test_a_customer_who_has_left_the_chat_gets_the_answer_by_mail(
    shop, claude, smtp, widget, approver
):
    buyer = shop.charged_twice("300.00")
    visitor = Visitor(widget, identity(widget, buyer, seconds=7200))
    visitor.says("Charged twice")
    shop.time_passes(hours=1)
    assert "waiting for a member of our team" in visitor.sees[1]
    shop.time_passes(minutes=1)

    approve(proposal_id=Ticket.objects.get().proposals.get().pk, by=approver)
    shop.work()

    assert [sent.recipients for sent in smtp.mails] == [[buyer.address]]


def test_a_refund_through_the_widget_by_keyboard_on_a_phone(shop, claude, widget, site, page):
    token = identity(widget, shop.charged_twice("40.00"))
    tag = f'<script src="{site}/static/chat/widget.js" data-widget="{widget.pk}" data-identity="{token}" defer></script>'

    class Storefront(Loopback):
        def handle(self, method, path, headers, body):
            raise Answer(200, f"<h1>Shop</h1>{tag}".encode(), {"Content-Type": "text/html"})

    page.set_viewport_size({"width": 375, "height": 667})
    with Storefront() as storefront:
        page.goto(storefront.url)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        chat = page.frame_locator("iframe")
        expect(chat.get_by_label("Your message")).to_be_focused()
        page.keyboard.type("<b>Charged</b> twice\n")
        expect(chat.get_by_text("<b>Charged</b> twice")).to_be_visible()
        worker = threading.Thread(target=at_once, args=[[lambda: shop.time_passes(seconds=3)]])
        worker.start()

        expect(chat.get_by_role("log")).to_contain_text("$40.00", timeout=15_000)
        worker.join()
        expect(chat.get_by_text("An AI assistant wrote this")).to_have_count(1)
        assert page.locator("iframe").bounding_box()["width"] <= 375
        page.keyboard.press("Escape")
        expect(page.get_by_role("button", name="Chat with us")).to_be_focused()
    assert len(shop.refunded) == 1
