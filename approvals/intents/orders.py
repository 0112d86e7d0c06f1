"""Actions that the shop carries out: cancelling an order, a new address, a word to a seller."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from approvals.evidence import Line
from approvals.facts import Facts
from approvals.intents.base import Intent
from approvals.models import Action
from approvals.preconditions import OrderState
from approvals.verdicts import Check, Tier
from billing.account import Account
from billing.entries import OrderEntry, find
from billing.ledger.statements import update_record
from billing.models import Customer, Order
from billing.processors import Outcome, Result
from billing.shops import shop_named
from core.errors import Refused
from core.formats import day


class ShopIntent(Intent):
    order: ClassVar[int] = 2

    kind: str
    order_id: str

    @property
    def target(self) -> str:
        return self.order_id

    @abstractmethod
    def ruling(self, facts: Facts, order: OrderEntry) -> tuple[Tier, str]: ...

    def check(self, facts: Facts, others: Sequence[Intent]) -> Check:
        order = facts.require_account().order(self.order_id)
        tier, rule = self.ruling(facts, order)
        state = OrderState(record_id=self.order_id, status=order.status)
        return Check(tier=tier, rule=rule, preconditions=(state,), order_pks=(order.pk,))

    def evidence(self, facts: Facts, earlier: Sequence[Intent]) -> list[Line]:
        order = facts.require_account().order(self.order_id)
        about = f"{order.amount}, placed {day(order.placed_at)}, {order.status.value}"
        return [("Order", f"{self.order_id}: {about}"), *self.particulars(facts, order)]

    def particulars(self, facts: Facts, order: OrderEntry) -> list[Line]:
        return []

    def details(self, facts: Facts) -> str:
        order = find(facts.require_account().orders, self.order_id)
        lines = (
            [f"{label}: {line}" for label, line in self.particulars(facts, order)] if order else []
        )
        return ". ".join([super().details(facts), *lines])

    def reserve(self, action: Action, facts: Facts, check: Check, *, automatic: bool) -> None:
        account = facts.require_account()
        action.order_id = next(iter(check.order_pks), None)
        asked = self.model_dump(mode="json", exclude={"kind", "products"})
        action.request = {"type": self.kind, "customer_id": account.external_id, **asked}

    def perform(self, action: Action) -> Outcome:
        return shop_named(action.order.shop if action.order else "").act(action.pk, action.request)

    def look_up(self, action: Action) -> Outcome | None:
        return shop_named(action.order.shop if action.order else "").find(action.pk)

    def memory(self, action: Action) -> tuple[str, str]:
        return f"Done: {self.describe()}.", ""

    def _update_order(self, action: Action, outcome: Outcome, **fields: Any) -> Outcome:
        if outcome.result == Result.DONE:
            update_record(Order, action.order_id, **fields)
        return outcome


class CancelOrder(ShopIntent):
    order: ClassVar[int] = 0

    kind: Literal["cancel_order"] = "cancel_order"
    reason: str = ""

    def ruling(self, facts: Facts, order: OrderEntry) -> tuple[Tier, str]:
        if order.status == Order.Status.CANCELLED:
            raise Refused(f"Order {self.order_id} is already cancelled.")
        if order.status != Order.Status.PENDING or order.parcel_entries:
            return Tier.PERSON, f"Order {self.order_id} has already been dispatched."
        # Our copy may be old, but nothing follows until the shop itself has confirmed.
        return Tier.AUTOMATIC, "An order may be cancelled before it is dispatched."

    def describe(self) -> str:
        return f"cancel order {self.order_id}"

    def record(self, action: Action, outcome: Outcome) -> Outcome:
        return self._update_order(action, outcome, status=Order.Status.CANCELLED)

    def instruction(self, action: Action) -> str:
        return f"Cancel order {self.order_id} if it has not left, but do not refund it yourself"

    def receipt(self, action: Action) -> str:
        return f"Order {self.order_id} is cancelled."


class ChangeAddress(ShopIntent):
    """Of an order or, without one, of the customer's account."""

    kind: Literal["change_address"] = "change_address"
    address: str

    @property
    def _whose(self) -> str:
        return f"order {self.order_id}" if self.order_id else "the account"

    def check(self, facts: Facts, others: Sequence[Intent]) -> Check:
        if not 0 < len(self.address) <= 500:
            raise Refused("Give the whole address, in 500 characters at most.")
        if self.order_id:
            return super().check(facts, others)
        facts.require_account()
        return Check(tier=Tier.APPROVAL, rule="A new address needs approval.")

    def ruling(self, facts: Facts, order: OrderEntry) -> tuple[Tier, str]:
        if order.status != Order.Status.PENDING:
            return Tier.PERSON, f"Order {self.order_id} is already {order.status.value}."
        return Tier.APPROVAL, "A new address needs approval."

    def describe(self) -> str:
        return f"change the address of {self._whose} to {self.address}"

    def evidence(self, facts: Facts, earlier: Sequence[Intent]) -> list[Line]:
        account = facts.require_account()
        before = (account.order(self.order_id) if self.order_id else account).address
        return [("Address", f"From {before or 'one that is not on file'}, to {self.address}")]

    def record(self, action: Action, outcome: Outcome) -> Outcome:
        if outcome.result == Result.DONE and not self.order_id:
            update_record(Customer, action.proposal.customer_id, address=self.address)
        return self._update_order(action, outcome, address=self.address)

    def instruction(self, action: Action) -> str:
        return f"Change the address of {self._whose} to {self.address}"

    def receipt(self, action: Action) -> str:
        return f"The address of {self._whose} is now {self.address}."


class MessageSeller(ShopIntent):
    kind: Literal["message_seller"] = "message_seller"
    seller_id: str
    text: str

    @property
    def slot(self) -> tuple[str, ...]:
        return (*super().slot, self.seller_id)

    def ruling(self, facts: Facts, order: OrderEntry) -> tuple[Tier, str]:
        if self.seller_id not in order.sellers or not 0 < len(self.text) <= 2000:
            raise Refused("Name one of the order's sellers, and write 2,000 characters at most.")
        return Tier.APPROVAL, "A message to a seller needs approval."

    def describe(self) -> str:
        return f"write to the seller of order {self.order_id}"

    def particulars(self, facts: Facts, order: OrderEntry) -> list[Line]:
        return [
            ("Message", f"To {_seller_name(facts.require_account(), self.seller_id)}: {self.text}")
        ]

    def instruction(self, action: Action) -> str:
        return f"Send seller {self.seller_id} this about order {self.order_id}: “{self.text}”"

    def receipt(self, action: Action) -> str:
        return ""


def _seller_name(account: Account, seller_id: str) -> str:
    seller = find(account.sellers, seller_id)
    return seller.name if seller else seller_id
