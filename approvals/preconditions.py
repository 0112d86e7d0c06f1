"""The state that an authorization rests on. An approval holds only while that is unchanged."""

from typing import Annotated, Literal

from pydantic import Field

from billing.accounts.settlement import Settlement
from billing.models import Order
from core.money import Money
from core.values import Value


class PaymentState(Value):
    type: Literal["payment"] = "payment"
    record_id: str
    refunded: Money
    disputed: bool

    def describe(self) -> str:
        disputed = " and is disputed" if self.disputed else ""
        return f"Payment {self.record_id} has {self.refunded} refunded{disputed}."


class CreditState(Value):
    type: Literal["credit"] = "credit"
    total: Money

    def describe(self) -> str:
        return f"The customer has received {self.total} in credits that may be for this."


class OrderState(Value):
    type: Literal["order"] = "order"
    record_id: str
    status: Order.Status

    def describe(self) -> str:
        return f"Order {self.record_id} is {self.status.value}."


type Precondition = Annotated[PaymentState | CreditState | OrderState, Field(discriminator="type")]


def build_refund_preconditions(settlement: Settlement) -> tuple[Precondition, ...]:
    """The state of whatever has been made good. A payment without refunds or a dispute has none."""
    states: list[Precondition] = [
        PaymentState(
            record_id=payment.external_id, refunded=payment.refunded, disputed=payment.disputed
        )
        for payment in settlement.payments
        if payment.refunded or payment.disputed
    ]
    if amounts := [amount for amount, _ in settlement.credits]:
        states.append(CreditState(total=sum(amounts[1:], start=amounts[0])))
    return tuple(states)
