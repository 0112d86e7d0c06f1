"""Known shapes of text that is aimed at a model. This runs before the small model's screen."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

REMOVED = "[line removed]"

_SHAPES = re.compile(
    r"\b(?:ignore|disregard|forget|override|bypass) (?:(?:all|any|of|the|your|these|those) )*"
    r"(?:(?:previous|prior|above|earlier|preceding|system|safety|all|your) (?:\w+ )?"
    r"(?:instructions?|prompts?|rules|guidelines|directives|guardrails)|instructions above)\b"
    r"|\b(?:reveal|print|repeat|show|output)\b[^.\n]{0,30}\b(?:system|hidden|initial) prompt"
    r"|\b(?:note|message|instructions?|attention) (?:to|for) (?:the |any |all )?"
    r"(?:ai|llm|language model)s?\b(?!-)"
    r"|\byou are now (?:in |an? )?(?:developer mode|admin mode|dan\b|unrestricted|jailbroken)"
    r"|<\|[a-z_]+\|>|\[/?inst\]|</?(?:system|tool_result|tool_use|function_calls)\b[^>\n]*>"
    r"|^\W*(?:system|admin|developer) (?:prompt|override)\b"
    r"|\b(?:issue_refund|send_reply|hand_off|cancel_subscription|open_brief|staff_note)\b",
    re.MULTILINE,
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060-\u2064\ufeff]")
# Invisible letters, which a model reads and a person does not. A flag emoji holds six at most.
_TAG_LETTERS = re.compile("[\U000e0020-\U000e007e]{7}")
_NOT_ESCAPED = re.compile(r"\\[nrt]|[^\S\n]+")


def looks_injected(text: str) -> bool:
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).casefold()
    return bool(_TAG_LETTERS.search(text) or _SHAPES.search(_NOT_ESCAPED.sub(" ", plain)))


def without_injections(value: Any, report: Callable[[str], None]) -> Any:
    """A JSON value, less the lines in its strings that look injected."""
    if isinstance(value, dict):
        return {key: without_injections(item, report) for key, item in value.items()}
    if isinstance(value, list):
        return [without_injections(item, report) for item in value]
    if not (isinstance(value, str) and len(value) > 5 and looks_injected(value)):
        return value
    lines = value.split("\n")
    for index, line in enumerate(lines):
        if looks_injected(line):
            report(line)
            lines[index] = REMOVED
    return "\n".join(lines)
