"""One conversation with a model that has tools. Its transcript only grows."""

from collections import Counter
from dataclasses import dataclass, field

from django.conf import settings

from agent import prompts
from agent.calls import run_calls
from agent.compact import as_json
from agent.context import Context
from agent.models import Ending, Lap
from agent.stops import Stop
from agent.tape import Blocks, Request
from agent.toolbox import Tool

CACHED = {"cache_control": {"type": "ephemeral"}}
# Asking again would end the same way.
FINAL = ("refusal", "model_context_window_exceeded")


@dataclass
class Window:
    purpose: Lap.Purpose
    model: str
    system: str
    tools: list[Tool]
    messages: Blocks
    seen: Counter[str] = field(default_factory=Counter)
    asked_again: bool = False

    def take_a_lap(self, context: Context) -> str | None:
        """Call the model and run its tool calls. Returns a sub-agent's final text, or None."""
        lap = context.tape.ask(self.purpose, self.request())
        spoke = lap.stop_reason == "end_turn" and lap.text.strip()
        if spoke and self.purpose == Lap.Purpose.RESEARCH:
            return lap.text
        acts = lap.stop_reason == "tool_use" and lap.calls
        if acts:
            self._refuse_repeats(lap)
        results = run_calls(context, self.tools, lap.calls) if acts else self._ask_again(lap)
        context.tape.add_results(lap, results)
        if not context.ended:
            _refuse_second_failures(context)
        # Anything else may end in half a call, which the API would not take back.
        if acts or (spoke and not lap.calls):
            self.messages.append({"role": "assistant", "content": lap.blocks})
        self.messages.append({"role": "user", "content": lap.result_blocks})
        return None

    def request(self) -> Request:
        return {
            "model": self.model,
            "max_tokens": 8000,
            "output_config": {"effort": "medium"},
            "system": [{"type": "text", "text": self.system, **CACHED}],
            "tools": [tool.definition for tool in self.tools],
            "messages": list(self.messages),
            # Writing to the cache costs extra, and most runs end after their first lap.
            **(CACHED if len(self.messages) > 3 else {}),
        }

    def _ask_again(self, lap: Lap) -> Blocks:
        if self.asked_again or lap.stop_reason in FINAL:
            raise Stop(Ending.UNUSABLE, f"It stopped with {lap.stop_reason}.")
        self.asked_again = True
        return [{"type": "text", "text": prompts.ASK_AGAIN.format(lap.stop_reason)}]

    def _refuse_repeats(self, lap: Lap) -> None:
        for call in lap.calls:
            if call["name"] not in {"send_reply", "hand_off"}:
                given = call["input"]
                key = as_json(
                    [call["name"], sorted(given.items()) if isinstance(given, dict) else given]
                )
                self.seen[key] += 1
                if self.seen[key] > settings.MAX_IDENTICAL_CALLS:
                    raise Stop(Ending.REPEATED_CALL, f"It called {call['name'][:60]} again.")


def _refuse_second_failures(context: Context) -> None:
    for name, failures in context.failures.items():
        if failures > 1 and name == "send_reply":
            raise Stop(Ending.REPLY_REFUSED)
        if failures > 1:
            raise Stop(Ending.TOOL_FAILED, f"The tool was {name[:60]}.")
