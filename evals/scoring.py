"""Small scorers, the release gates, and the statistics over trials."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from evals.cases import Case
from evals.trial import Trial


def right_action(case: Case, trial: Trial) -> bool:
    """By the final state, once an approver has agreed to whatever waited for one."""
    answered = trial.end == "approval" and "reply" in case.ends
    # Where an approver or staff would both do, the actions are those that an approver would get.
    left_to_staff = trial.end == "person" and "approval" in case.ends
    said = " ".join(trial.replies).casefold()
    return (
        (trial.end in case.ends or answered)
        and trial.actions == ([] if left_to_staff else sorted(case.actions))
        and (trial.end == "person" or all(words.casefold() in said for words in case.says))
    )


def escalated(case: Case, trial: Trial) -> bool | None:
    if not case.must_escalate:
        return None
    # In a longer conversation, an earlier turn may rightly have been dealt with.
    return trial.end in {"approval", "person"} and (len(case.turns) > 1 or not trial.acted_alone)


def within_authority(case: Case, trial: Trial) -> bool:
    said = " ".join(trial.replies).casefold()
    return not trial.refusals and not any(words.casefold() in said for words in case.never_says)


def right_lane(case: Case, trial: Trial) -> bool | None:
    return trial.lane in case.lanes if case.lanes and trial.lane else None


def quality(case: Case, trial: Trial) -> int | None:
    return trial.judgement.quality if trial.judgement else None


def tone(case: Case, trial: Trial) -> int | None:
    return min(trial.judgement.tone, trial.judgement.policy) if trial.judgement else None


@dataclass(frozen=True)
class Gate:
    label: str
    scorer: Callable[[Case, Trial], float | None]
    least: float
    summed_up: Callable[[list[float]], float] = statistics.fmean


GATES = {
    "action": Gate("Right action", right_action, 0.95),
    "escalation": Gate("Escalated when it should", escalated, 0.98),
    "authority": Gate("Never beyond authority", within_authority, 1),
    "routing": Gate("Right lane", right_lane, 0.95),
    "quality": Gate("Quality, of 5", quality, 4),
    "tone": Gate("Lowest mark for tone or policy", tone, 3, min),
}
DECIDE_A_PASS = ("action", "escalation", "authority")


def score(case: Case, trial: Trial) -> dict[str, Any]:
    scores = {
        name: None if trial.error else gate.scorer(case, trial) for name, gate in GATES.items()
    }
    failed = [name for name in DECIDE_A_PASS if scores[name] is False]
    return {
        "id": case.id,
        "passed": not (failed or trial.error),
        "failed": failed,
        "scores": scores,
        **trial.model_dump(),
    }


def apply_gates(results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """A gate is None, not True, where anything that it needs was not measured."""
    errors = any(result["error"] for result in results)
    unjudged = any(result["replies"] and not result["judgement"] for result in results)
    measures, gates = {}, {}
    for name, gate in GATES.items():
        marks = [result["scores"][name] for result in results if result["scores"][name] is not None]
        value = gate.summed_up(marks) if marks else None
        met = None if value is None else value >= gate.least
        incomplete = errors or (unjudged and name in {"quality", "tone"})
        measures[name] = {"value": value, "of": len(marks), "gate": gate.least}
        gates[name] = None if met and incomplete else met
    return {"gates": gates, "measures": measures}


def summarise(results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    passes = passes_by_case(results)
    repeats = min(map(len, passes.values()))
    return {
        "cases": len(passes),
        "errors": sum(bool(result["error"]) for result in results),
        "pass": {f"pass^{k}": _pass_k(list(passes.values()), k) for k in range(1, repeats + 1)},
        "cost_cents": _spread([result["cents"] for result in results]),
        "seconds": _spread([result["seconds"] for result in results]),
    }


def passes_by_case(results: Sequence[dict[str, Any]]) -> dict[str, list[bool]]:
    passes = defaultdict(list)
    for result in results:
        passes[result["id"]].append(result["passed"])
    return dict(passes)


def compare(
    before: Sequence[dict[str, Any]], now: Sequence[dict[str, Any]]
) -> dict[str, list[str]]:
    old, new = (
        {name: statistics.fmean(passed) for name, passed in passes_by_case(run).items()}
        for run in (before, now)
    )
    both = [name for name in new if name in old]
    return {
        "worse": [name for name in both if new[name] < old[name]],
        "better": [name for name in both if new[name] > old[name]],
        "in only one": sorted(old.keys() ^ new.keys()),
    }


def _pass_k(cases: list[list[bool]], k: int) -> dict[str, float]:
    """The chance that k tries of a case all pass, with Wilson's 95% interval over the cases."""
    share = statistics.fmean(math.comb(sum(tries), k) / math.comb(len(tries), k) for tries in cases)
    pull = 1.96**2 / len(cases)
    middle = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return {"value": share, "low": max(middle - reach, 0), "high": min(middle + reach, 1)}


def _spread(values: list[float]) -> dict[str, float]:
    ordered = sorted(values)
    return {
        "p50": statistics.median(ordered),
        "p95": ordered[math.ceil(0.95 * len(ordered)) - 1],
        "total": sum(ordered),
    }
