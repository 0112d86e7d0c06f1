import pytest

from approvals.facts import load_facts
from approvals.intents import IssueRefund
from approvals.reply_validation.context import ValidationContext
from approvals.reply_validation.validator import validate_reply
from tests.support.shop import ago, usd


@pytest.fixture
def check(shop):
    buyer = shop.charged_twice("1482.60")
    facts = load_facts(buyer.writes(work=False).row, asked_at=ago())
    refund = IssueRefund(payment_id=buyer.second, amount=usd("1482.60"), reason="duplicate")

    def list_errors(text, intents=(refund,)):
        context = ValidationContext(facts, intents, quotable_text="ORD-555")
        return [violation.message for violation in validate_reply(text, context)]

    return list_errors


def test_ordinary_replies_pass(check):
    for text in [
        "We have refunded $1,482.60 for INV-3, a duplicate of inv-2.",
        "Wir haben 1.482,60 USD erstattet.",
        "Nous avons remboursé 1 482,60 $.",
        "You paid $2,965.20 in all on 2027-01-03 at 11:59:09, so 1482.60 goes back.",
        "Both were taken on 03.01.2027, 51 seconds apart. Allow 5-10 days; we are here 24/7.",
        "I could not find ORD-555, which you mention.",
        "Both went through on January 3rd, 2027, at 11.59 am. About 5 may be late.",
        "Am 3. Januar wurden zweimal 1.482,60 $ abgebucht.",
        "Le 3 janvier 2027, vous avez payé deux fois.",
        "Once it has been cancelled you keep access. We are looking forward to it.",
        "Nothing has been cancelled.",
    ]:
        assert check(text) == [], text


def test_what_nothing_backs_is_named(check):
    for text, named in [
        ("We have refunded $1,482.60 and a further $20.", "$20"),
        ("We have refunded €1,482.60.", "€1,482.60"),
        ("We have refunded 1482.60, and 15 dollars more.", "15 dollars"),
        ("Wir erstatten 1.482,60 $ und weitere 20,00.", "20,00"),
        ("You get $1,482.60, and twenty dollars on top.", "twenty dollars"),
        ("You get $1,482.60 and 50 cents.", "50 cents"),
        ("We have refunded 1,482.60 euros.", "euros"),
        ("You paid on 14 March.", "14 March"),
        ("You paid on Jan 3, 2026.", "Jan 3, 2026"),
        ("Sie zahlten am 9. Januar.", "9. Januar"),
        ("I've passed this on to our billing team.", "passed on"),
        ("I will escalate this.", "passed on"),
        ("Your plan has been cancelled.", "cancelled"),
        ("Write to {{ site.mail }}.", "template tag"),
        ("See INV-9999.", "INV-9999"),
        ("Your reference is 88776655.", "88776655"),
        ("Confirm at https://pay.example/card.", "https://pay.example/card"),
        ("Write to refunds@elsewhere.example.", "refunds@elsewhere.example"),
    ]:
        assert named in " ".join(check(text)), text


def test_a_refund_cannot_be_claimed_without_one(check):
    assert check("I've refunded you.", intents=())
    assert not check("I've refunded you.")
