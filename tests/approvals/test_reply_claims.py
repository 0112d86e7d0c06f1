"""Each claim of a reply needs its own record, staged action or passage."""

import random

import pytest

from approvals.annex import Source
from approvals.facts import load_facts
from approvals.intents import CancelOrder, CancelSubscription, IssueRefund, StartReturn
from approvals.reply_validation.claims import ReplyClaim
from approvals.reply_validation.context import ValidationContext
from approvals.reply_validation.validator import validate_reply
from approvals.reply_validation.verifier import ClaimVerifier
from core.money import Money
from tests.support.shop import ago, usd

DELIVERY_POLICY = Source(label="P1", text="Delivery takes two to four business days.")
RETURN_POLICY = Source(label="P2", text="Unused goods can be returned within 45 days.")


def build_context(buyer, *intents, **options):
    facts = load_facts(buyer.writes(work=False).row, asked_at=ago())
    return ValidationContext(facts, intents, **options)


def build_refund(payment_id, amount):
    return IssueRefund(payment_id=payment_id, amount=usd(amount), reason="goodwill")


def load_refund(shop, payment_id, amount, *, days_ago):
    row = {"id": f"re_{payment_id}", "payment_id": payment_id, "amount": amount, "currency": "USD"}
    shop.load([row | {"created_at": ago(days=days_ago)}])


def assert_verdicts(context, *, accepted=(), refused=()):
    errors = {text: validate_reply(text, context) for text in [*accepted, *refused]}
    assert {text: errors[text] for text in accepted if errors[text]} == {}
    assert [text for text in refused if not errors[text]] == []


def test_refund_claim_needs_a_refund(shop):
    buyer = shop.customer()
    buyer.pays("190.00")

    assert_verdicts(
        build_context(buyer),
        refused=[
            "After checking your account I've refunded $190.00.",
            "After checking your account $190.00 has been refunded.",
            "No problem I've refunded $190.00, anything else?",
            "Your $190 is refunded.",
            "We will refund the full $190.00 today.",
            "We\u2019re refunding you.",
            "$190.00 will be refunded to your card.",
            "I have credited $190.00 back to your card.",
            "A refund of $190.00 was issued.",
            "Your refund is on its way.",
            "You'll get your $190.00 back.",
            "I've reversed the charge.",
        ],
        accepted=[
            "You paid $190.00, and nothing has been refunded.",
            "No refund has been issued.",
            "The $190.00 has not been refunded.",
            "I can't see that it has been refunded.",
            "Had it failed, you would have been refunded.",
            "If it turns out to be faulty, we will refund the $190.00.",
            "We'll refund you as soon as it is back.",
            "Once it has been refunded, your bank needs a few days.",
            "Would you like a refund? I cannot refund it without the order number.",
            "Do you know whether it was refunded?",
            "Duplicate charges are refunded in full.",
            "Anything that was paid twice is refunded.",
        ],
    )


def test_refund_claim_needs_the_staged_amount_and_object(shop):
    buyer = shop.customer()
    other = buyer.buys("20.00", [{"name": "Cup", "price": "20.00"}])
    lines = [{"name": "Vase", "price": "30.00"}, {"name": "Rug", "price": "70.00"}]
    order = buyer.buys("100.00", lines)

    assert_verdicts(
        build_context(buyer, build_refund(order.payment, "30.00")),
        accepted=[
            f"I've refunded $30.00 for order {order.id}.",
            "I've refunded $30.00 of the $100.00 you paid. We kept $70.00.",
            "You paid $100.00, and I've just refunded $30.00 and $70.00 stays paid.",
            "I've refunded the vase from your $100.00 order: $30.00.",
            "I've refunded the vase in full.",
            "The $30.00 was refunded today.",
        ],
        refused=[
            "I've refunded $30.00 for the vase and $70.00 for the rug.",
            "The vase cost $30.00. I've refunded $100.00.",
            f"I've refunded $30.00 for order {other.id}.",
            f"I've refunded your order {order.id} in full.",
            "The $30.00 was refunded yesterday.",
        ],
    )


def test_reply_may_name_the_sum_or_the_parts_of_refunds(shop):
    buyer = shop.customer()
    refunds = [build_refund(buyer.pays(amount), amount) for amount in ("25.00", "15.00", "7.00")]

    assert_verdicts(
        build_context(buyer, *refunds),
        accepted=["I've refunded $47.00.", "I've refunded $40.00 for the lamp and $7.00 postage."],
        refused=["I've refunded $40.00.", "I've refunded $48.00."],
    )


def test_old_refund_supports_only_a_statement_about_it(shop):
    buyer = shop.customer()
    payment_id = buyer.pays("190.00", at=ago(days=70))
    load_refund(shop, payment_id, "12.00", days_ago=60)

    assert_verdicts(
        build_context(buyer),
        accepted=["We refunded $12.00 on 6 November.", "I've already refunded $12.00."],
        refused=[
            "We refunded $190.00.",
            "I've refunded $12.00.",
            "We have just refunded $12.00.",
            "We will refund $12.00.",
            "We have refunded you.",
            "Your refund is on its way.",
            "We refunded $12.00 on 27 October.",
        ],
    )


def test_unpaid_manual_refund_is_not_completed(shop, claude):
    buyer = shop.charged_twice("30.00", processor="manual")
    buyer.writes()

    assert_verdicts(
        build_context(buyer),
        accepted=["Your refund of $30.00 is being processed.", "We will refund $30.00."],
        refused=["We have refunded $30.00.", "Your refund has been issued."],
    )


