from dataclasses import dataclass
from datetime import datetime

from billing.account import PaymentEntry
from billing.allocations import AllocationType
from billing.models import Reason
from core.money import Money

# Whether a fact that a proof needs is known, and what to tell an approver if it is not.
type Requirement = tuple[bool, str]


@dataclass(frozen=True)
class Finding:
    """Something in the records that makes up to `amount` of one payment refundable.

    A refund that spans an order's payments is one finding for each, with equal `keys`.
    """

    reason: Reason
    payment: PaymentEntry
    amount: Money
    # One sentence on what the records show.
    summary: str
    # The required facts that are missing, stale, conflicting or unexplained. It has no default, so
    # that no kind of finding is proven by omission.
    uncertainties: tuple[str, ...]
    # For a duplicate, the capture that stands.
    original: PaymentEntry | None = None
    # A subscription's renewal, which is refunded only together with its cancellation.
    renewal: bool = False
    # For part of an order: the items or the fee, and their allocation keys.
    item_ids: tuple[str, ...] = ()
    fee_id: str = ""
    keys: tuple[str, ...] = ()
    # When the order's or parcel's state that it rests on was reported.
    state_at: datetime | None = None

    @property
    def is_proven(self) -> bool:
        return not self.uncertainties

    @property
    def allocation_keys(self) -> tuple[str, ...]:
        return self.keys or (build_payment_key(self.payment, self.reason),)


def list_unmet(*requirements: Requirement) -> tuple[str, ...]:
    return tuple(explanation for is_known, explanation in requirements if not is_known)


def build_payment_key(payment: PaymentEntry, reason: Reason) -> str:
    """The allocation key of a refund that names no item or fee."""
    if reason == Reason.DUPLICATE:
        return AllocationType.DUPLICATE.build_key(payment.pk)
    if reason == Reason.SERVICE_FAILURE and payment.order_ref:
        return AllocationType.SERVICE.build_key(payment.pk)
    return AllocationType.PURCHASE.build_key(payment.pk)
