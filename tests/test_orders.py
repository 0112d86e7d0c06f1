"""Goods: prices, fees, lost parcels, cancellations, returns, exchanges and the sample shops."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals.models import Task
from approvals.returns import expire_returns, receive_return
from approvals.staff_tasks import claim_task, close_task
from billing.entries import OrderEntry
from billing.models import Order, Refund, Return
from billing.prices import prices_of
from core.models import User
from core.money import Money
from desk import sample_shops
from evals.replay import replay_ticket
from tests.support.claude import brief_in, call, last_results, refund, reply
from tests.support.order_api import OrderApi
from tests.support.shop import Conversation, ago, usd
from tickets.models import Ticket

LAMP = {"name": "Lamp", "price": "40.00"}
RUG = {"name": "Rug", "price": "60.00"}
DELIVERY = {"name": "Delivery", "amount": "9.95"}


@pytest.fixture
def asks(shop, claude):
    claude.triage["lane"] = "orders"

    def asks(order, *calls, on=None):
        claude.laps = [[*calls, reply()], [call("hand_off", summary="It was refused.")]]
        return on.adds("More") if on else order.buyer.writes("About my order")

    return asks


def damaged(order, amount, *items):
    asked = {"amount": amount, "currency": "USD", "reason": "damaged"}
    return call(
        "issue_refund", payment_id=order.payment, item_ids=[order.items[n] for n in items], **asked
    )


def returning(order, *items):
    return call("start_return", order_id=order.id, item_ids=[order.items[n] for n in items])


def order_of(total, lines, fees=(), **fields):
    def line(number, price, quantity=1, **more):
        return {
            "pk": number,
            "external_id": str(number),
            "name": "x",
            "amount": Money(price, "USD"),
            "quantity": quantity,
        } | more

    return OrderEntry(
        pk=1,
        external_id="1",
        amount=Money(total, "USD"),
        status="delivered",
        placed_at="2027-01-01T00:00Z",
        seen_at="2027-01-01T00:00Z",
        item_entries=[line(number, *one) for number, one in enumerate(lines, 1)],
        fee_entries=[line(9, fee) for fee in fees],
        **fields,
    )


def test_an_items_price_is_net_of_its_share_of_discounts_and_with_its_tax():
    lines = [(4000, 2), (2001, 1)]
    added = prices_of(order_of(10_715, lines, [995], discount=1000, tax=719))
    included = prices_of(order_of(9001, lines, discount=1000, tax=1500))

    assert (list(added.units.values()), added.adds_up) == ([3888, 3887, 1945], True)
    assert (list(included.units.values()), included.adds_up) == ([3600, 3600, 1801], True)
    assert not prices_of(order_of(9000, lines, discount=1000)).adds_up


@given(
    st.lists(st.tuples(st.integers(0, 10**7), st.integers(1, 7)), min_size=1, max_size=6),
    st.fractions(0, 1),
    st.integers(0, 10**5),
)
def test_the_units_add_up_to_exactly_what_was_paid(lines, share, tax):
    goods = sum(price * quantity for price, quantity in lines)
    discount = int(goods * share)

    prices = prices_of(
        order_of(goods - discount + tax + 995, lines, [995], discount=discount, tax=tax)
    )

    assert (prices.adds_up, sum(prices.units.values())) == (True, goods - discount + tax)
    assert min(prices.units.values()) >= 0


@pytest.mark.parametrize(
    ("items", "fees", "total", "status"),
    [
        ([LAMP], [DELIVERY, DELIVERY], "59.90", "resolved"),
        ([LAMP], [DELIVERY, DELIVERY], "49.95", "waiting_approval"),
        ([LAMP, RUG], [DELIVERY, DELIVERY], "119.90", "waiting_approval"),
        (
            [LAMP],
            [DELIVERY | {"seller_id": "A"}, DELIVERY | {"seller_id": "B"}],
            "59.90",
            "with_staff",
        ),
        ([LAMP], [DELIVERY, DELIVERY | {"name": "Assembly"}], "59.90", "with_staff"),
    ],
)
def test_a_fee_is_proven_twice_only_when_nothing_else_explains_it(
    shop, asks, items, fees, total, status
):
    order = shop.customer().buys(total, items, fees)

    assert asks(order, refund(order.payment, "9.95")).status == status
    assert asks(order, refund(order.payment, "9.95")).refunds == []


def test_a_lost_parcel_pays_for_what_it_held_unless_its_state_is_old(shop, asks):
    items = [LAMP | {"parcel_id": "P1"}, RUG | {"parcel_id": "P2"}]
    order = shop.customer().buys("100.00", items, status="dispatched")
    parcels = {"P1": "lost", "P2": "delivered"}
    shop.load(
        [
            {"id": n, "order_id": order.id, "status": s, "updated_at": ago(days=15)}
            for n, s in parcels.items()
        ]
    )

    assert (
        "too long ago"
        in asks(order, refund(order.payment, "40.00", "lost_parcel")).proposal.verdict.rule
    )
    shop.set_rules(state_days=20)
    assert asks(order, refund(order.payment, "40.01", "lost_parcel")).refunds == []
    assert asks(order, refund(order.payment, "40.00", "lost_parcel")).refunds == [("40.00", "done")]


def test_a_cancelled_order_from_an_old_export_proves_nothing(shop, claude):
    buyer = shop.customer()
    buyer.orders("20.00", status="cancelled", updated_at=ago(days=20), days_ago=21)

    assert buyer.writes().status == "waiting_approval"


def test_a_return_is_refunded_on_receipt(shop, asks, approver, signed_in):
    shop.set_rules(return_instructions="Post it to Unit 5.")
    order = shop.customer().buys("97.20", [LAMP, RUG], discount="10.00", tax="7.20")

    ticket = asks(order, returning(order, 0))
    assert (
        "Post it to Unit 5. It must reach us by 4 Feb 2027." in ticket.replies[0],
        shop.refunded,
    ) == (True, [])
    assert asks(order, refund(order.payment, "38.88", "return")).refunds == []

    shop.time_passes(days=20)
    for _ in range(2):
        signed_in(approver).post(
            f"/tickets/{ticket.id}/",
            {"step": "receive_return", "return_id": Return.objects.get().pk},
        )
        shop.time_passes(minutes=20)

    assert (ticket.status, ticket.refunds) == ("resolved", [("38.88", "done")])
    assert "$38.88 for Lamp of order" in ticket.replies[1]


def test_a_message_does_not_lose_the_refund_of_a_return(shop, asks, approver):
    order = shop.customer().buys("300.00", [RUG | {"price": "300.00"}])
    ticket = asks(order, returning(order, 0))
    receive_return(return_id=Return.objects.get().pk, by=approver)
    shop.work()

    asks(order, on=ticket)
    shop.time_passes(minutes=6)

    assert ticket.approved_by(approver).refunds == [("300.00", "done")]


def test_a_return_expires_and_then_needs_approval(shop, asks, approver):
    order = shop.customer().buys("40.00", [])
    ticket = asks(order, call("start_return", order_id=order.id, item_ids=[order.id]))
    shop.time_passes(days=31)
    expire_returns()
    assert Return.objects.get().status == "expired"

    receive_return(return_id=Return.objects.get().pk, by=approver)
    shop.work()

    assert "came back late" in ticket.proposal.verdict.rule


def test_a_cheap_item_is_kept_and_counts_as_on_the_customers_word(shop, asks):
    shop.set_limits(keep_it="45")
    order = shop.customer().buys("80.00", [LAMP | {"quantity": 2}])

    first, second = asks(order, returning(order, 0)), asks(order, returning(order, 0))

    assert (first.refunds, "need not send it back" in first.replies[0]) == (
        [("40.00", "done")],
        True,
    )
    assert (second.status, Return.objects.count()) == ("waiting_approval", 0)


def test_a_lamp_is_paid_for_once_whichever_way_it_is_asked(shop, asks):
    order = shop.customer().buys("100.00", [LAMP, RUG])
    assert asks(order, damaged(order, "40.01", 0)).refunds == []
    assert asks(order, damaged(order, "40.00", 0), returning(order, 0)).refunds == []
    assert asks(order, damaged(order, "30.00", 0)).refunds == [("30.00", "done")]

    for again in (returning(order, 0), damaged(order, "5.00", 0), damaged(order, "5.00")):
        assert asks(order, again).status == "with_staff"
    assert asks(order, returning(order, 1)).status == "resolved"
    assert asks(order, damaged(order, "5.00", 1)).status == "with_staff"
    assert len(shop.refunded) == 1


def test_windows_and_categories_are_the_leads_and_a_seller_has_its_own(shop, asks):
    shop.set_rules(excluded_categories="Food, underwear")
    shop.load([{"id": "S", "seller_name": "Patient", "return_days": 60}])
    items = [LAMP, LAMP | {"seller_id": "S"}, LAMP | {"seller_id": "S", "category": "food"}]
    order = shop.customer().buys("120.00", items, days_ago=45)

    tickets = [asks(order, returning(order, number)) for number in range(3)]

    assert [one.status for one in tickets] == ["with_staff", "resolved", "with_staff"]
    assert ("30 days, has passed" in tickets[0].notes, "excluded" in tickets[2].notes) == (
        True,
        True,
    )


def test_an_exchange_settles_its_difference_by_code(shop, asks, approver):
    shared = {"name": "Lamp", "currency": "USD", "family": "L", "available": "yes"}
    shop.load(
        [
            shared | {"id": "brass", "price": "40.00"},
            shared | {"id": "black", "price": "30.00"},
            shared | {"id": "green", "price": "40.00", "available": "no"},
            shared | {"id": "rug", "price": "1.00", "family": "R"},
        ]
    )
    order = shop.customer().buys("36.00", [LAMP | {"product_id": "brass"}], discount="4.00")

    def exchange(product):
        return asks(
            order,
            call(
                "exchange_items", order_id=order.id, item_ids=order.items, new_product_ids=[product]
            ),
        )

    assert [exchange(name).proposal for name in ("green", "rug", "brass", "none")] == [None] * 4
    ticket = exchange("black").approved_by(approver)
    assert (replay_ticket(ticket.id)[0].departures, shop.refunded) == ([], [])
    receive_return(return_id=Return.objects.get().pk, by=approver)
    shop.work()
    assert ticket.refunds == [("9.00", "done")]


def test_a_replaced_parcel_is_not_also_refunded(shop, asks, approver):
    order = shop.customer().buys("40.00", [LAMP], status="dispatched", parcels=["lost"])

    asks(order, call("replace_item", order_id=order.id, item_ids=order.items)).approved_by(approver)

    assert asks(order, refund(order.payment, "40.00", "lost_parcel")).proposal is None


def test_an_address_and_a_word_to_a_seller_wait_for_an_approver(shop, asks, approver):
    order = shop.customer().buys("40.00", [LAMP | {"seller_id": "S"}], status="pending")
    ticket = asks(
        order,
        call("change_address", order_id=order.id, address="1 New Road"),
        call("message_seller", order_id=order.id, seller_id="S", text="Please wrap it."),
    )
    assert (ticket.status, Order.objects.get().address) == ("waiting_approval", "")

    assert (ticket.approved_by(approver).status, Order.objects.get().address) == (
        "resolved",
        "1 New Road",
    )


def test_by_default_a_person_cancels_and_only_then_do_refund_and_reply_follow(shop, asks, approver):
    order = shop.customer().buys("40.00", [LAMP], status="pending", shop="")
    ticket = asks(order, call("cancel_order", order_id=order.id))
    shop.time_passes(days=2)
    assert (shop.refunded, ticket.replies) == ([], [])

    claim_task(task_id=Task.objects.get().pk, by=approver)
    close_task(task_id=Task.objects.get().pk, happened=True, by=approver)
    shop.work()

    assert (ticket.refunds, len(ticket.replies)) == ([("40.00", "done")], 1)


@pytest.fixture
def warehouse(shop, settings):
    with OrderApi() as server:
        settings.SHOP_URL, settings.SHOP_SECRET = server.url, server.secret
        server.order = shop.customer().buys("40.00", [LAMP], status="pending", shop="http")
        server.orders[server.order.id] = server.state = {"status": "pending"}
        server.cancel = call("cancel_order", order_id=server.order.id)
        yield server


@pytest.mark.parametrize("way", ["done", "drop", "pending"])
def test_the_shops_own_api_cancels_once_before_any_refund(shop, asks, warehouse, way):
    warehouse.next_actions = [way]
    ticket = asks(warehouse.order, warehouse.cancel)
    assert bool(shop.refunded) == bool(ticket.replies) == (way == "done")

    for action in warehouse.actions.values():
        action["status"] = "done"
    shop.time_passes(minutes=5)

    assert (ticket.refunds, len(warehouse.carried_out)) == ([("40.00", "done")], 1)


@pytest.mark.parametrize("news", [{"packed": True}, {"status": "dispatched"}])
def test_an_order_that_has_left_meanwhile_is_not_refunded(shop, asks, warehouse, news):
    Order.objects.update(seen_at=ago())
    warehouse.state |= news

    ticket = asks(warehouse.order, warehouse.cancel)

    assert (ticket.status, shop.refunded, ticket.replies) == ("with_staff", [], [])


def test_tracking_comes_fresh_from_the_shop(shop, asks, claude, warehouse):
    parcel = {
        "id": "T1",
        "status": "in_transit",
        "updated_at": ago().isoformat(),
        "carrier": "Swift",
    }
    warehouse.state |= {"status": "dispatched", "parcels": [parcel]}
    claude.laps = [[call("track_parcel", order_id=warehouse.order.id)]]

    warehouse.order.buyer.writes("Where is it?")

    assert json.loads(last_results(claude)[0])["parcels"][0]["carrier"] == "Swift"


def test_a_lead_can_require_a_yes_to_the_stated_details(shop, asks, claude):
    shop.set_rules(needs_yes=True)
    order = shop.customer().buys("100.00", [LAMP, RUG])
    ticket = asks(order, returning(order, 0))
    assert "Items: Lamp" in ticket.replies[0]

    for words, item in (("Hmm", 0), ("Yes", 1)):
        claude.laps = [[returning(order, item), reply()]]
        ticket.adds(words)
    assert not Return.objects.exists()

    claude.laps = [[returning(order, 1), reply()]]
    ticket.adds("Yes please!")
    assert ("Rug" in ticket.replies[-1], Return.objects.count()) == (True, 1)


def sample(shop, name, number):
    sample_shops.load(name)
    Ticket.objects.exclude(pk=number).update(status="resolved")
    return Conversation(shop.writer(""), number)


def from_the_brief(request):
    order = brief_in(request)["orders"][-1]
    (item,), (fee,) = order["items"], brief_in(request)["findings"]
    asked = {"amount": item["paid_for_one"], "currency": "USD", "reason": "damaged"}
    return [
        call("issue_refund", payment_id=order["payments"][0], item_ids=[item["id"]], **asked),
        refund(fee["payment_id"], fee["amount"]),
        reply(f"We have refunded ${item['paid_for_one']} and ${fee['amount']} for {order['id']}."),
    ]


@pytest.mark.parametrize("with_model", [True, False])
def test_the_marketplace_handles_both_problems_in_one_proposal(shop, claude, settings, with_model):
    claude.triage["lane"], claude.laps = "orders", [from_the_brief]
    settings.ANTHROPIC_API_KEY *= with_model
    ticket = sample(shop, "marketplace", 6020)
    shop.work()

    evidence = str(ticket.proposal.evidence)
    assert "Borne by the seller Ashgrove Furniture" in evidence
    assert "leaving $9.95. Borne by the platform" in evidence
    assert [label for label, _ in ticket.proposal.evidence] == [
        *("Charge", "Records", "Account", "History", "Refund"),
        *("Records", "Refund"),
    ]
    assert ticket.approved_by(User.objects.get(username="lead")).refunds == [
        ("96.12", "done"),
        ("9.95", "done"),
    ]
    assert (len(claude.lap_requests), len(ticket.replies)) == (with_model, 1)
    assert Refund.objects.filter(borne_by="the platform").get().amount == usd("9.95")
    assert ticket.json["usage"]["tokens"] < 8000


def test_the_uk_shops_lost_parcel_waits_above_thirty_pounds(shop, claude):
    claude.triage["lane"] = "orders"
    ticket = sample(shop, "uk", 910)
    shop.work()

    assert ticket.proposal.verdict.rule == "£42.50 is above the automatic limit of £30.00."
    assert (
        ticket.approved_by(User.objects.get(username="lead")).refunds,
        len(claude.lap_requests),
    ) == ([("42.50", "done")], 1)


def test_someone_elses_order_looks_like_one_that_does_not_exist(shop, claude):
    claude.triage["lane"] = "orders"
    claude.laps = [
        [
            call(name, order_id=order)
            for name in ("get_order", "track_parcel", "cancel_order")
            for order in ("88231", "11111")
        ]
    ]
    sample(shop, "uk", 912)
    shop.work()

    assert set(last_results(claude)) == {"This customer has no such order."}
    assert "teapot" not in json.dumps(claude.requests)
