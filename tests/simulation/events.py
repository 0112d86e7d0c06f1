"""Generates histories. Each event changes both the shop's records and what the shop has earned."""

import math
from datetime import timedelta

from tests.simulation.model import (
    FIRST_ROUND_AT,
    Charge,
    Credit,
    Fee,
    History,
    Invoice,
    Item,
    KeyPolicy,
    Order,
    Parcel,
    Purchase,
    Refund,
    Timeline,
)

PLAN_NAMES = ["Team plan", "Gift card", "Course ticket", "Credit pack"]
ITEM_NAMES = ["Lamp", "Kettle", "Rug", "Mug", "Chair"]
# Few prices, so that unrelated payments often have equal amounts. Each takes a 10% discount exactly.
PRICES = [1500, 2000, 4000, 4000, 6000, 11000]
BETWEEN_ROUNDS_AT = FIRST_ROUND_AT + timedelta(days=1)
DAY_SECONDS = 86_400


def generate_history(rng, ids, *, key_policy, uses_stripe):
    purchases = [
        PurchaseGenerator(rng, ids, key_policy, uses_stripe).generate_purchase(plan_name)
        for plan_name in rng.sample(PLAN_NAMES, rng.choice([1, 1, 2, 2, 3]))
    ]
    return History(next(ids), key_policy, purchases)


