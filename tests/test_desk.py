"""A day at the desk: attachments, notes, holding replies, search, merging and presence."""

import base64
import io
import json
from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect

from core.cards import mask_cards
from tests.support.shop import pdf, photo
from tickets.mail.accepting import accept_mail
from tickets.models import Attachment, Original

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def press(signed_in, approver, shop):
    def press(ticket, step, **fields):
        form = {"step": step, "revision": ticket.row.revision, **fields}
        page = signed_in(approver).post(f"/tickets/{ticket.id}/", form, follow=True)
        shop.work()
        return page

    return press


@pytest.fixture
def listed(signed_in, approver):
    def listed(**query):
        return [one.pk for one in signed_in(approver).get("/tickets/", query).context["page"].rows]

    return listed


def test_photos_and_pdfs_reach_the_model_and_the_approver(shop, claude, approver, signed_in):
    files = {"crack.png": photo(), "bill.pdf": pdf("Total 300.00"), "cut.png": photo()[:900]}
    ticket = shop.charged_twice("300.00").writes(files=files)

    for request in claude.requests:
        picture, document, words = request["messages"][0]["content"]
        assert Image.open(io.BytesIO(base64.b64decode(picture["source"]["data"]))).width == 1092
        assert document["source"]["data"] == "Total 300.00"
        assert json.loads(words["text"])["attachments"][2] == {"name": "cut.png", "shown": False}
    card = signed_in(approver).get(ticket.proposal.get_absolute_url()).text
    assert all(file.get_absolute_url() in card for file in Attachment.objects.all())


def test_attachments_go_only_to_staff_as_downloads_or_safe_images(shop, approver, staff, signed_in):
    files = {"a.png": photo((9, 9)), "b.png": f"<svg>{SCRIPT}</svg>".encode(), 'c".pdf': pdf("x")}
    shop.customer().writes(files=files)
    paths = [file.get_absolute_url() for file in Attachment.objects.all()]

    answers = [signed_in(approver).get(path) for path in paths]

    assert [one["Content-Type"] for one in answers] == [
        "image/png",
        *["application/octet-stream"] * 2,
    ]
    assert answers[1]["Content-Disposition"].startswith("attachment")
    assert answers[0]["X-Content-Type-Options"] == "nosniff"
    outsider = signed_in(staff("outsider"))
    assert (Client().get(paths[0]).status_code, outsider.get(paths[0]).status_code) == (302, 403)


@pytest.mark.parametrize("encoding", ["7bit", "base64", "quoted-printable"])
def test_card_numbers_are_never_stored_or_sent_to_a_model(shop, claude, signed_in, lead, encoding):
    message = EmailMessage()
    message["From"], message["Subject"] = shop.customer().address, "Card 4242424242424242"
    message.set_content("It is 4242 4242 4242 4242, order 1234567890123456.", cte=encoding)
    ticket = accept_mail(message.as_bytes(), verified=True)
    shop.work()

    original = message_from_bytes(bytes(Original.objects.get().raw), policy=policy.default)
    texts = [original.get_content(), ticket.messages.first().text, json.dumps(claude.requests)]
    assert all("**** **** **** 4242, order 1234567890123456." in text for text in texts)
    assert original["Subject"] == ticket.subject == "Card ************4242"


@given(st.text("0123456789 -a", max_size=60))
def test_masking_keeps_the_length_and_is_done_in_one_pass(text):
    masked = mask_cards(f"{text}, 5555-5555-5555-4444")

    assert masked.endswith("****-****-****-4444")
    assert (len(masked), mask_cards(masked)) == (len(text) + 21, masked)


def test_the_folded_history_is_one_click_away(shop, approver, signed_in):
    ticket = shop.customer().writes(f"Yes.\n\n> {SCRIPT}")
    original = signed_in(approver).get(f"/messages/{ticket.row.messages.first().pk}/original/")

    assert ticket.json["messages"][0]["text"] == "Yes."
    assert (SCRIPT in original.text, original["Content-Type"][:10]) == (True, "text/plain")


def test_private_notes_never_reach_the_customer_or_the_model(shop, claude, smtp, press):
    ticket = shop.customer().writes()
    press(ticket, "note", text="A PRIVATE-REMARK")
    ticket.adds("One more thing")

    assert len(smtp.mails) == 2
    assert "PRIVATE-REMARK" not in json.dumps(claude.requests) + "".join(map(str, smtp.mails))


def test_staff_reply_with_a_file_and_the_agent_then_stays_silent(shop, claude, smtp, press):
    ticket = shop.customer().writes(work=False)
    press(ticket, "reply", text="Here it is.", files=SimpleUploadedFile("label.pdf", pdf("x")))
    ticket.adds("Thanks, and another thing")
    shop.time_passes(hours=1)

    (sent,) = smtp.mails
    assert [file.get_filename() for file in sent.iter_attachments()] == ["label.pdf"]
    assert (sent["Auto-Submitted"], ticket.status, claude.requests) == (None, "with_staff", [])


