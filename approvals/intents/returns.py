"""Actions that settle some of an order's items: a return, a replacement, an exchange."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import ClassVar, Literal

from django.utils import timezone

from approvals.evidence import Line, describe_uncertainties
from approvals.facts import Facts
from approvals.intents.base import Intent
from approvals.intents.orders import ShopIntent
from approvals.jobs import SETTLE_RETURN
from approvals.models import Action
from approvals.preconditions import build_refund_preconditions
from approvals.verdicts import Check, Tier
from approvals.windows import get_return_error, get_window_error
from billing.accounts.settlement import Settlement
from billing.entries import ItemEntry, OrderEntry, ProductEntry, find
from billing.models import Order, Parcel, Return
from billing.prices import prices_of
from billing.processors import Outcome, Result
from billing.units import get_available_units
from core.errors import Refused
from core.formats import count, day
from core.money import Money


class ItemsIntent(ShopIntent):
    return_kind: ClassVar[Return.Kind]

    item_ids: tuple[str, ...]

    @property
    def slot(self) -> tuple[str, ...]:
        return (*super().slot, *sorted(self.item_ids))

    def get_affected_lines(self, facts: Facts, earlier: Sequence[Intent]) -> set[tuple[str, str]]:
        return {(self.order_id, item_id) for item_id in self.item_ids}

    def units(self, facts: Facts, order: OrderEntry) -> tuple[str, ...]:
        if not self.item_ids:
            raise Refused("Name at least one item.")
        return get_available_units(facts.require_account(), order, self.item_ids)

    def items(self, facts: Facts, order: OrderEntry) -> list[ItemEntry]:
        return [order.item_of(unit) for unit in self.units(facts, order)]

    def particulars(self, facts: Facts, order: OrderEntry) -> list[Line]:
        paid = prices_of(order).of(self.units(facts, order))
        return [("Items", f"{self._names(facts, order)}, for which {paid} was paid")]

    def reserve(self, action: Action, facts: Facts, check: Check, *, automatic: bool) -> None:
        super().reserve(action, facts, check, automatic=automatic)
        order = facts.require_account().order(self.order_id)
        held = Return.objects.create(
            order_id=order.pk,
            key=action.pk,
            kind=self.return_kind,
            units=self.units(facts, order),
            due_at=timezone.now() + timedelta(days=facts.rules.send_back_days),
        )
        action.subject = f"{held}, for {self._names(facts, order)}"
        action.request |= {"return_id": held.external_id}
        if self.comes_back(order):
            by = f"It must reach us by {day(held.due_at)}."
            action.instructions = f"{facts.rules.return_instructions} {by}".strip()

    def comes_back(self, order: OrderEntry) -> bool:
        return True

    def record(self, action: Action, outcome: Outcome) -> Outcome:
        held = Return.objects.filter(key=action.pk)
        if outcome.result == Result.FAILED:
            held.delete()
        elif outcome.result == Result.DONE and not action.instructions:
            now = timezone.now()
            held.update(status=Return.Status.RECEIVED, received_at=now, due_at=now)
            SETTLE_RETURN.enqueue(str(action.pk))
        return outcome

    def instruction(self, action: Action) -> str:
        return f"For order {self.order_id}, set up {self.return_kind.label} {action.subject}"

    def receipt(self, action: Action) -> str:
        return f"Your {self.return_kind.label} is {action.subject}. {action.instructions}".strip()

    def memory(self, action: Action) -> tuple[str, str]:
        return f"Order {self.order_id}: set up {self.return_kind.label} {action.subject}.", ""

    def _names(self, facts: Facts, order: OrderEntry) -> str:
        names = Counter(item.name for item in self.items(facts, order))
        return ", ".join(
            f"{number} of {name}" if number > 1 else name for name, number in names.items()
        )

    def _not_returnable(self, facts: Facts, order: OrderEntry) -> str | None:
        reasons = (get_return_error(facts, order, item) for item in self.items(facts, order))
        return next(filter(None, reasons), None)


class StartReturn(ItemsIntent):
    return_kind: ClassVar[Return.Kind] = Return.Kind.REFUND

    kind: Literal["start_return"] = "start_return"

    def ruling(self, facts: Facts, order: OrderEntry) -> tuple[Tier, str]:
        if missed := self._not_returnable(facts, order):
            return Tier.PERSON, missed
        return Tier.AUTOMATIC, "A return may be started within its window."

    def describe(self) -> str:
        return f"start a return of {count(len(self.item_ids), 'item')} from order {self.order_id}"


class ReplaceItem(ItemsIntent):
    return_kind: ClassVar[Return.Kind] = Return.Kind.REPLACEMENT

    kind: Literal["replace_item"] = "replace_item"

    def ruling(self, facts: Facts, order: OrderEntry) -> tuple[Tier, str]:
        lost = {one.external_id for one in order.parcel_entries if one.status == Parcel.Status.LOST}
        for item in self.items(facts, order):
            if item.parcel_ref in lost or (lost and not item.parcel_ref):
                continue
            if (arrival := order.arrival(item)) is None:
                return Tier.PERSON, f"The records show {item.name} as neither delivered nor lost."
            if missed := get_window_error(facts, "damaged", since=arrival):
                return Tier.PERSON, missed
        return Tier.APPROVAL, "A replacement needs approval."

    def check(self, facts: Facts, others: Sequence[Intent]) -> Check:
        check = super().check(facts, others)
        if settlement := self._get_settlement(facts):
            states = (*check.preconditions, *build_refund_preconditions(settlement))
            payment_pks = tuple(payment.pk for payment in settlement.payments)
            return check.model_copy(update={"preconditions": states, "payment_pks": payment_pks})
        return check

    def evidence(self, facts: Facts, earlier: Sequence[Intent]) -> list[Line]:
        settlement = self._get_settlement(facts)
        uncertainties = settlement.find_uncertainties() if settlement else ()
        return [*super().evidence(facts, earlier), *describe_uncertainties(uncertainties)]

    def _get_settlement(self, facts: Facts) -> Settlement | None:
        account = facts.require_account()
        payments = account.payments_for(account.order(self.order_id))
        return Settlement(account, payments) if payments else None

    def comes_back(self, order: OrderEntry) -> bool:
        return False

    def describe(self) -> str:
        return f"replace {count(len(self.item_ids), 'item')} of order {self.order_id}"


class ExchangeItems(ItemsIntent):
    """Before dispatch the order is changed. After delivery the old items come back first."""

    return_kind: ClassVar[Return.Kind] = Return.Kind.EXCHANGE

    kind: Literal["exchange_items"] = "exchange_items"
    new_product_ids: tuple[str, ...]
    # The old and new products, as code found them in the catalogue.
    products: tuple[ProductEntry, ...]

    @property
    def product_ids(self) -> tuple[str, ...]:
        return tuple(product.external_id for product in self.products)

    def ruling(self, facts: Facts, order: OrderEntry) -> tuple[Tier, str]:
        if facts.products and not set(self.products) <= set(facts.products):
            raise Refused("The catalogue has changed since this was drafted.")
        self.difference(facts, order)
        if order.status != Order.Status.PENDING and (missed := self._not_returnable(facts, order)):
            return Tier.PERSON, missed
        return Tier.APPROVAL, "An exchange needs approval."

    def difference(self, facts: Facts, order: OrderEntry) -> Money:
        """By list prices. Money back shrinks with a discount, and never passes what was paid."""
        if len(self.new_product_ids) != len(self.item_ids):
            raise Refused("Give one new product for each item.")
        items = self.items(facts, order)
        new = sum(
            self._new_for(item, name).amount.minor
            for item, name in zip(items, self.new_product_ids, strict=True)
        )
        listed, paid = (
            sum(item.amount.minor for item in items),
            prices_of(order).of(self.units(facts, order)),
        )
        more = new - listed if new >= listed else -((listed - new) * paid.minor // listed)
        return Money(more, paid.currency)

    def comes_back(self, order: OrderEntry) -> bool:
        return order.status != Order.Status.PENDING

    def describe(self) -> str:
        return f"exchange {count(len(self.item_ids), 'item')} of order {self.order_id}"

    def particulars(self, facts: Facts, order: OrderEntry) -> list[Line]:
        pairs = zip(self.items(facts, order), self.new_product_ids, strict=True)
        new = [self._new_for(item, name) for item, name in pairs]
        names = "; ".join(f"{one.name} {one.options} at {one.amount}" for one in new)
        return [
            *super().particulars(facts, order),
            ("For", f"{names}. {_owing(self.difference(facts, order))}"),
        ]

    def reserve(self, action: Action, facts: Facts, check: Check, *, automatic: bool) -> None:
        super().reserve(action, facts, check, automatic=automatic)
        more = self.difference(facts, facts.require_account().order(self.order_id))
        Return.objects.filter(key=action.pk).update(
            new_products=self.new_product_ids, difference=more.minor
        )
        action.request |= {
            "amount_due": max(more, Money(0, more.currency)).plain,
            "currency": more.currency,
        }
        action.subject += f". {_owing(more)}".removesuffix(".")

    def instruction(self, action: Action) -> str:
        return f"{super().instruction(action)}. New products: {', '.join(self.new_product_ids)}"

    def _new_for(self, item: ItemEntry, product_id: str) -> ProductEntry:
        old, new = find(self.products, item.product_ref), find(self.products, product_id)
        if not (old and new and new.family and old.family == new.family and new != old):
            raise Refused(f"{product_id[:50]} is not another variant of {item.name}.")
        if not new.available or new.amount.currency != item.amount.currency:
            raise Refused(f"{product_id} is not available.")
        return new


def _owing(more: Money) -> str:
    if more.minor < 0:
        return f"The difference of {Money(-more.minor, more.currency)} is refunded afterwards."
    return f"The difference of {more} is to be paid." if more else "The price is the same."
