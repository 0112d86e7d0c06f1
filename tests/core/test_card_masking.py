"""Card numbers are masked, and other numbers that pass the Luhn check are not."""

import re
from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from billing.models import Order
from core.cards import mask_cards
from tests.support.shop import mail
from tickets.mail.accepting import accept_mail
from tickets.models import Attachment, Original
from tickets.replying import send_reply

pytestmark = pytest.mark.usefixtures("shop")

ISSUERS = [
    *[(prefix, 16) for prefix in ("4", "51", "55", "2221", "2720", "6011", "65", "3528", "62")],
    ("34", 15),
    ("37", 15),
]


def append_check_digit(digits):
    total = sum(
        sum(map(int, str(int(digit) * (2 - index % 2)))) for index, digit in enumerate(digits[::-1])
    )
    return f"{digits}{-total % 10}"


def generate_luhn_numbers(prefix, length):
    digit_count = length - len(prefix) - 1
    digits = st.text("0123456789", min_size=digit_count, max_size=digit_count)
    return digits.map(lambda body: append_check_digit(prefix + body))


def load_original():
    return message_from_bytes(bytes(Original.objects.get().raw), policy=policy.default)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    number=st.sampled_from(ISSUERS).flatmap(lambda issuer: generate_luhn_numbers(*issuer)),
    separator=st.sampled_from(["", " ", "-", ".", "\u00a0", " - "]),
    template=st.sampled_from(
        [
            "{}",
            "I paid with {}, twice.",
            "Card no. {} 12/28 123",
            "The card for this order is {}",
            "Please refund my order. {}",
            "Order 5512345678907, paid with {}",
            "Visa #{}",
        ]
    ),
)
def test_cards_keep_only_their_last_four_digits(number, separator, template):
    groups = "(.{4})(.{6})(.{5})" if len(number) == 15 else "(.{4})" * 4
    masked_number = "*" * (len(number) - 4) + number[-4:]
    text, expected = (
        template.format(separator.join(re.fullmatch(groups, value).groups()))
        for value in (number, masked_number)
    )

    assert mask_cards(text) == expected
    assert mask_cards(expected) == expected


@settings(derandomize=True, max_examples=300, deadline=None)
@given(data=st.data(), prefix=st.sampled_from("23456"))
def test_identifiers_that_pass_the_luhn_check_are_kept(data, prefix):
    template, length = data.draw(
        st.sampled_from(
            [
                ("Where is {}?", 13),
                ("We refunded $40.00 to your card for order {}.", 13),
                ("Order number: {}", 16),
                ("Tracking no. {}", 15),
                ("Call +{}", 13),
                ("EAN {}", 13),
                ("Article {}", 14),
                ("ratio,0.{}", 16),
            ]
        )
    )
    text = template.format(data.draw(generate_luhn_numbers(prefix, length)))

    assert mask_cards(text) == text


def test_grouping_and_context_decide_ambiguous_numbers():
    expected = {
        "Visa 4222222222222": "Visa *********2222",
        "3056 930902 5904": "**** ****** 5904",
        "Maestro 6759649826438453": "Maestro ************8453",
        "6205 5000 0000 0000 004": "**** **** **** ***0 004",
        "4242&nbsp;4242&nbsp;4242&nbsp;4242": "****&nbsp;****&nbsp;****&nbsp;4242",
        "Order 4242 4242 4242 4242": "Order **** **** **** 4242",
        "IBAN DE89 4242 4242 4242 4242 00": "IBAN DE89 4242 4242 4242 4242 00",
        "Tracking 9400 4242 4242 4242 4242 00": "Tracking 9400 4242 4242 4242 4242 00",
        "Card 4242 4242 4242 4241": "Card 4242 4242 4242 4241",
    }

    assert {text: mask_cards(text) for text in expected} == expected


def test_a_mail_with_only_identifiers_is_stored_unchanged():
    text = (
        "My order id is 5512345678907, tracking 612998765432104, phone +4917012345675, "
        "EAN 4006381333932."
    )
    raw = mail("pat@buyer.example", text)

    ticket = accept_mail(raw, verified=True)

    assert (ticket.messages.get().text, bytes(Original.objects.get().raw)) == (text, raw)


def test_a_record_id_is_kept_in_any_context_and_in_replies():
    Order.objects.create(
        external_id="4111111111111111",
        minor=100,
        currency="USD",
        status="pending",
        placed_at="2027-01-01T00:00Z",
    )
    text = "Card 4242424242424242 paid for 4111111111111111."
    expected = "Card ************4242 paid for 4111111111111111."

    ticket = accept_mail(mail("pat@buyer.example", text), verified=True)

    assert load_original().get_content().strip() == ticket.messages.get().text == expected
    assert send_reply(ticket, text).text == expected


def test_masking_truncates_no_attachment_and_no_subject():
    lines = "2027-01-01 a line of the customer's log file\n" * 60_000
    message = EmailMessage()
    message["From"], message["Subject"] = "pat@buyer.example", "4242424242424242" + " word" * 80
    message.set_content("See the log.")
    message.add_attachment(f"4242424242424242\n{lines}5555555555554444\n", filename="log.txt")

    accept_mail(message.as_bytes(), verified=True)

    expected = f"************4242\n{lines}************4444\n"
    original = load_original()
    stored_texts = [
        bytes(Attachment.objects.get().content).decode(),
        next(original.iter_attachments()).get_content(),
    ]
    assert [text == expected for text in stored_texts] == [True, True]
    assert original["Subject"] == "************4242" + " word" * 80
