import json
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from agent.models.guidance import Guidance
from approvals.models import Proposal
from billing.models import Customer
from tickets.models import Ticket


class Ending(models.TextChoices):
    REPLIED = "replied", "Proposed a reply"
    HANDED_OFF = "handed_off", "The agent asked for a person"
    WANTS_PERSON = "wants_person", "The customer asked for a person"
    TOPIC = "topic", "The message is on a topic that always goes to a person"
    THANKS = "thanks", "Closed without a reply: it only gives thanks"
    SPAM = "spam", "Closed without a reply: it is spam"
    INJECTION = "injection", "The message holds instructions aimed at the model"
    UNUSABLE = "unusable", "The model gave no usable answer"
    REPLY_REFUSED = "reply_refused", "The reply failed its check twice"
    REPEATED_CALL = "repeated_call", "The model repeated an identical call"
    TOOL_FAILED = "tool_failed", "A tool failed twice"
    LAP_LIMIT = "lap_limit", "The limit on laps was reached"
    TOKEN_LIMIT = "token_limit", "The conversation's token budget was used up"
    COST_LIMIT = "cost_limit", "The conversation's cost limit was reached"
    MODEL_ERROR = "model_error", "The model could not be used"
    UNAVAILABLE = "unavailable", "The model was not available"
    FELL_BACK = "fell_back", "The model failed twice, so the small one took over"
    AGENT_OFF = "agent_off", "The agent is turned off"
    SUPERSEDED = "superseded", "The ticket changed while the agent was working"
    RESTARTED = "restarted", "The model or the prompt changed, so another run took over"


class Run(models.Model):
    """One attempt to answer one revision of a ticket."""

    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="runs")
    customer = models.ForeignKey(
        Customer,
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="The account in its brief, if any.",
    )
    revision = models.IntegerField()
    model = models.CharField(blank=True, help_text="The large model. Empty: playbook rules.")
    brief = models.TextField(help_text="JSON: all that the run could see.")
    guidance = models.ForeignKey(Guidance, models.PROTECT, related_name="+", db_index=False)
    fallback = models.BooleanField(default=False, help_text="The small model stood in.")
    retried_step = models.IntegerField(null=True, help_text="The last call that was tried again.")
    started_at = models.DateTimeField(default=timezone.now, db_index=True)
    summary = models.TextField(blank=True, help_text="Of the turns that have left the window.")
    summarised_through = models.BigIntegerField(default=0, help_text="The last such message.")
    ending = models.CharField(choices=Ending, blank=True)
    conclusion = models.JSONField(null=True)
    # From its laps, once it has ended.
    tools = ArrayField(models.CharField(), default=list)
    microdollars = models.IntegerField(default=0)
    input_tokens = models.IntegerField(default=0)
    cached_tokens = models.IntegerField(default=0)
    proposal = models.OneToOneField(Proposal, models.PROTECT, null=True, related_name="run")

    class Meta:
        ordering = ["pk"]
        indexes = [
            models.Index(
                fields=["started_at"],
                condition=models.Q(conclusion__isnull=False),
                name="replayable",
            )
        ]

    def __str__(self) -> str:
        return f"Run {self.pk}"

    @property
    def cents(self) -> float:
        return self.microdollars / 10_000


class Lap(models.Model):
    """What one step added. Its JSON is kept as text: jsonb reorders keys, which breaks caching."""

    class Purpose(models.TextChoices):
        TRIAGE = "triage", "Triage"
        WORK = "work", "Lap"
        RESEARCH = "research", "Sub-agent's lap"
        FETCH = "fetch", "Outside tools"
        SCREEN = "screen", "Screen"
        SUMMARY = "summary", "Summary"
        CHECK = "check", "Reply check"
        RULES = "rules", "Playbook rules"

    run = models.ForeignKey(Run, models.CASCADE, related_name="laps", db_index=False)
    number = models.IntegerField()
    purpose = models.CharField(choices=Purpose)
    model = models.CharField(blank=True)
    request_digest = models.CharField(blank=True)
    stop_reason = models.CharField(blank=True)
    content = models.TextField()
    results = models.TextField(blank=True)
    input_tokens = models.IntegerField(default=0, help_text="With those read from or put in cache.")
    cached_tokens = models.IntegerField(default=0)
    output_tokens = models.IntegerField(default=0)
    microdollars = models.IntegerField(default=0)
    milliseconds = models.IntegerField(default=0)

    class Meta:
        ordering = ["run_id", "number"]
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="lap_once")]

    def __str__(self) -> str:
        return f"{self.get_purpose_display()} {self.number}"

    @property
    def is_failed_request(self) -> bool:
        """Whether the model was called and did not respond. Every response has a `stop_reason`."""
        return bool(self.model) and not self.stop_reason

    @property
    def blocks(self) -> list[dict[str, Any]]:
        return list(json.loads(self.content))

    @property
    def result_blocks(self) -> list[dict[str, Any]]:
        return list(json.loads(self.results or "[]"))

    @property
    def calls(self) -> list[dict[str, Any]]:
        return [block for block in self.blocks if block["type"] == "tool_use"]

    @property
    def exchanges(self) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Each call with its result, which is empty if the run stopped first."""
        results = {result.get("tool_use_id"): result for result in self.result_blocks}
        return [(call, results.get(call["id"], {})) for call in self.calls]

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.blocks if block["type"] == "text")

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cents(self) -> float:
        return self.microdollars / 10_000
