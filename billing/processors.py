"""A processor moves money. Each is one small class, named in settings.PROCESSORS."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache

from django.conf import settings
from django.utils.module_loading import import_string

from billing.account import InvoiceEntry, PaymentEntry
from billing.models import Payment, Refund, Subscription
from core.money import Money


class Result(StrEnum):
    DONE = auto()
    # The processor has accepted it and has not finished.
    PENDING = auto()
    # A person has to do it.
    BY_HAND = auto()
    # It certainly did not happen, and will not.
    FAILED = auto()
    # It may have happened.
    UNKNOWN = auto()


@dataclass(frozen=True)
class Outcome:
    result: Result
    reference: str = ""
    detail: str = ""


class Processor(ABC):
    """Methods are called outside any transaction. Raise TryLater if nothing was sent or learnt."""

    # The receipt's sentence on when the money arrives.
    arrival = (
        "It goes back to your original payment method and should arrive in 5 to 10 business days."
    )

    def refetch_payment(self, payment: Payment) -> None:  # noqa: B027
        """Bring our copy of the payment, its refunds and its dispute up to date."""

    def refetch_subscription(self, subscription: Subscription) -> None:  # noqa: B027
        """Bring our copy of the subscription up to date."""

    def describe_invoice_correction(
        self, invoice: InvoiceEntry, *, payment: PaymentEntry, amount: Money, original_label: str
    ) -> str:
        """The title of the staff task that follows a refund of `amount` for a duplicate invoice."""
        is_full_refund = amount == payment.amount == invoice.amount
        correction = "Void" if is_full_refund else f"Record a refund of {amount} on"
        return f"{correction} invoice {invoice.label}, which duplicates {original_label}"

    @abstractmethod
    def refund(self, refund: Refund) -> Outcome:
        """Make the refund, at most once for its `key`."""

    @abstractmethod
    def find_refund(self, refund: Refund) -> Outcome | None:
        """What became of an earlier attempt, or None if the processor has no trace of one."""

    @abstractmethod
    def cancel_subscription(self, subscription: Subscription, *, now: bool) -> Outcome:
        """Cancel it now or at the period's end. Doing so again must be harmless."""


class Manual(Processor):
    """Staff do it, from a task."""

    arrival = "We have paid it, and it should arrive in 5 to 10 business days."

    def refund(self, refund: Refund) -> Outcome:
        return Outcome(Result.BY_HAND)

    def find_refund(self, refund: Refund) -> Outcome:
        return Outcome(Result.BY_HAND)

    def cancel_subscription(self, subscription: Subscription, *, now: bool) -> Outcome:
        return Outcome(Result.BY_HAND)


class Sandbox(Processor):
    """Everything succeeds, and no money moves."""

    arrival = (
        "This is a sandbox refund: no money moved. A real one arrives in 5 to 10 business days."
    )

    def refund(self, refund: Refund) -> Outcome:
        return Outcome(Result.DONE)

    def find_refund(self, refund: Refund) -> None:
        return None

    def cancel_subscription(self, subscription: Subscription, *, now: bool) -> Outcome:
        return Outcome(Result.DONE)


def get_exempt_processors() -> tuple[str, ...]:
    """The names of those that move no money themselves, and so are used before going live.

    Matched by exact class: a subclass, or another class under the name "manual", may move money.
    """
    exempt_paths = {f"{__name__}.{exempt.__name__}" for exempt in (Manual, Sandbox)}
    return tuple(name for name, path in settings.PROCESSORS.items() if path in exempt_paths)


@cache
def processor(name: str) -> Processor:
    instance: Processor = import_string(settings.PROCESSORS[name])()
    return instance
