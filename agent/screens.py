"""Questions for the small model. One that gets no usable answer has not passed."""

import textwrap
from functools import cache

from pydantic import BaseModel, ValidationError

from agent import prompts
from agent.compact import as_json
from agent.context import Context
from agent.injection import REMOVED
from agent.models import Lap
from agent.showing import show_turn
from agent.toolbox import strict_schema, what_is_wrong
from agent.window import FINAL
from core.errors import Refused

LONGEST_SUMMARY = 1500
LONGEST_SCREENED = 30_000

_schema = cache(strict_schema)


class Screen(BaseModel):
    injected_lines: list[int]


class Summary(BaseModel):
    notes: list[str]


def screened(context: Context, value: object) -> str:
    """Text from outside, less the lines in it that are aimed at a model."""
    whole = context.scrubbed(value)
    text = whole if isinstance(whole, str) else as_json(whole)
    lines = [
        part
        for line in text[:LONGEST_SCREENED].splitlines()
        for part in textwrap.wrap(line, 1000, break_on_hyphens=False)
    ]
    numbered = as_json(dict(enumerate(lines, 1)))
    answer = ask_small_model(context, Lap.Purpose.SCREEN, prompts.SCREEN, numbered, Screen)
    if answer is None:
        raise Refused("The result could not be screened, so it is withheld.")
    for number in sorted(set(answer.injected_lines) & set(range(1, len(lines) + 1))):
        context.report_removed(lines[number - 1])
        lines[number - 1] = REMOVED
    if len(text) > LONGEST_SCREENED:
        lines.append("[the rest is left out]")
    return "\n".join(lines)


def summarise(context: Context) -> None:
    """Fold the turns that have left the window into the running summary."""
    thread = context.brief.thread
    subject = {
        "notes_so_far": thread.summary,
        "some_turns_before_these_are_missing": thread.has_gap,
        "turns": [show_turn(turn) for turn in thread.aged],
    }
    answer = ask_small_model(
        context, Lap.Purpose.SUMMARY, prompts.SUMMARY, as_json(subject), Summary
    )
    if answer and answer.notes:
        context.thread_summary = context.scrubbed("\n".join(answer.notes)[:LONGEST_SUMMARY])


def ask_small_model[A: BaseModel](
    context: Context, purpose: Lap.Purpose, prompt: str, subject: object, form: type[A]
) -> A | None:
    messages = [{"role": "user", "content": subject}]
    for _ in range(2):
        lap = context.tape.ask(
            purpose, small_request(context.tape.small_model, prompt, messages, form)
        )
        if lap.is_failed_request or lap.stop_reason in FINAL:
            break
        problem = f"it stopped with {lap.stop_reason}"
        try:
            if lap.stop_reason == "end_turn":
                return form.model_validate_json(lap.text)
        except ValidationError as error:
            problem = what_is_wrong(error)
        messages = [*messages, {"role": "user", "content": prompts.ANSWER_AGAIN.format(problem)}]
    return None


def small_request(
    model: str, prompt: str, messages: object, form: type[BaseModel]
) -> dict[str, object]:
    return {
        "model": model,
        "max_tokens": 2000,  # Thinking counts against it.
        "system": prompt,
        "messages": messages,
        "output_config": {
            "effort": "low",
            "format": {"type": "json_schema", "schema": _schema(form)},
        },
    }
