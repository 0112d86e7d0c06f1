"""Runs a ticket's runs again on their stored briefs. Nothing is written, sent or paid."""

from collections.abc import Callable
from dataclasses import dataclass

from agent.brief import Brief
from agent.compact import as_json
from agent.conclusions import Conclusion
from agent.context import Context
from agent.loop import converse
from agent.models import Ending, Lap, Run
from agent.playbooks import follow_playbooks
from agent.runs import VOID
from agent.stops import Stop
from agent.tape import Blocks, Request, Tape
from core.errors import Refused
from evals.variations import DryTape, Purse, Variation

# Endings that came from outside the loop, which a replay can only take as given.
IMPOSED = (
    Ending.LAP_LIMIT,
    Ending.TOKEN_LIMIT,
    Ending.COST_LIMIT,
    Ending.MODEL_ERROR,
    Ending.UNAVAILABLE,
    Ending.AGENT_OFF,
)


class RecordedTape(Tape):
    def __init__(self, run: Run) -> None:
        laps = list(run.laps.all())
        super().__init__(laps, model=run.model, small_model=laps[0].model if laps else "")
        self.ending = Ending(run.ending)
        self.departures: list[str] = []

    def new_lap(self, purpose: Lap.Purpose, request: Request) -> Lap:
        if self.ending in IMPOSED:
            raise Stop(self.ending)
        self.departures.append(f"It now asks for a further {purpose.label.lower()}.")
        if purpose == Lap.Purpose.CHECK:
            # The reply waited then, so nobody checked it. The gate's verdict is what is asked for.
            passed = [{"type": "text", "text": as_json({"claims": [], "unsafe_notes": []})}]
            return Lap(stop_reason="end_turn", content=as_json(passed))
        raise Stop(Ending.UNUSABLE)

    def new_fetch(self, run: Callable[[], Blocks]) -> Lap:
        return self.new_lap(Lap.Purpose.FETCH, {})

    def departs(self, lap: Lap, how: str) -> None:
        self.departures.append(f"Step {lap.number}: {how}.")


@dataclass(frozen=True)
class Live:
    model: str
    purse: Purse
    from_lap: int = 1


@dataclass(frozen=True)
class Replay:
    run: Run
    recorded: Conclusion
    conclusion: Conclusion
    cents: float
    # Where the way to the outcome differs, which a new prompt alone will cause.
    departures: list[str]

    @property
    def sides(self) -> dict[str, tuple[str, str]]:
        then, now = _shown(self.recorded), _shown(self.conclusion)
        return {name: (then[name], now[name]) for name in then}

    @property
    def differences(self) -> list[str]:
        # A lever pulled during the last call overrides what the loop concluded.
        overridden = self.recorded.ending == Ending.AGENT_OFF
        return [
            f"{name}: was {then!r}, now {now!r}"
            for name, (then, now) in self.sides.items()
            if then != now and (name == "actions" or not overridden)
        ]


def replay_ticket(
    ticket_id: int, variation: Variation | None = None, live: Live | None = None
) -> list[Replay]:
    runs = Run.objects.filter(ticket=ticket_id, conclusion__isnull=False).exclude(ending__in=VOID)
    replays = [
        _replay(run, variation or Variation(), live) for run in runs.prefetch_related("laps")
    ]
    if not replays:
        raise Refused(f"There is no finished run of a ticket {ticket_id} to replay.")
    return replays


def _replay(run: Run, variation: Variation, live: Live | None) -> Replay:
    brief = variation.applied_to(Brief.model_validate_json(run.brief))
    recorded, tape = Conclusion.model_validate(run.conclusion), RecordedTape(run)
    if live:
        kept = [_for_reuse(lap) for lap in tape.laps if lap.number < live.from_lap and run.model]
        dry = DryTape(kept, model=live.model, purse=live.purse)
        now = converse(Context(brief, dry))
        return Replay(run, recorded, now, sum(lap.cents for lap in dry.laps), [])
    context = Context(brief, tape)
    now = converse(context) if run.model else follow_playbooks(context)
    return Replay(run, recorded, now, run.cents, tape.departures)


def _for_reuse(lap: Lap) -> Lap:
    """Thinking is signed over the prompt and the tools' answers, either of which may now differ."""
    blocks = [block for block in lap.blocks if "thinking" not in block["type"]]
    fields = {
        name: getattr(lap, name)
        for name in ("number", "purpose", "model", "stop_reason", "microdollars")
    }
    return Lap(content=as_json(blocks), **fields)


def _shown(conclusion: Conclusion) -> dict[str, str]:
    return {
        "ending": conclusion.ending.value,
        "actions": "; ".join(f"{one.describe()} ({one.target})" for one in conclusion.intents),
        "verdict": conclusion.tier.value,
        "reply": conclusion.reply,
    }
