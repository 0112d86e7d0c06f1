"""What the gate answers."""

from enum import StrEnum, auto

from approvals.preconditions import Precondition
from core.money import Money
from core.values import Value


class Tier(StrEnum):
    """Who may act, from the least care to the most."""

    AUTOMATIC = auto()
    APPROVAL = auto()
    PERSON = auto()
    NOBODY = auto()

    @property
    def rank(self) -> int:
        return list(Tier).index(self)


class Ruling(Value):
    tier: Tier
    rule: str


class Check(Ruling):
    """The ruling on one action by itself, before amounts are added up against limits."""

    amount: Money | None = None
    on_word: bool = False
    # A refund's index among the parts of one that spans payments.
    part_index: int = 0
    preconditions: tuple[Precondition, ...] = ()
    # What to refetch before acting.
    payment_pks: tuple[int, ...] = ()
    subscription_pks: tuple[int, ...] = ()
    order_pks: tuple[int, ...] = ()


class Verdict(Ruling):
    needs_lead: bool = False
    checks: tuple[Check, ...] = ()
    # Reasons for care that come from how the proposal was drafted, not from the records.
    cautions: tuple[Ruling, ...] = ()
    versions: dict[str, int] = {}
