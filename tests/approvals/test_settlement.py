"""Nothing is made good twice, and what is owed can be paid."""

import pytest
from django.db import IntegrityError, transaction

from approvals.deciding import approve
from approvals.returns import receive_return
from billing.models import Fee, Payment, Refund, RefundAllocation, Return
from tests.support.claude import call, refund, reply
from tests.support.shop import ago, usd

LAMP = {"name": "Lamp", "price": "40.00"}
RUG = {"name": "Rug", "price": "60.00"}
DELIVERY = {"name": "Delivery", "amount": "9.95"}


@pytest.fixture
def run_tool_calls(shop, claude):
    claude.triage["lane"] = "orders"

    def run_tool_calls(buyer, *calls, **options):
        claude.laps = [[*calls, reply()], [call("hand_off", summary="It was refused.")]]
        return buyer.writes("About my order", **options)

    return run_tool_calls


def build_refund_call(payment_id, amount, reason, **line_ids):
    arguments = {"payment_id": payment_id, "amount": amount, "currency": "USD", "reason": reason}
    return call("issue_refund", **arguments, **line_ids)


def load_parcels(shop, order, **statuses):
    shop.load(
        [
            {"id": parcel_id, "order_id": order.id, "status": status, "updated_at": ago(days=1)}
            for parcel_id, status in statuses.items()
        ]
    )


def create_split_order(shop, total, items, *amounts, status="delivered"):
    """An order that is paid in `amounts`. Returns the buyer and the payment ids."""
    buyer, price = shop.customer(), {"currency": "USD"}
    order = {"id": "O-1", "customer_id": buyer.id, "placed_at": ago(days=5), "status": status}
    shop.load([order | price | {"amount": total, "shop": "sandbox"}])
    shop.load([{"id": item["name"], "order_id": "O-1"} | price | item for item in items])
    return buyer, [buyer.pays(amount, invoice=False, order_id="O-1") for amount in amounts]


@pytest.mark.parametrize(
    ("parcel_status", "reason"), [("lost", "lost_parcel"), ("delivered", "damaged")]
)
def test_a_refund_by_hand_makes_further_ones_wait(shop, run_tool_calls, parcel_status, reason):
    items = [LAMP | {"parcel_id": "P1"}, RUG | {"parcel_id": "P2"}]
    order = shop.customer().buys("100.00", items, status="dispatched")
    load_parcels(shop, order, P1=parcel_status, P2="delivered")
    shop.load([{"id": "R1", "payment_id": order.payment, "amount": "40.00", "currency": "USD"}])

    request = build_refund_call(order.payment, "40.00", reason, item_ids=order.items[:1])
    ticket = run_tool_calls(order.buyer, request)

    assert (ticket.status, shop.refunded) == ("waiting_approval", [])
    assert "$40.00 of payment" in dict(ticket.proposal.evidence)["Unproven"]


def test_a_standing_orders_lost_parcel_is_refunded_once(shop, run_tool_calls):
    buyer = shop.customer()
    payments = [buyer.orders("40.00", status="dispatched", parcels=["lost"])]
    payments += [
        buyer.pays("40.00", at=ago(days=days), invoice=False, order_id=buyer.last_order)
        for days in (35, 65)
    ]

    for payment in payments:
        run_tool_calls(buyer, refund(payment, "40.00", "lost_parcel"))

    assert shop.refunded == [(payments[0], usd("40.00"))]


def test_one_proposal_cannot_refund_each_payment_of_a_standing_order(shop, run_tool_calls):
    buyer = shop.customer()
    first = buyer.orders("40.00", status="dispatched", parcels=["lost"])
    second = buyer.pays("40.00", at=ago(days=35), invoice=False, order_id=buyer.last_order)

    for other_reason in ("lost_parcel", "service_failure"):
        run_tool_calls(
            buyer, refund(second, "40.00", "lost_parcel"), refund(first, "40.00", other_reason)
        )

    assert shop.refunded == []


def test_a_charge_known_from_two_sources_is_refunded_once(shop, run_tool_calls):
    buyer = shop.customer()
    payment = buyer.orders("110.00", status="cancelled")
    copy = buyer.pays("110.00", at=ago(days=3), invoice=False, order_id=buyer.last_order)
    Payment.objects.filter(external_id=payment).update(source="stripe")

    for payment_id in (payment, copy):
        run_tool_calls(buyer, refund(payment_id, "110.00", "cancelled"))

    assert [(row.payment.external_id, row.minor) for row in Refund.objects.all()] == [
        (payment, 110_00)
    ]


