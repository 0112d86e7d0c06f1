import json
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from approvals.evidence import Line
from approvals.facts import Facts
from approvals.intents.base import Intent
from approvals.models import Action
from approvals.remote import NoAnswer, call_tool
from approvals.verdicts import Check, Tier
from billing.processors import Outcome, Result
from core.errors import Refused


class CallTool(Intent):
    """A call to an MCP tool that may change something."""

    order: ClassVar[int] = 5
    repeatable: ClassVar[bool] = False

    kind: Literal["call_tool"] = "call_tool"
    tool_pk: int
    digest: str
    name: str
    arguments: dict[str, Any]

    @property
    def target(self) -> str:
        return f"{self.name} {json.dumps(self.arguments, ensure_ascii=False, sort_keys=True)}"

    def check(self, facts: Facts, others: Sequence[Intent]) -> Check:
        facts.require_account()
        return Check(tier=Tier.APPROVAL, rule="A tool that may change something needs approval.")

    def describe(self) -> str:
        return f"run {self.name}"

    def evidence(self, facts: Facts, earlier: Sequence[Intent]) -> list[Line]:
        return [("Tool", f"{self.target}, for customer {facts.require_account().external_id}")]

    def reserve(self, action: Action, facts: Facts, check: Check, *, automatic: bool) -> None:
        action.subject = facts.require_account().external_id

    def perform(self, action: Action) -> Outcome:
        try:
            call_tool(self.tool_pk, self.digest, self.arguments, customer_id=action.subject)
        except NoAnswer as error:
            return Outcome(Result.UNKNOWN, detail=str(error))
        except Refused as error:
            return Outcome(Result.FAILED, detail=str(error))
        return Outcome(Result.DONE)

    def instruction(self, action: Action) -> str:
        return f"Run {self.target} for customer {action.subject}"

    def receipt(self, action: Action) -> str:
        return ""

    def memory(self, action: Action) -> tuple[str, str]:
        return f"Ran {self.name}.", ""