class PurchaseGenerator:
    def __init__(self, rng, ids, key_policy, uses_stripe):
        self.rng, self.ids, self.key_policy, self.uses_stripe = rng, ids, key_policy, uses_stripe
        self.purchase = Purchase()
        # The time of the latest event.
        self.time = None

    def generate_purchase(self, plan_name):
        self.run_one_of(
            (lambda: self.buy_plan(plan_name), 38),
            (self.buy_goods, 54),
            (lambda: self.pay_standing_order(plan_name), 8),
        )
        self.compensate()
        return self.purchase

    # Random draws

    def draw_boolean(self, probability):
        return self.rng.random() < probability

    def run_one_of(self, *weighted_events):
        events, weights = zip(*weighted_events, strict=True)
        if event := self.rng.choices(events, weights)[0]:
            event()

    def draw_seconds(self, minimum, maximum):
        """Log-uniform, so that short gaps are as well covered as long ones."""
        return int(math.exp(self.rng.uniform(math.log(minimum), math.log(maximum))))

    def set_start_time(self, min_days, max_days):
        age = self.rng.randint(min_days * DAY_SECONDS, max_days * DAY_SECONDS)
        self.time = FIRST_ROUND_AT - timedelta(seconds=age)

    def advance_time(self, seconds=None):
        """By `seconds`, or else by a random part of the time left until the first round."""
        if seconds is None:
            seconds = (FIRST_ROUND_AT - self.time).total_seconds() * self.rng.uniform(0.1, 0.5)
        self.time += timedelta(seconds=int(seconds))
        return self.time

    # Bookkeeping

    def record_event(self, name):
        self.purchase.events.append(name)

    def add_earned_amount(self, amount, at=None):
        earned_amounts = self.purchase.earned_amounts
        previous_amount = earned_amounts[-1][1] if earned_amounts else 0
        earned_amounts.append((at or self.time, previous_amount + amount))

    def clear_earned_amount(self, at=None):
        amount = self.purchase.earned_amounts[-1][1]
        self.add_earned_amount(-amount, at)
        return amount

    def create_key(self):
        return "" if self.key_policy == KeyPolicy.NONE else f"key-{next(self.ids)}"

    def create_invoice(self, amount, description, account_index=0):
        invoice = Invoice(next(self.ids), account_index, amount, self.time, description)
        self.purchase.invoices.append(invoice)
        return invoice

    def create_charge(self, amount, description, *, status="captured", key=None, **fields):
        charge = Charge(
            number=next(self.ids),
            account_index=fields.pop("account_index", 0),
            amount=amount,
            created_at=self.time,
            description=description,
            idempotency_key=self.create_key() if key is None else key,
            statuses=Timeline([(self.time, status)]),
            **fields,
        )
        self.purchase.charges.append(charge)
        return charge

    def create_order(self, items, **fields):
        statuses = Timeline([(self.time, "pending")])
        order = Order(next(self.ids), self.time, statuses, items, **fields)
        self.purchase.orders.append(order)
        return order

    def create_parcel(self, order, items):
        parcel = Parcel(next(self.ids), Timeline([(self.time, "in_transit")]))
        order.parcels.append(parcel)
        for item in items:
            item.parcels.append((self.time, parcel))
        return parcel

    def copy_items(self, items, *, is_free=False):
        return [
            Item(next(self.ids), item.name, 0 if is_free else item.price, item.quantity)
            for item in items
        ]

    # Paying

    def pay(self, amount, description, **references):
        """One checkout, with the mishaps that it can have."""

        def decline():
            self.record_event("decline")
            for _ in range(self.rng.choice([1, 1, 2])):
                self.create_charge(amount, description, status="declined", **references)
                self.advance_time(self.draw_seconds(10, 400))

        def void():
            self.record_event("void")
            charge = self.create_charge(amount, description, **references)
            voided_at = self.time + (FIRST_ROUND_AT - self.time) * self.rng.uniform(0.05, 0.7)
            charge.statuses.append((voided_at.replace(microsecond=0), "voided"))
            self.advance_time(self.draw_seconds(10, 400))

        self.run_one_of((None, 83), (decline, 12), (void, 5))
        charge = self.create_charge(amount, description, **references)
        if self.draw_boolean(0.17):
            self.double_click(charge)
        return charge

    def double_click(self, original):
        reuses_key = self.key_policy == KeyPolicy.PER_CHECKOUT
        if reuses_key and self.uses_stripe:
            return  # Stripe answers a repeated key with the first charge.
        self.record_event("double_click")
        # The median is 10 s. About 2% fall within one second, and 1% take over two minutes.
        self.advance_time(self.rng.lognormvariate(math.log(10), 1.1))
        invoice = original.invoice
        if invoice and invoice.amount == original.amount and self.draw_boolean(0.6):
            invoice = self.create_invoice(invoice.amount, invoice.description)
        self.create_charge(
            original.amount,
            original.description,
            key=original.idempotency_key if reuses_key else None,
            order=original.order,
            invoice=invoice,
            instalment_label=original.instalment_label,
        )
        debts = self.purchase.debts
        debts["duplicate"] = debts.get("duplicate", 0) + original.amount
        if self.uses_stripe and invoice and invoice is original.invoice:
            self.record_event("overpayment_credited")  # Stripe does this by itself.
            self.purchase.credits.append(
                Credit(next(self.ids), original.amount, self.time, invoice)
            )

    def pay_instalments(self, amount, description, **references):
        self.record_event("instalments")
        deposit = amount * self.rng.choice([30, 50, 50]) // 100
        self.create_charge(deposit, description, instalment_label="1 of 2", **references)
        self.advance_time(self.draw_seconds(30, 2 * DAY_SECONDS))
        references["instalment_label"] = "2 of 2"
        if self.draw_boolean(0.2):
            self.record_event("chargeback")
            charge = self.create_charge(amount - deposit, description, **references)
            charge.disputed_at = self.advance_time()
            self.advance_time(self.draw_seconds(60, 3600))
            if self.uses_stripe:
                references["invoice"] = None  # A dispute leaves Stripe's invoice paid.
        self.create_charge(amount - deposit, description, **references)

    # Purchases without goods

    def buy_plan(self, name):
        self.record_event("plan")
        self.set_start_time(4, self.rng.choice([25, 25, 70]))
        price, has_invoices = self.rng.choice(PRICES), self.draw_boolean(0.6)
        invoice = self.create_invoice(price, name) if has_invoices else None
        self.add_earned_amount(price)

        def buy_again(account_index):
            self.record_event("merged_accounts" if account_index else "repeat_purchase")
            self.create_charge(price, name, invoice=invoice)
            gap_seconds = self.draw_seconds(30, self.rng.choice([900, 2 * DAY_SECONDS]))
            self.advance_time(gap_seconds)
            second = self.create_invoice(price, name, account_index) if has_invoices else None
            self.create_charge(price, name, invoice=second, account_index=account_index)
            self.add_earned_amount(price)
            if not account_index:
                self.purchase.repeat_gap_seconds = gap_seconds

        self.run_one_of(
            (lambda: self.pay(price, name, invoice=invoice), 70),
            (lambda: self.pay_instalments(price, name, invoice=invoice), 10 * has_invoices),
            (lambda: buy_again(0), 14),
            (lambda: buy_again(1), 7),
        )

    def pay_standing_order(self, name):
        """Several periods are paid under one order or invoice, which states one period's price."""
        self.record_event("standing_order")
        period_days, period_count = self.rng.choice([1, 7, 30]), self.rng.randint(2, 4)
        elapsed_days = period_days * (period_count - 1)
        self.set_start_time(elapsed_days + 3, elapsed_days + 9)
        price, order, invoice = self.rng.choice(PRICES), None, None
        if self.draw_boolean(0.6):
            order = self.create_order([Item(next(self.ids), "Coffee box", price, 1)])
            order.statuses.append((self.time, "dispatched"))
        else:
            invoice = self.create_invoice(price, name)
        # Some shops record a parcel only when something goes wrong with it.
        tracks_every_parcel = self.draw_boolean(0.6)
        for index in range(period_count):
            if index:
                self.advance_time(period_days * DAY_SECONDS)
                if invoice and self.uses_stripe:
                    invoice = self.create_invoice(price, name)  # Stripe invoices each period.
            self.create_charge(price, name, order=order, invoice=invoice)
            self.add_earned_amount(price)
            if order and tracks_every_parcel and index < period_count - 1:
                delivered_at = self.time + timedelta(hours=20)
                self.create_parcel(order, []).statuses.append((delivered_at, "delivered"))
        if order and self.draw_boolean(0.5):
            self.record_event("lost_parcel")
            self.create_parcel(order, []).statuses.append((self.advance_time(), "lost"))
            self.add_earned_amount(-price)
            self.purchase.debts["lost_parcel"] = price
        elif order and self.draw_boolean(0.4):
            self.record_event("standing_order_ended")
            order.statuses.append((self.advance_time(), "cancelled"))

    # Purchases of goods

    def buy_goods(self):
        self.record_event("goods")
        self.set_start_time(5, self.rng.choice([16, 16, 16, 45]))
        items = [
            Item(next(self.ids), name, self.rng.choice(PRICES), self.rng.choice([1, 1, 1, 2]))
            for name in self.rng.sample(ITEM_NAMES, self.rng.choice([1, 1, 2, 3]))
        ]
        order = self.create_order(items, discount_percent=self.rng.choice([0, 0, 10]))
        is_split = len(items) > 1 and self.draw_boolean(0.5)
        shipments = [items[:1], items[1:]] if is_split else [items]
        if self.draw_boolean(0.4):
            fee_count = len(shipments) if self.draw_boolean(0.5) else 1
            order.fees = [Fee(next(self.ids), "Delivery", 495) for _ in range(fee_count)]
        self.add_earned_amount(order.amount)
        if len(order.fees) == len(shipments) == 1 and self.draw_boolean(0.12):
            self.record_event("fee_charged_twice")
            order.fees.append(Fee(next(self.ids), "Delivery", 495))
        description = self.rng.choice(["Online store", f"Order {order.number}"])
        self.run_one_of(
            (lambda: self.pay(order.amount, description, order=order), 86),
            (lambda: self.pay_instalments(order.amount, description, order=order), 14),
        )
        self.run_one_of(
            (None, 85),
            (lambda: self.buy_add_on(order, description), 10),
            (lambda: self.order_again(order, description), 5),
        )
        self.run_one_of(
            (None, 5),
            (lambda: self.ship(order, shipments), 78),
            (lambda: self.cancel(order, shipments), 17),
        )

    def buy_add_on(self, order, description):
        """It is charged under the order's id, and the order's total is left as it was."""
        self.record_event("add_on")
        self.advance_time(min(self.draw_seconds(30, 2 * DAY_SECONDS), self.get_seconds_left() / 2))
        amount = self.rng.choice([500, 1200, 2500])
        self.create_charge(amount, self.rng.choice([description, "Express upgrade"]), order=order)
        self.add_earned_amount(amount)

    def get_seconds_left(self):
        return (FIRST_ROUND_AT - self.time).total_seconds()

    def order_again(self, order, description):
        """A second, identical order, which is delivered."""
        self.record_event("repeat_order")
        self.advance_time(self.draw_seconds(30, 900))
        fees = [Fee(next(self.ids), "Delivery", 495) for _ in order.fees[:1]]
        items = self.copy_items(order.items)
        second = self.create_order(items, fees=fees, discount_percent=order.discount_percent)
        description = description.replace(str(order.number), str(second.number))
        self.create_charge(second.amount, description, order=second)
        self.add_earned_amount(second.amount)
        second.statuses.append((self.advance_time(), "delivered"))

    def reverse_sale(self, order, at=None):
        """The customer gets nothing of `order`. Returns the amount that is no longer earned."""
        other_amount = sum(other.amount for other in self.purchase.orders if other is not order)
        amount = self.clear_earned_amount(at) - other_amount
        self.add_earned_amount(other_amount, at)
        return amount

    def cancel(self, order, shipments):
        self.record_event("cancellation")
        order.statuses.append((self.advance_time(), "cancelled"))
        amount = self.reverse_sale(order)
        if self.draw_boolean(0.5):
            self.record_event("reinstatement")
            order.statuses.append((self.advance_time(), "pending"))
            self.add_earned_amount(amount)
            if self.draw_boolean(0.4):
                self.ship(order, shipments)

    def ship(self, order, shipments):
        order.statuses.append((self.advance_time(), "dispatched"))
        parcels = [self.create_parcel(order, items) for items in shipments]
        for parcel in parcels[1:]:
            parcel.statuses.append((self.advance_time(), "delivered"))
        self.run_one_of(
            (lambda: self.deliver(order, parcels[0]), 62),
            (lambda: self.lose_parcel(order, parcels[0], shipments[0]), 38),
        )

    def deliver(self, order, parcel):
        parcel.statuses.append((self.advance_time(), "delivered"))
        order.statuses.append((self.time, "delivered"))
        if self.draw_boolean(0.25):
            self.record_event("damage")
            self.purchase.damaged_item = self.rng.choice(order.items)
            self.add_earned_amount(-order.get_value([self.purchase.damaged_item]))

    def lose_parcel(self, order, parcel, items):
        is_late = self.draw_boolean(0.1)
        lost_at = BETWEEN_ROUNDS_AT if is_late else self.advance_time()
        parcel.statuses.append((lost_at, "lost"))
        is_whole_order = len(items) == len(order.items)
        if is_whole_order:
            amount = self.reverse_sale(order, lost_at)
        else:
            amount = order.get_value(items)
            self.add_earned_amount(-amount, lost_at)

        def leave_owed():
            self.record_event("lost_parcel")
            self.purchase.debts["lost_parcel"] = amount
            if is_whole_order and not is_late and self.draw_boolean(0.15):
                self.record_event("lost_order_closed")
                order.statuses.append((BETWEEN_ROUNDS_AT, "cancelled"))

        def misreport():
            self.record_event("misreported_loss")
            self.add_earned_amount(amount)
            self.purchase.misreported_amount = amount + sum(fee.amount for fee in order.fees[1:])

        def find():
            self.record_event("parcel_found")
            status = self.rng.choice(["in_transit", "delivered"])
            parcel.statuses.append((self.advance_time(), status))
            self.add_earned_amount(amount)

        def resend():
            self.record_event("parcel_resent")
            self.advance_time()
            replacement = self.create_parcel(order, items if self.draw_boolean(0.4) else [])
            self.add_earned_amount(amount)
            if self.draw_boolean(0.6):
                replacement.statuses.append((self.advance_time(), "delivered"))
                if self.draw_boolean(0.7):
                    order.statuses.append((self.time, "delivered"))

        def resend_as_free_order():
            self.record_event("parcel_resent_as_free_order")
            self.advance_time()
            note = f"Replacement for order {order.number}"
            replacement = self.create_order(self.copy_items(items, is_free=True), note=note)
            self.create_parcel(replacement, replacement.items)
            replacement.statuses.append((self.time, "dispatched"))
            self.add_earned_amount(amount)

        if is_late:
            leave_owed()
        else:
            self.run_one_of(
                (leave_owed, 58),
                (misreport, 2),
                (find, 13),
                (resend, 21),
                (resend_as_free_order, 6),
            )

    # Compensation outside the product

    def compensate(self):
        """Staff or the bank return money: usually what is owed, sometimes a gesture."""
        owed_amount = self.purchase.get_owed_amount(FIRST_ROUND_AT)
        if not self.draw_boolean(0.35 if owed_amount > 0 else 0.06):
            return
        charges = [
            charge for charge in self.purchase.charges if charge.get_net_amount(FIRST_ROUND_AT) > 0
        ]
        charge = self.rng.choice(charges)
        amount = self.rng.choice([owed_amount] * 3 + [owed_amount // 2]) if owed_amount > 0 else 500
        self.advance_time()

        def refund():
            self.record_event("manual_refund")
            charge.refunds.append(Refund(next(self.ids), min(amount, charge.amount), self.time))

        def credit():
            self.record_event("manual_credit")
            self.purchase.credits.append(Credit(next(self.ids), amount, self.time, charge.invoice))

        def charge_back():
            self.record_event("chargeback")
            charge.disputed_at = self.time

        self.run_one_of((refund, 55), (credit, 22), (charge_back, 23))
