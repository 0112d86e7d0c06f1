"""The kinds of action. Every write that the agent or staff can ask for is one of these."""

from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from approvals.intents.cancel import CancelSubscription
from approvals.intents.orders import CancelOrder, ChangeAddress, MessageSeller
from approvals.intents.refund import IssueRefund
from approvals.intents.remote import CallTool
from approvals.intents.returns import ExchangeItems, ReplaceItem, StartReturn

type AnyIntent = Annotated[
    CallTool
    | CancelOrder
    | CancelSubscription
    | ChangeAddress
    | ExchangeItems
    | IssueRefund
    | MessageSeller
    | ReplaceItem
    | StartReturn,
    Field(discriminator="kind"),
]


def read_intent(stored: dict[str, Any]) -> AnyIntent:
    return _adapter().validate_python(stored)


@cache
def _adapter() -> TypeAdapter[AnyIntent]:
    return TypeAdapter(AnyIntent)


__all__ = [
    "AnyIntent",
    "CallTool",
    "CancelOrder",
    "CancelSubscription",
    "ChangeAddress",
    "ExchangeItems",
    "IssueRefund",
    "MessageSeller",
    "ReplaceItem",
    "StartReturn",
    "read_intent",
]