def test_a_duplicate_and_a_lost_parcel_on_one_order_are_both_refunded(shop, run_tool_calls):
    buyer = shop.customer()
    first = buyer.orders("40.00", status="dispatched", parcels=["lost"])
    second = buyer.pays(
        "40.00", at=ago(days=5, seconds=-20), invoice=False, order_id=buyer.last_order
    )

    run_tool_calls(buyer, refund(second, "40.00", "lost_parcel"))
    run_tool_calls(buyer, refund(first, "40.00", "lost_parcel"))
    run_tool_calls(buyer, refund(second, "40.00", "duplicate"))

    assert shop.refunded == [(first, usd("40.00")), (second, usd("40.00"))]


def test_a_chargeback_on_the_order_goes_to_a_person(shop, run_tool_calls):
    buyer, _ = create_split_order(shop, "100.00", [LAMP, RUG], "30.00")
    buyer.pays("70.00", at=ago(days=1), invoice=False, order_id="O-1", disputed="yes")
    repayment = buyer.pays("70.00", at=ago(hours=1), invoice=False, order_id="O-1")

    assert run_tool_calls(buyer, refund(repayment, "70.00")).status == "with_staff"


@pytest.mark.parametrize("status", ["dispatched", "delivered"])
def test_a_parcel_that_was_sent_again_is_only_possible(shop, run_tool_calls, status):
    order = shop.customer().buys("40.00", [LAMP | {"parcel_id": "P1"}], status=status)
    load_parcels(shop, order, P1="lost", P2="delivered")

    ticket = run_tool_calls(order.buyer, refund(order.payment, "40.00", "lost_parcel"))

    assert "parcel P2 holds no listed item" in ticket.proposal.verdict.rule
    assert ticket.status == "waiting_approval"


def test_a_later_order_without_a_payment_may_be_a_replacement(shop, run_tool_calls):
    buyer = shop.customer()
    payment = buyer.orders("40.00", status="dispatched", parcels=["lost"])
    order = {"id": "O-2", "customer_id": buyer.id, "placed_at": ago(days=1), "status": "pending"}
    shop.load([order | {"amount": "0", "currency": "USD"}])

    assert (
        run_tool_calls(buyer, refund(payment, "40.00", "lost_parcel")).status == "waiting_approval"
    )


def test_a_credit_or_replacement_that_names_another_order_does_not_count(shop, run_tool_calls):
    buyer = shop.customer()
    compensated = buyer.orders("30.00", status="dispatched", parcels=["lost"])
    row = {"customer_id": buyer.id, "currency": "USD"}
    text = f"For order {buyer.last_order}."
    shop.load([row | {"id": "CN-1", "date": ago().date(), "amount": "-30", "description": text}])
    shop.load(
        [row | {"id": "O-2", "placed_at": ago(), "status": "pending", "amount": "0", "note": text}]
    )
    owed = buyer.orders("40.00", status="dispatched", parcels=["lost"])

    run_tool_calls(buyer, refund(compensated, "30.00", "lost_parcel"))
    run_tool_calls(buyer, refund(owed, "40.00", "lost_parcel"))

    assert shop.refunded == [(owed, usd("40.00"))]


def test_a_service_failure_needs_a_service_that_has_begun(shop, run_tool_calls):
    order = shop.customer().buys("100.00", [LAMP, RUG], status="pending")

    ticket = run_tool_calls(order.buyer, refund(order.payment, "10.00", "service_failure"))

    assert (ticket.status, shop.refunded) == ("with_staff", [])


@pytest.mark.parametrize("sequence", ["fee first", "goods first", "together"])
@pytest.mark.parametrize("names_fee", [True, False])
def test_a_fee_is_settled_apart_from_the_items(shop, run_tool_calls, approver, sequence, names_fee):
    order = shop.customer().buys("49.95", [LAMP], [DELIVERY])
    fee_id = Fee.objects.get().external_id if names_fee else ""
    refund_fee = build_refund_call(order.payment, "9.95", "service_failure", fee_id=fee_id)
    start_return = call("start_return", order_id=order.id, item_ids=order.items)
    laps = {
        "fee first": [[refund_fee], [start_return]],
        "goods first": [[start_return], [refund_fee]],
        "together": [[refund_fee, start_return]],
    }

    for calls in laps[sequence]:
        run_tool_calls(order.buyer, *calls)
        for order_return in Return.objects.all():
            receive_return(return_id=order_return.pk, by=approver)
            shop.work()
    run_tool_calls(order.buyer, refund_fee)

    assert sorted(amount for _, amount in shop.refunded) == [usd("9.95"), usd("40.00")]


