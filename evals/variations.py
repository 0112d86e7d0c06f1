"""What an experiment changes in a run, and the tape on which it asks the model again."""

from argparse import ArgumentParser
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from django.conf import settings

from agent.brief import Brief
from agent.budget import Spent
from agent.live import model_in_use
from agent.models import Ending, Guidance, Lap
from agent.setup import GuidanceEntry
from agent.spending import is_spend_cap_reached, record_model_charge
from agent.stops import ModelTrouble, Stop
from agent.tape import Request, Tape
from core.documents import decoded
from core.errors import Refused
from core.levers import check_model_id
from core.models import Levers
from core.money import Money


def add_model_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", default="", help="in place of the large model")
    parser.add_argument(
        "--prompt",
        default="",
        help="the lead's instructions: a version's number, `current`, or a file of text",
    )


def guidance_from(prompt: str) -> GuidanceEntry:
    current = GuidanceEntry.model_validate(Guidance.current())
    if prompt in {"", "current"}:
        return current
    if prompt.isdecimal() and (version := Guidance.objects.filter(pk=int(prompt)).first()):
        return GuidanceEntry.model_validate(version)
    if Path(prompt).is_file():
        return current.model_copy(
            update={"instructions": decoded(Path(prompt).read_bytes()).strip()}
        )
    raise Refused(f"{prompt} is neither a version of the instructions nor a file.")


def live_model(chosen: str) -> str:
    check_model_id(chosen)
    if model := model_in_use(chosen or Levers.current().pinned_model):
        return model
    raise Refused("Asking the model takes ANTHROPIC_API_KEY or INTERLOCK_MODEL_PROVIDER.")


@dataclass(frozen=True)
class Variation:
    guidance: GuidanceEntry | None = None
    # The automatic limit, in major units of each currency that has limits.
    limit: str = ""

    @classmethod
    def of(cls, *, prompt: str, limit: str) -> Self:
        if limit and Money.parse(limit, "KWD").minor < 0:
            raise Refused("A limit cannot be below zero.")
        return cls(guidance_from(prompt) if prompt else None, limit)

    def applied_to(self, brief: Brief) -> Brief:
        changes: dict[str, Any] = {}
        if self.guidance:
            changes["setup"] = brief.setup.model_copy(update={"guidance": self.guidance})
        if self.limit:
            limits = {
                currency: limit.model_copy(
                    update={"automatic": Money.parse(self.limit, currency).minor}
                )
                for currency, limit in brief.facts.limits.items()
            }
            changes["facts"] = brief.facts.model_copy(update={"limits": limits})
        return brief.model_copy(update=changes)


class CapReached(Refused):
    pass


@dataclass
class Purse:
    cents: float
    spent: float = 0


class DryTape(Tape):
    """Asks the real model, after any laps that it is given, and stores only the cost."""

    def __init__(self, kept: list[Lap], *, model: str, purse: Purse) -> None:
        super().__init__(kept, model=model, small_model=settings.SMALL_MODEL)
        self.purse = purse

    def new_lap(self, purpose: Lap.Purpose, request: Request) -> Lap:
        from agent.claude import ask_claude

        if self.purse.spent >= self.purse.cents:
            raise CapReached(
                f"Stopped at the cap of {self.purse.cents:g} cents. Raise --max-cents."
            )
        if is_spend_cap_reached(levers := Levers.current()):
            raise CapReached(
                f"Stopped at the daily spend cap of ${levers.daily_dollars}. Raise it under Levers."
            )
        Spent().check(self.laps, before=purpose)
        try:
            lap = record_model_charge(ask_claude(request))
        except ModelTrouble as trouble:
            raise Stop(Ending.UNAVAILABLE, str(trouble)) from trouble
        self.purse.spent += lap.cents
        return lap

    def departs(self, lap: Lap, how: str) -> None:
        """Departing is the point."""