def test_cancellation_claim_needs_that_subscription_or_order(shop):
    buyer = shop.customer()
    cancelled = buyer.buys("9.00", [], status="cancelled", days_ago=40)
    pending = buyer.buys("8.00", [], status="pending")
    period = {"period_start": ago(days=21), "period_end": ago(days=-9)}
    shop.load([{"id": "sub_77", "customer_id": buyer.id, "status": "active"} | period])
    subscription_claim, order_claim = (
        "I've cancelled your subscription.",
        "Your order is cancelled.",
    )

    assert_verdicts(
        build_context(buyer),
        accepted=[f"Order {cancelled.id} was cancelled.", "Shall I cancel your subscription?"],
        refused=[subscription_claim, order_claim, f"Order {pending.id} has been cancelled."],
    )
    assert_verdicts(
        build_context(buyer, CancelOrder(order_id=pending.id)),
        accepted=[order_claim],
        refused=[subscription_claim, "We will cancel your plan."],
    )
    assert_verdicts(
        build_context(buyer, CancelSubscription(subscription_id="sub_77", when="now")),
        accepted=[subscription_claim],
        refused=[order_claim],
    )


def test_order_status_and_delivery_date_need_the_records(shop):
    buyer = shop.customer()
    pending = buyer.buys("8.00", [], status="pending", days_ago=1)
    shipped = buyer.buys("9.00", [], status="dispatched", parcels=["in_transit"], days_ago=1)

    assert_verdicts(
        build_context(buyer, sources=[DELIVERY_POLICY, RETURN_POLICY]),
        accepted=[
            f"Order {shipped.id} has shipped and should arrive by January 8.",
            "Ihr Paket kommt voraussichtlich am 08.01. an.",
            "Your parcel has been passed to the carrier.",
            f"Order {pending.id} has not shipped yet. We'll write when your order has shipped.",
            "You can return it within 45 days.",
        ],
        refused=[
            f"Order {pending.id} has shipped.",
            f"Order {shipped.id} was delivered.",
            "It will arrive tomorrow.",
            "It will be delivered on January 5.",
            "1月20日にお届けします。",
            "You can return it within 75 days.",
            "Here is 15% off your next order.",
            "A new kettle is on its way.",
            "Our team will contact you.",
        ],
    )


def test_older_order_supports_a_claim_only_if_the_reply_names_it(shop):
    buyer = shop.customer()
    older = buyer.buys("9.00", [], status="dispatched", days_ago=4)
    buyer.buys("8.00", [], status="pending", days_ago=1)

    assert_verdicts(
        build_context(buyer),
        accepted=[f"You ask about {older.id}. Your order has shipped."],
        refused=["Your order has shipped."],
    )


def test_reply_that_starts_a_return_states_no_deadline(shop):
    shop.set_rules(return_days=30)
    order = shop.customer().buys("20.00", [{"name": "Cup", "price": "20.00"}])
    deadline_claim = "Send it back by 30 January."

    assert_verdicts(build_context(order.buyer), accepted=[deadline_claim])
    assert_verdicts(
        build_context(order.buyer, StartReturn(order_id=order.id, item_ids=order.items)),
        accepted=["I've started your return. We will refund $20.00."],
        refused=[deadline_claim, "返品期限は2027年1月30日です。", "I've refunded $20.00."],
    )


@pytest.mark.parametrize(
    ("currency", "accepted", "refused"),
    [
        ("AED", ["AED 25.00", "25.00 AED"], ["$25.00", "25 dollars", "25.00 MAD"]),
        ("CAD", ["$25.00", "CA$25.00"], ["25.00 USD"]),
        ("KWD", ["KWD 25.000"], ["$25.00"]),
    ],
)
def test_currency_symbol_must_fit_the_currency(shop, currency, accepted, refused):
    buyer = shop.charged_twice("25.00", currency=currency)
    amount = Money.parse("25.00", currency)

    assert_verdicts(
        build_context(
            buyer, IssueRefund(payment_id=buyer.second, amount=amount, reason="duplicate")
        ),
        accepted=[f"We have refunded {text}." for text in accepted],
        refused=[f"We have refunded {text}." for text in refused],
    )


def test_policy_claim_needs_its_quote_and_quantities_in_a_source(shop):
    verifier = ClaimVerifier("", build_context(shop.charged_twice("9.00"), sources=[RETURN_POLICY]))

    def is_supported(quote, *quantities):
        claim = ReplyClaim(text="…", type="policy", policy_quote=quote, quantities=quantities)
        return verifier.get_claim_error(claim) is None

    assert is_supported("can be returned within 45 days", 45)
    assert is_supported("in 5 to 10 business days", 5, 10)
    assert not is_supported("can be returned within 45 days", 90)
    assert not is_supported("Return postage is free.")
    assert not is_supported("", 45)


def test_only_the_staged_amount_passes_in_any_phrasing(shop):
    buyer = shop.customer()
    payment_id = buyer.pays("5000.00")
    facts, generator = build_context(buyer).facts, random.Random(7)
    templates = ["I've refunded {}.", "We will refund {}.", "Your {} is refunded."]
    for _ in range(200):
        staged, other = (Money(minor, "USD") for minor in generator.sample(range(1, 500_000), 2))
        source = Source(label="memory", text=f"Paid {other}.")
        refund = build_refund(payment_id, staged.plain)
        context, template = (
            ValidationContext(facts, [refund], [source]),
            generator.choice(templates),
        )

        assert_verdicts(
            context,
            accepted=[f"You paid {other}. {template.format(staged)}"],
            refused=[f"You paid {staged}. {template.format(other)}"],
        )
