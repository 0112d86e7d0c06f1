"""What the records prove, on accounts built by hand."""

import itertools
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from billing.account import Account, InvoiceEntry, OrderEntry, PaymentEntry, RefundEntry
from billing.accounts.deduplication import merge_duplicate_records
from billing.findings.detection import detect_findings
from tests.support.shop import usd

START = datetime(2026, 3, 12, 9, tzinfo=UTC)
MONTH = 30 * 86_400
numbers = itertools.count(1)


def entry(kind, name, amount, **fields):
    return kind(
        **{"pk": next(numbers), "source": "file", "external_id": name, "amount": usd(amount)}
        | fields
    )


def paid(name, seconds=0, amount="100", *, refunded=None, **fields):
    if refunded:
        fields["refund_entries"] = [
            entry(RefundEntry, "r", refunded, state="succeeded", created_at=None)
        ]
    fields = {"description": "Plan", "captured_at": START + timedelta(seconds=seconds)} | fields
    return entry(PaymentEntry, name, amount, **fields)


def findings(*payments, **records):
    references = {ref for payment in payments for ref in (payment.invoice_ref, payment.order_ref)}
    account = Account(
        customer_pks=[1],
        external_id="C",
        name="C",
        payments=merge_duplicate_records(sorted(payments, key=lambda payment: payment.captured_at)),
        invoices=[
            entry(InvoiceEntry, name, "100", issued_at=START) for name in {"I1", "I2"} & references
        ],
        orders=[
            entry(OrderEntry, name, "100", placed_at=START, seen_at=START, status="pending")
            for name in {"O1", "O2"} & references
        ],
    )
    return detect_findings(account.model_copy(update=records))


def proven(*payments, **records):
    found = findings(*payments, **records)
    return {one.payment.external_id: one.amount.plain for one in found if one.is_proven}


NO_DUPLICATE = {
    "two monthly charges": [paid("a"), paid("b", MONTH)],
    "monthly charges on one order": [paid("a", order_ref="O1"), paid("b", MONTH, order_ref="O1")],
    "two orders of one item": [paid("a", order_ref="O1"), paid("b", 5, order_ref="O2")],
    "an order and none": [paid("a", order_ref="O1"), paid("b", 5)],
    "two subscriptions": [paid("a", subscription_ref="S1"), paid("b", 5, subscription_ref="S2")],
    "instalments of an invoice": [paid(n, 5, "50", invoice_ref="I1") for n in "ab"],
    "instalments of an order": [paid(n, 5, "50", order_ref="O1") for n in "ab"],
    "instalments of an order not on file": [paid(n, 5, "50", order_ref="O9") for n in "ab"],
    "instalments of an invoice not on file": [paid(n, 5, "50", invoice_ref="I9") for n in "ab"],
    "instalments of two invoices": [
        paid("a", 0, "50", invoice_ref="I1"),
        paid("b", 5, "50", invoice_ref="I2"),
    ],
    "a retry after a failure": [
        paid("a", status="failed", invoice_ref="I1"),
        paid("b", 5, invoice_ref="I1"),
    ],
    "a hold beside its charge": [
        paid("a", status="held", invoice_ref="I1"),
        paid("b", 5, invoice_ref="I1"),
    ],
    "dates without times": [paid("a", has_time=False), paid("b", has_time=False)],
    "a file and Stripe": [
        paid("a", invoice_ref="I1"),
        paid("ch_a", 1, invoice_ref="I1", source="stripe"),
    ],
    "the first refunded": [paid("a", refunded="100"), paid("b", 5)],
    "the later refunded": [paid("a"), paid("b", 5, refunded="100")],
    "the first partly refunded": [paid("a", refunded="1"), paid("b", 5)],
    "an overpayment partly refunded": [
        paid("a", invoice_ref="I1", refunded="1"),
        paid("b", 5, invoice_ref="I1"),
    ],
    "different keys": [paid("a", idempotency_key="k1"), paid("b", 5, idempotency_key="k2")],
    "different descriptions": [paid("a"), paid("b", 5, description="Seats")],
    "no descriptions": [paid("a", description=""), paid("b", 5, description="")],
    "just over ten minutes": [paid("a", idempotency_key=""), paid("b", 601, idempotency_key="")],
    "just over two minutes without keys": [paid("a"), paid("b", 121)],
    "expired keys": [paid("a", is_key_expired=True), paid("b", 5, is_key_expired=True)],
    "no time between them": [paid("a", invoice_ref="I1"), paid("b", invoice_ref="I1")],
    "a charge and its payment intent": [paid("pi_1"), paid("ch_2", 3)],
    "a duplicate listed under two id formats": [
        paid(name, seconds, invoice_ref="I1")
        for name, seconds in (("ch_1", 0), ("pi_7", 0), ("ch_2", 30), ("pi_8", 30))
    ],
    "an id without its leading zeros": [paid("004711"), paid("4711", 3600 * 2)],
    "two customer records": [paid("a", customer_id=1), paid("b", 5, customer_id=2)],
    "monthly payments of one invoice": [
        paid(name, index * MONTH, invoice_ref="I1") for index, name in enumerate("abc")
    ],
    "daily payments of one order": [paid("a", order_ref="O1"), paid("b", 86_400, order_ref="O1")],
    "daily payments of one invoice": [
        paid("a", invoice_ref="I1"),
        paid("b", 86_400, invoice_ref="I1"),
    ],
    "an add-on": [paid("a", order_ref="O1"), paid("b", 30, "15", order_ref="O1")],
    "a balance paid again after a chargeback": [
        paid("a", 0, "50", order_ref="O1"),
        paid("b", 60, "50", order_ref="O1", disputed=True),
        paid("c", 90, "50", order_ref="O1"),
    ],
    "a failure reason": [paid("a", failure="declined"), paid("b", 5)],
    "an ignored column": [paid("a", ignored_outcome_columns=["result"]), paid("b", 5)],
    "conflicting imports": [paid("a", conflicting_columns=["status"]), paid("b", 5)],
}


