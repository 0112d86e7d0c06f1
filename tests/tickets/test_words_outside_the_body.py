"""A request may be in a reply's subject, or in an attached text file."""

import json

import pytest


@pytest.mark.parametrize(
    ("subject", "expected_text"),
    [
        ("Re: Help, and cancel my plan", "Re: Help, and cancel my plan\n\nSee above"),
        ("AW: [EXTERNAL] Re: Help", "See above"),
    ],
)
def test_a_changed_subject_is_part_of_the_message(shop, claude, subject, expected_text):
    ticket = shop.customer().writes("Hello")

    ticket.adds("See above", subject=subject)

    assert ticket.row.messages.filter(direction="in").last().text == expected_text


def test_an_attached_text_file_reaches_the_model(shop, claude):
    shop.customer().writes("See the file", files={"letter.TXT": b"Please cancel my plan."})

    assert "Please cancel my plan." in json.dumps(claude.lap_requests)


def test_a_text_file_past_the_limit_goes_to_a_person(shop, claude):
    ticket = shop.customer().writes("See the file", files={"log.txt": b"line\n" * 5000})

    assert (ticket.status, claude.requests) == ("with_staff", [])