def test_a_refund_spans_an_orders_payments_once(shop, run_tool_calls):
    items = [LAMP | {"price": "45.00"}, RUG | {"price": "55.00"}]
    buyer, payments = create_split_order(shop, "100.00", items, "30.00", "70.00")

    def request_refund(*amounts):
        calls = [
            build_refund_call(payment, amount, "damaged", item_ids=["Lamp"])
            for payment, amount in zip(payments, amounts, strict=True)
        ]
        return run_tool_calls(buyer, *calls).refunds

    assert request_refund("30.00", "15.01") == []
    assert request_refund("30.00", "15.00") == [("30.00", "done"), ("15.00", "done")]
    assert request_refund("0.01", "1.00") == []


def test_a_return_is_refunded_across_payments(shop, run_tool_calls, approver):
    buyer, _ = create_split_order(shop, "100.00", [LAMP, RUG], "50.00", "50.00")
    ticket = run_tool_calls(buyer, call("start_return", order_id="O-1", item_ids=["Rug"]))

    receive_return(return_id=Return.objects.get().pk, by=approver)
    shop.work()

    assert ticket.refunds == [("50.00", "done"), ("10.00", "done")]


def test_a_thousand_units_are_allocated_once_each(shop, run_tool_calls):
    screws = {"name": "Screw", "price": "0.10", "quantity": "1000", "parcel_id": "P1"}
    order = shop.customer().buys("160.00", [screws, RUG | {"parcel_id": "P2"}], status="dispatched")
    load_parcels(shop, order, P1="lost", P2="delivered")

    ticket = run_tool_calls(order.buyer, refund(order.payment, "100.00", "lost_parcel"))

    assert (ticket.refunds, RefundAllocation.objects.count()) == ([("100.00", "done")], 1000)
    with pytest.raises(IntegrityError), transaction.atomic():
        RefundAllocation.objects.create(
            refund=Refund.objects.get(), key=RefundAllocation.objects.last().key
        )


def test_the_approvers_limit_is_cumulative(shop, run_tool_calls, approver, lead):
    buyer = shop.customer()
    payment = buyer.pays("1240.00")
    first, second = (run_tool_calls(buyer, refund(payment, "300.00", "goodwill")) for _ in range(2))
    first.approved_by(approver)

    third = run_tool_calls(buyer, refund(payment, "240.00", "goodwill"))

    assert third.proposal.verdict.rule == (
        "$240.00, with $300.00 refunded in 30 days, is above the approver's limit of $500.00, "
        "so a lead decides."
    )
    assert second.approved_by(approver).refunds == []
    assert third.approved_by(lead).refunds == [("240.00", "done")]


def test_two_approvals_at_once_cannot_pass_the_approvers_limit(
    shop, run_tool_calls, approver, lead
):
    buyer = shop.customer()
    tickets = [
        run_tool_calls(buyer, refund(buyer.pays("300.00", at=ago(days=days)), "300.00", "goodwill"))
        for days in (2, 9)
    ]

    for ticket in tickets:
        approve(proposal_id=ticket.proposal.pk, by=approver)
    shop.work()

    assert (len(shop.refunded), tickets[1].proposal.status) == (1, "referred")
    assert tickets[1].approved_by(lead).refunds == [("300.00", "done")]


def test_approved_refunds_do_not_hold_back_an_automatic_one(shop, claude, approver):
    buyer = shop.charged_twice("482.60", days_ago=9)
    buyer.writes().approved_by(approver)

    assert buyer.charged_twice("40.00").writes().status == "resolved"


def test_a_credit_since_the_approval_was_drafted_stops_it(shop, claude, approver):
    buyer = shop.customer()
    buyer.pays("40.00", at=ago(days=2, hours=3))
    buyer.pays("40.00")
    ticket = buyer.writes()
    credit = {"id": "CN-1", "customer_id": buyer.id, "date": ago().date(), "description": "Credit"}
    shop.load([credit | {"amount": "-40.00", "currency": "USD"}])

    ticket.approved_by(approver)

    assert (shop.refunded, ticket.proposal.status) == ([], "stopped")
    assert "$40.00 in credits" in ticket.proposal.outcome


def test_a_refund_by_hand_stops_an_approved_replacement(shop, run_tool_calls, approver):
    order = shop.customer().buys("40.00", [LAMP], status="dispatched", parcels=["lost"])
    replace_item = call("replace_item", order_id=order.id, item_ids=order.items)
    first = run_tool_calls(order.buyer, replace_item)
    shop.load([{"id": "R1", "payment_id": order.payment, "amount": "40.00", "currency": "USD"}])

    second = run_tool_calls(order.buyer, replace_item)

    assert first.approved_by(approver).proposal.status == "stopped"
    assert "$40.00 of payment" in dict(second.proposal.evidence)["Unproven"]
