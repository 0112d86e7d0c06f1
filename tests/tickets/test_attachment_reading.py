"""HEIC photos, stored PDF text, and the parsers' time limit."""

import base64
import io
import subprocess
from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest
from PIL import Image
from pillow_heif import from_pillow

from agent.attachments import LONGEST_TEXT, load_files
from core import deadlines
from tests.support.shop import mail, pdf, photo
from tickets.mail.accepting import accept_mail
from tickets.models import Attachment, Original


def create_heic():
    file = io.BytesIO()
    from_pillow(Image.new("RGB", (128, 64), "red")).save(file)
    return file.getvalue()


def assert_is_red_jpeg(content):
    image = Image.open(io.BytesIO(content))
    assert (image.format, image.size) == ("JPEG", (128, 64))
    assert image.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=8)


def accept_files(files):
    return accept_mail(mail("pat@buyer.example", "Hello", files=files), verified=True)


def test_a_heic_photo_reaches_the_model_and_staff_as_jpeg(shop, claude, approver, signed_in):
    heic = create_heic()
    shop.charged_twice("300.00").writes(files={"IMG_1.HEIC": heic, "cut.HEIC": heic[:-20]})

    image_block, _ = claude.requests[-1]["messages"][0]["content"]
    assert_is_red_jpeg(base64.b64decode(image_block["source"]["data"]))
    browser = signed_in(approver)
    preview, download = (browser.get(file.get_absolute_url()) for file in Attachment.objects.all())
    assert preview["Content-Type"] == "image/jpeg"
    assert_is_red_jpeg(preview.content)
    assert download.content == heic[:-20]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (pdf("Card 4242424242424242"), ("text", "Card ************4242", False)),
        (pdf("x" * (LONGEST_TEXT + 1)), ("text", "x" * LONGEST_TEXT, True)),
        (pdf(""), ("scan", "", False)),
        (b"%PDF-1.7 damaged", ("unread", "", False)),
    ],
    ids=["text", "long", "scan", "damaged"],
)
def test_a_pdf_is_extracted_once(shop, monkeypatch, content, expected):
    messages = list(accept_files({"a.pdf": content}).messages.all())
    (entry,) = load_files(messages)
    monkeypatch.delattr(subprocess, "run")

    assert (entry.form, entry.text, entry.exceeds_limit) == expected
    assert load_files(messages) == (entry,)


def test_photos_past_the_count_limit_are_flagged(shop):
    ticket = accept_files({f"{index}.png": photo((9, 9)) for index in range(7)})

    entries = load_files(list(ticket.messages.all()))

    assert [entry.exceeds_limit for entry in entries] == [False] * 6 + [True]


def test_a_pdf_past_the_time_limit_is_flagged(shop, monkeypatch):
    ticket = accept_files({"bill.pdf": pdf("Total")})
    monkeypatch.setattr(deadlines, "PARSE_TIMEOUT_SECONDS", 0)

    (entry,) = load_files(list(ticket.messages.all()))

    assert (entry.form, entry.exceeds_limit) == ("unread", True)


def test_a_mail_past_the_time_limit_is_kept_for_staff(shop, monkeypatch):
    message = EmailMessage()
    message["From"], message["Subject"] = "pat@buyer.example", "A long list"
    message.set_content("Card 4242424242424242" + "<p>a" * 200_000, subtype="html", cte="base64")
    monkeypatch.setattr(deadlines, "PARSE_TIMEOUT_SECONDS", 1)

    ticket = accept_mail(message.as_bytes(), verified=True)

    assert (ticket.status, ticket.subject) == ("with_staff", "A long list")
    assert ticket.contact == "pat@buyer.example"
    assert ticket.messages.filter(text__contains="within the time limit").exists()
    original = message_from_bytes(bytes(Original.objects.get().raw), policy=policy.default)
    assert original.get_content().startswith("Card ************4242<p>a")
    assert original.get_content().count("<p>a") == 200_000


def test_a_pdf_past_the_time_limit_sends_the_ticket_to_staff(shop, claude, monkeypatch):
    ticket = accept_files({"bill.pdf": pdf("Total")})
    monkeypatch.setattr(deadlines, "PARSE_TIMEOUT_SECONDS", 0.005)

    shop.work()

    ticket.refresh_from_db()
    assert (ticket.status, claude.requests) == ("with_staff", [])
