"""What one run has seen and staged so far."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agent.attachments import Block, file_blocks
from agent.brief import Brief
from agent.compact import as_json
from agent.injection import without_injections
from agent.showing import show_brief, show_thread
from agent.tape import Tape
from approvals.annex import Source
from approvals.gate import judge
from approvals.intents import AnyIntent
from approvals.reply_validation.context import ValidationContext
from approvals.verdicts import Tier
from billing.account import Account
from core.errors import Refused
from core.text import one_line
from memory.memories import Claim
from memory.search import Found
from tickets.lanes import Lane

if TYPE_CHECKING:
    from agent.toolbox import Tool


@dataclass
class Context:
    brief: Brief
    tape: Tape
    lane: Lane | None = None
    tools: list[Tool] = field(default_factory=list)
    thread_summary: str = ""
    intents: list[AnyIntent] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    # Whether the customer has just agreed, and what this run asks them to agree to.
    said_yes: bool = False
    stated: list[str] = field(default_factory=list)
    reply: str | None = None
    summary: str | None = None
    # By label: what a reply may rest on, and what this one does.
    sources: dict[str, Source] = field(default_factory=dict)
    cited: list[Source] = field(default_factory=list)
    # Text whose ids and dates a reply may repeat, though it backs no amount or link.
    quotable: list[str] = field(default_factory=list)
    page_texts: list[str] = field(default_factory=list)
    long_results: list[str] = field(default_factory=list)
    # Reasons for a person to read the reply.
    cautions: list[str] = field(default_factory=list)
    # What the gate would let nobody do.
    refusals: list[str] = field(default_factory=list)
    removed_lines: list[str] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        thread = self.brief.thread
        self.thread_summary = thread.summary
        self.quotable += [str(self.brief.ticket_id), thread.subject]
        self.quotable += [turn.full_text for turn in thread.turns]
        self.quotable += [file.text for file in thread.files]
        self.add_passages(self.brief.passages)

    @property
    def account(self) -> Account:
        return self.brief.facts.require_account()

    @property
    def ended(self) -> bool:
        return self.reply is not None or self.summary is not None

    @cached_property
    def shown_brief(self) -> Any:
        return self.scrubbed(show_brief(self.brief))

    @cached_property
    def files(self) -> list[Block]:
        return file_blocks(self.brief.thread.files)

    def ticket_turn(self, **more: object) -> str | list[Block]:
        """The customer's words and files, as a user turn's content."""
        words = as_json(show_thread(self.brief.thread, self.thread_summary) | more)
        return [*self.files, {"type": "text", "text": words}] if self.files else words

    def scrubbed(self, value: Any) -> Any:
        return without_injections(value, self.report_removed)

    def report_removed(self, line: str) -> None:
        self.removed_lines.append(one_line(line, 300))

    def add_passages(self, passages: Iterable[Found]) -> None:
        for passage in passages:
            text = self.scrubbed(f"{passage.text}\n{passage.url}".strip())
            self.sources[passage.label] = Source(
                label=f"{passage.label} {passage.document}", text=text, is_passage=True
            )

    def add_data(self, label: str, text: str) -> None:
        self.sources[f"data {len(self.sources)}"] = Source(label=label, text=text, is_data=True)

    def build_validation_context(self, sources: list[Source]) -> ValidationContext:
        texts = [*self.quotable, *self.page_texts, self.thread_summary, as_json(self.shown_brief)]
        return ValidationContext(
            facts=self.brief.facts,
            intents=self.intents,
            sources=sources,
            quotable_text="\n".join(texts),
            page_texts=self.page_texts,
        )

    def stage(self, *staged: AnyIntent) -> dict[str, str]:
        slots = {intent.slot for intent in staged}
        intents = [*(other for other in self.intents if other.slot not in slots), *staged]
        verdict = judge(self.brief.facts, intents, assume_live=True)
        if verdict.tier == Tier.NOBODY:
            self.refusals.append(verdict.rule)
            raise Refused(verdict.rule)
        self.intents = intents
        described = ", ".join(intent.describe() for intent in staged)
        return {"staged": described, "verdict": verdict.tier, "rule": verdict.rule}