def test_a_customer_who_asks_for_a_person_gets_one_and_one_holding_reply(shop, claude):
    ticket = shop.customer().writes()
    ticket.adds("Person, please!")
    assert (ticket.status, len(claude.lap_requests)) == ("with_staff", 1)
    for _ in range(3):
        shop.time_passes(days=2)
        ticket.adds("Anyone?")

    (holding,) = ticket.sent("holding")
    assert "We work on business days." in holding
    claude.triage["wants_person"] = True
    assert shop.customer().writes("Is there anybody I can talk to?").status == "with_staff"


def test_only_those_left_waiting_get_a_holding_reply_and_only_unread_replies_the_ai_line(
    shop, claude, approver
):
    quick, slow = (shop.charged_twice("300.00").writes() for _ in range(2))
    quick.approved_by(approver)
    automatic = shop.charged_twice("30.00").writes()
    shop.time_passes(minutes=11)

    assert [len(one.sent("holding")) for one in (quick, slow, automatic)] == [0, 1, 0]
    assert ["An AI" in one.sent("reply")[0] for one in (quick, automatic)] == [False, True]


def test_search_filters_assignment_and_snoozing(shop, press, listed, approver, lead):
    lamp = shop.customer().writes("My lamps flicker", subject="Lighting")
    desk = shop.customer().writes("The desk wobbles")

    for words in ("lamp", "lighting", lamp.buyer.address.upper(), f"#{lamp.id}", lamp.buyer.id):
        assert listed(q=words) == [lamp.id], words
    assert listed(q="'\x00 & | ! 9" + "9" * 40) == []
    press(lamp, "assign", to=lead.pk)
    press(desk, "take")
    assert (lamp.row.owner, listed(owner="me"), listed(owner="nobody")) == (lead, [desk.id], [])

    for ticket in (lamp, desk):
        press(ticket, "snooze", hours=24)
    assert (listed(), listed(status="snoozed")) == ([], [lamp.id, desk.id])
    lamp.adds("Any news?")
    assert listed() == [lamp.id]
    shop.time_passes(hours=25)
    assert listed() == [lamp.id, desk.id]


def test_only_one_customers_tickets_merge_and_later_mail_follows(shop, press):
    buyer = shop.customer()
    first, second, other = buyer.writes("One"), buyer.writes("Two"), shop.customer().writes("Hi")
    quoted = second.row.messages.first().mail_id

    assert "one customer" in press(second, "merge", into_id=other.id).text
    press(second, "merge", into_id=first.id)

    assert buyer.writes("Three", In_Reply_To=quoted).id == first.id
    assert [one.text for one in first.row.unanswered()] == ["One", "Two", "Three"]
    assert second.status == "resolved"


def test_hostile_text_stays_text_in_pages_and_headers(shop, claude, smtp, lead, signed_in):
    subject = (
        f"=?utf-8?b?{base64.b64encode(f'=1+1 {SCRIPT}\r\nBcc: x@y.example\0'.encode()).decode()}?="
    )
    buyer = shop.customer()
    raw = f"From: {buyer.address}\r\nSubject: {subject}\r\n\r\n=cmd() {SCRIPT}\0".encode()
    ticket = accept_mail(raw, verified=True)
    shop.work()

    (sent,) = smtp.mails
    assert (sent["Bcc"], sent.recipients) == (None, [buyer.address])
    for path in (ticket.get_absolute_url(), "/tickets/?status=all", f"/tickets/?q={SCRIPT}"):
        page = signed_in(lead).get(path).text
        assert SCRIPT not in page
        assert "&lt;script&gt;" in page


def test_large_bodies_are_refused_from_strangers(shop):
    assert Client().post("/login/", b"x" * 2_600_000, "text/plain").status_code == 413


def test_two_people_on_a_ticket_see_each_other_and_lose_no_draft(
    shop, visit, page, approver, lead, signed_in
):
    ticket = shop.customer().writes("Hello")
    signed_in(lead).get(f"/tickets/{ticket.id}/news/")
    visit(approver, f"/tickets/{ticket.id}/")
    expect(page.get_by_text("Also here: lead")).to_be_visible()
    page.get_by_label("Reply", exact=True).fill("Half a thought")

    ticket.adds("Something new")
    page.get_by_role("link", name="Show what is new").click()

    expect(page.get_by_text("Something new")).to_be_visible()
    expect(page.get_by_label("Reply", exact=True)).to_have_value("Half a thought")
