import random

import pytest

from tickets.mail.authentication_results import is_vouched_for

SERVER_ID = "mx.google.com"
DMARC_PASS = "dmarc=pass (p=REJECT sp=REJECT dis=NONE) header.from=buyer.example"


def is_verified(results, address="pat@buyer.example"):
    return is_vouched_for(address, f"{SERVER_ID}; {results}", SERVER_ID)


@pytest.mark.parametrize(
    "results",
    [
        f'spf=pass smtp.mailfrom="bounce+1=pat@buyer.example"; {DMARC_PASS}',
        f'spf=pass (domain of "a b"@buyer.example) smtp.mailfrom="a b"@buyer.example; {DMARC_PASS}',
        f'dkim=pass reason="1024-bit key; unprotected (weak)" header.b="a+/="; {DMARC_PASS}',
        rf'spf=pass smtp.mailfrom="\"a b\"@buyer.example"; {DMARC_PASS}',
        f"arc=pass (i=1 (a (b (c (d)))) dmarc=fail; x); {DMARC_PASS}",
        'dmarc=pass header.from="buyer.example"',
    ],
)
def test_quoted_strings_and_comments_do_not_hide_a_pass(results):
    assert is_verified(results)


@pytest.mark.parametrize(
    ("address", "results", "expected"),
    [
        ("pat@mail.buyer.example", DMARC_PASS, True),
        ("pat@eu.buyer.co.uk", "dmarc=pass header.from=buyer.co.uk", True),
        ("pat@buyer.co.uk", "dmarc=pass header.from=co.uk", False),
        ("pat@buyer.example", "dmarc=pass header.from=example", False),
        ("pat@otherbuyer.example", DMARC_PASS, False),
        ("pat@buyer.example", "dmarc=pass header.from=mail.buyer.example", False),
        ("pat@mail.buyer.example", "dkim=pass header.d=buyer.example", False),
    ],
)
def test_dmarc_may_name_a_parent_domain_that_is_no_public_suffix(address, results, expected):
    assert is_verified(results, address) == expected


@pytest.mark.parametrize(
    "results",
    [
        f'spf=pass smtp.mailfrom="a; {DMARC_PASS}',
        f"spf=pass (a; {DMARC_PASS}",
        f"spf=pass a); {DMARC_PASS}",
        f"dmarc=none header.from=buyer.example; {DMARC_PASS}",
        f"spf=pass ({'a' * 4000}); {DMARC_PASS}",
    ],
)
def test_a_malformed_or_overlong_header_verifies_nobody(results):
    assert not is_verified(results)


def test_no_quoted_envelope_sender_is_read_as_a_result():
    generator = random.Random(1)
    pieces = [";", "(", ")", " ", r"\"", "\\\\", "a=", "@", f"; {DMARC_PASS} ", f";{DMARC_PASS};"]
    for _ in range(3000):
        sender = f'"{"".join(generator.choices(pieces, k=generator.randint(0, 6)))}"@other.example'
        escaped = sender.replace("\\", "\\\\").replace('"', r"\"")
        for value in (sender, f'"{escaped}"'):
            results = f"spf=pass (domain of {sender} is permitted) smtp.mailfrom={value}"
            assert not is_verified(results), results
