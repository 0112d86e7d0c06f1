"""A reply's claims as data. Code and the small model both produce them."""

from enum import StrEnum, auto

from pydantic import ConfigDict

from core.values import Value


class ClaimType(StrEnum):
    REFUND = auto()
    CANCELLATION = auto()
    RETURN = auto()
    REPLACEMENT = auto()
    ADDRESS_CHANGE = auto()
    ESCALATION = auto()
    SHIPMENT = auto()
    DELIVERY = auto()
    RETURN_DEADLINE = auto()
    RETURN_WINDOW = auto()
    DISCOUNT = auto()
    POLICY = auto()
    OTHER = auto()


class ClaimStatus(StrEnum):
    NEW = auto()  # "I've just refunded"
    RECENT = auto()  # "I've refunded"
    COMPLETED = auto()  # "was refunded"
    IN_PROGRESS = auto()  # "is on its way"
    PROMISED = auto()  # "we will refund"
    ESTIMATED = auto()  # "should arrive by"
    CONDITIONAL = auto()  # "once it is back, we will refund"


class ObjectType(StrEnum):
    UNSPECIFIED = ""
    ORDER = auto()
    SUBSCRIPTION = auto()


class ReplyClaim(Value):
    """One statement of a reply. An empty field means that the reply does not say."""

    # The small model must fill in every field: an omitted amount would go unverified.
    model_config = ConfigDict(
        json_schema_extra=lambda schema: schema.update(required=list(schema["properties"]))
    )

    text: str
    type: ClaimType
    status: ClaimStatus = ClaimStatus.COMPLETED
    object_type: ObjectType = ObjectType.UNSPECIFIED
    object_ids: tuple[str, ...] = ()
    # Text that `find_amounts` and `find_dates` parse, such as "12.96 USD" and "2027-01-08".
    amounts: tuple[str, ...] = ()
    date: str = ""
    is_whole_payment: bool = False
    # The durations and percentages that a policy statement gives, and the source text behind it.
    quantities: tuple[int, ...] = ()
    policy_quote: str = ""