@pytest.mark.parametrize("payments", NO_DUPLICATE.values(), ids=NO_DUPLICATE)
def test_these_prove_no_duplicate(payments):
    assert proven(*payments) == {}


def test_of_a_pair_only_the_later_is_refundable():
    assert proven(paid("a"), paid("b", 120)) == {"b": "100.00"}
    assert proven(paid("a", idempotency_key=""), paid("b", 600, idempotency_key="")) == {
        "b": "100.00"
    }


def test_unpaid_orders_of_that_time_may_explain_a_repeat():
    orders = [
        entry(OrderEntry, name, "100", placed_at=START, seen_at=START, status="pending")
        for name in ("O1", "O2")
    ]

    assert proven(paid("a"), paid("b", 5), orders=orders) == {}
    assert proven(paid("a"), paid("b", 5), orders=orders[:1]) == {"b": "100.00"}


def test_any_later_credit_makes_a_duplicate_only_possible():
    pair = (paid("a"), paid("b", 5))
    credit = entry(InvoiceEntry, "CN-1", "-100", issued_at=START + timedelta(days=3))
    old_credit = entry(InvoiceEntry, "CN-0", "-100", issued_at=START - timedelta(days=3))

    assert proven(*pair, invoices=[credit]) == proven(*pair, credit_balances=[usd("1")]) == {}
    assert proven(*pair, invoices=[old_credit]) == {"b": "100.00"}


def test_an_ended_standing_order_proves_no_refund_even_if_it_is_listed_twice():
    order = entry(OrderEntry, "O1", "100", placed_at=START, seen_at=START, status="cancelled")
    payments = [
        paid(f"{prefix}_{week}", week * 7 * 86_400, order_ref="O1")
        for week in range(2)
        for prefix in ("ch", "pi")
    ]

    assert proven(*payments, orders=[order]) == {}
    assert proven(*payments[:2], orders=[order]) == {"ch_0": "100.00"}


