"""Allocation keys. A key identifies something that is refunded at most once."""

from enum import StrEnum, auto


class AllocationType(StrEnum):
    """The prefix of a key. The values are stored, here and in Stripe's metadata."""

    # One unit of an order's item.
    ITEM = auto()
    FEE = auto()
    # Everything that a payment bought.
    PURCHASE = auto()
    # A capture that should not have been made.
    DUPLICATE = auto()
    # Compensation for an order's service, which settles none of its lines.
    SERVICE = auto()

    def build_key(self, identifier: int | str) -> str:
        return f"{self}:{identifier}"

    @classmethod
    def from_key(cls, key: str) -> AllocationType:
        return cls(key.partition(":")[0])


# The types that give back the price of what was bought.
PRICE_TYPES = (AllocationType.ITEM, AllocationType.FEE, AllocationType.PURCHASE)
COMPENSATION_TYPES = (*PRICE_TYPES, AllocationType.SERVICE)
