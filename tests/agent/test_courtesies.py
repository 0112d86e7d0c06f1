"""Which messages request nothing, and which folded text is only a client's boilerplate."""

import time

import pytest

from tickets.courtesies import has_content, is_courtesy_only
from tickets.mail.quoting import split_quoted_text
from tickets.quotations import TextIndex


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ok thanks", True),
        ("Thank you!\n\nBest regards,\nAnn Lee", True),
        ("👍\n\nAnn reacted via Gmail", True),
        ("👎", False),
        ("Thanks?", False),
        ("No thanks", False),
        ("Thanks\nCancel It", False),
    ],
)
def test_courtesy_detection(text, expected):
    assert is_courtesy_only(text, "") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("On Jan 5, 2027, at 10:00\u202fAM, acme support <help@acme.example> wrote:\n> […]", False),
        ("Am Di., 5. Jan. 2027 um 10:00 Uhr schrieb Acme <\nhelp@acme.example>:\n> […]", False),
        ("Le mar. 5 janv. 2027 à 10:00, Acme <help@acme.example> a écrit :\n> […]", False),
        ("Get Outlook for iOS<https://aka.ms/o0ukef>", False),
        ("On 5 Jan the courier lost it and wrote:", True),
        ("From: the box was empty", True),
        ("Sent from my new address", True),
        ("--\nAnn\nsend another one", True),
        ("--\n😡", True),
    ],
)
def test_content_detection(text, expected):
    assert has_content(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "It is false that we have refunded your order in full.",
        "We have not refunded your order in full.",
        "Cancel these\nA-1001\nA-1002",
        "refunded",
    ],
)
def test_partial_match_with_an_earlier_message_is_kept(text):
    index = TextIndex(["We have refunded your order in full.\nA-1001"])

    assert index.omit_known_text(text) == text


@pytest.mark.parametrize("unit", ["a\n", "> a\nb\n", "-", "On 1 a ", "a@", ":", "1 ", "\n"])
def test_repetitive_text_takes_linear_time(unit):
    text = f"Thanks\n{unit * (100_000 // len(unit))}x"
    started_at = time.process_time()

    split_quoted_text(text, subject="")
    has_content(text)
    TextIndex([text.replace("\n", " ")]).omit_known_text(text)

    assert time.process_time() - started_at < 5
