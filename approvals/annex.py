"""What goes with a draft reply, apart from its actions."""

from core.values import Value
from memory.memories import Claim


class Source(Value):
    """Text from outside the ledger that a reply may rest on."""

    label: str
    text: str
    # In a system's answer any number may be an amount. In prose, "30 days" does not back "$30".
    is_data: bool = False
    # A reply that lists citations rests only on the policy passages that it lists.
    is_passage: bool = False


class Annex(Value):
    sources: tuple[Source, ...] = ()
    # Remembered once the reply has gone out.
    claims: tuple[Claim, ...] = ()
    # Actions, as JSON, that the reply asks the customer to agree to.
    stated: tuple[str, ...] = ()