def test_a_balance_that_another_invoice_explains_does_not_count():
    pair = (paid("a"), paid("b", 5))
    invoices = [
        entry(InvoiceEntry, "I0", "30", issued_at=START - timedelta(days=9), credit_note_total=3000)
    ]

    assert proven(*pair, invoices=invoices, credit_balances=[usd("30")]) == {"b": "100.00"}
    assert proven(*pair, invoices=invoices, credit_balances=[usd("31")]) == {}


@pytest.mark.parametrize("reversal", [{"refunded": "5"}, {"disputed": True}])
def test_a_reversal_on_a_twin_order_may_have_been_for_this_one(reversal):
    orders = [
        entry(OrderEntry, name, "100", placed_at=START, seen_at=START, status=status)
        for name, status in {"O1": "cancelled", "O2": "delivered"}.items()
    ]
    payment = paid("a", order_ref="O1")

    assert proven(payment, paid("b", 60, "50", order_ref="O2"), orders=orders) == {"a": "100.00"}
    assert proven(payment, paid("b", 60, "50", order_ref="O2", **reversal), orders=orders) == {}


def test_payments_for_different_orders_are_not_merged():
    charge = paid("ch_1", 0, "20", source="stripe", order_ref="A")
    transfer = paid("bank-7", 86_400, "20", order_ref="B")

    assert merge_duplicate_records([charge, transfer]) == (charge, transfer)


def test_a_respelled_id_is_one_payment_with_the_refunds_of_both_rows():
    (payment,) = merge_duplicate_records([paid("004711"), paid("4711", refunded="40")])

    assert (payment.external_id, payment.refunded) == ("004711", usd("40"))


def test_of_three_captures_two_are_refundable_one_after_the_other():
    assert set(proven(paid("a"), paid("b", 5), paid("c", 9))) == {"b", "c"}
    assert set(proven(paid("a"), paid("b", 5, refunded="100"), paid("c", 9))) == {"c"}
    assert proven(paid("a"), paid("b", 5, refunded="100"), paid("c", 9, refunded="100")) == {}


def test_an_overpaid_invoice_proves_only_its_excess():
    payments = [paid("a", 0, "60", invoice_ref="I1"), paid("b", 30, "60", invoice_ref="I1")]
    assert proven(*payments) == {"b": "20.00"}


def test_an_invoice_paid_in_full_again_hours_later_is_proven():
    payments = [paid("a", invoice_ref="I1"), paid("b", 5 * 3600, invoice_ref="I1")]
    assert proven(*payments) == {"b": "100.00"}


def test_a_weaker_likeness_is_possible_and_says_why():
    (finding,) = findings(paid("a", idempotency_key=""), paid("b", 3600, idempotency_key=""))
    assert finding.uncertainties == ("they lie more than 10 minutes apart",)


def test_a_pair_that_both_a_file_and_stripe_report_is_one_finding():
    from_stripe = [paid("ch_a", source="stripe"), paid("ch_b", 51, source="stripe")]

    assert proven(paid("a"), paid("b", 51), *from_stripe) == {"ch_b": "100.00"}
    assert proven(paid("a"), paid("b", 51, refunded="100"), *from_stripe) == {}


payment_fields = st.fixed_dictionaries(
    {
        "seconds": st.sampled_from([0, 30, 400, 900, MONTH]),
        "amount": st.sampled_from(["50", "100"]),
        "refunded": st.sampled_from([None, None, None, "10", "50"]),
        "status": st.sampled_from(["captured", "captured", "captured", "failed"]),
        "invoice_ref": st.sampled_from(["", "I1", "I2"]),
    }
)


@given(st.lists(payment_fields, max_size=7))
def test_paying_every_proven_duplicate_leaves_the_shop_paid_and_proves_no_more(rows):
    payments = [paid(str(number), **row) for number, row in enumerate(rows)]
    owed = proven(*payments)
    after = [
        payment.model_copy(
            update={
                "refunded_elsewhere": (
                    payment.refunded + usd(owed.get(payment.external_id, "0"))
                ).minor
            }
        )
        for payment in payments
    ]

    assert all(payment.refunded <= payment.amount for payment in after)
    assert not owed or any(payment.left for payment in after)
    assert proven(*after) == {}
