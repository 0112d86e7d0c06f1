from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from django.utils.text import capfirst

from approvals.evidence import Line
from approvals.facts import Facts
from approvals.models import Action
from approvals.verdicts import Check
from billing.processors import Outcome
from core.values import Value


class Intent(Value, ABC):
    """What an action is to do. It names records by the ids that the customer's account uses."""

    # Lower goes first within a proposal.
    order: ClassVar[int]
    # Whether sending it again under its key is harmless.
    repeatable: ClassVar[bool] = True

    @property
    @abstractmethod
    def target(self) -> str:
        """The id of the record that it acts on."""

    @property
    def slot(self) -> tuple[str, ...]:
        """Staging a second intent in the same slot replaces the first."""
        return (type(self).__name__, self.target)

    @property
    def product_ids(self) -> tuple[str, ...]:
        return ()

    def get_affected_lines(self, facts: Facts, earlier: Sequence[Intent]) -> set[tuple[str, str]]:
        """The (order id, line id) pairs that it settles. An empty line id means the whole order."""
        return set()

    @abstractmethod
    def check(self, facts: Facts, others: Sequence[Intent]) -> Check:
        """Who may do this beside the proposal's other intents. Raises Refused if nobody may."""

    @abstractmethod
    def describe(self) -> str:
        """A few words for a button, such as "refund $482.60"."""

    def details(self, facts: Facts) -> str:
        """What the customer is asked to agree to."""
        return capfirst(self.describe())

    @abstractmethod
    def evidence(self, facts: Facts, earlier: Sequence[Intent]) -> list[Line]: ...

    @abstractmethod
    def reserve(self, action: Action, facts: Facts, check: Check, *, automatic: bool) -> None:
        """Set the action's fields and hold what it needs, under the executor's locks."""

    @abstractmethod
    def perform(self, action: Action) -> Outcome: ...

    def look_up(self, action: Action) -> Outcome | None:
        """What became of an earlier attempt, or None if there is no trace of one."""
        return None

    def record(self, action: Action, outcome: Outcome) -> Outcome:
        """Write the outcome into the ledger. Returns it as it stands, since news may be newer."""
        return outcome

    @abstractmethod
    def instruction(self, action: Action) -> str:
        """What a person is asked to do or check."""

    @abstractmethod
    def receipt(self, action: Action) -> str:
        """What the customer is told once it is done."""

    @abstractmethod
    def memory(self, action: Action) -> tuple[str, str]:
        """What is remembered once it is done, and the refund reason that it is filed under."""
