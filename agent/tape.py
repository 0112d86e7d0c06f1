"""Where a run's answers from outside come from: those already recorded, and then new ones."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from agent.compact import as_json
from agent.models import Ending, Lap
from agent.stops import Stop

type Request = dict[str, Any]
type Blocks = list[dict[str, Any]]


class Tape(ABC):
    def __init__(self, recorded: Iterable[Lap], *, model: str, small_model: str) -> None:
        self.laps = list(recorded)
        self.model, self.small_model = model, small_model
        self.position = 0
        self.unsaved: dict[int, Lap] = {}

    def ask(self, purpose: Lap.Purpose, request: Request) -> Lap:
        return self._next(purpose, request, lambda: self.new_lap(purpose, request))

    def fetch(self, calls: Blocks, run: Callable[[], Blocks]) -> Blocks:
        """The results of tools that look outside the brief."""
        return self._next(Lap.Purpose.FETCH, calls, lambda: self.new_fetch(run)).blocks

    def add(self, lap: Lap) -> None:
        self.laps.append(lap)
        lap.number = len(self.laps)
        self.unsaved[lap.number] = lap

    def add_results(self, lap: Lap, results: Blocks) -> None:
        if not lap.results:
            lap.results = as_json(results)
            self.unsaved[lap.number] = lap
        elif lap.result_blocks != results:
            self.departs(lap, f"the tools now answer {as_json(results)}")

    @abstractmethod
    def new_lap(self, purpose: Lap.Purpose, request: Request) -> Lap:
        """An answer beyond those recorded. Raises Stop if there is to be none."""

    def new_fetch(self, run: Callable[[], Blocks]) -> Lap:
        started = time.monotonic()
        content = as_json(run())
        return Lap(content=content, milliseconds=round((time.monotonic() - started) * 1000))

    @abstractmethod
    def departs(self, lap: Lap, how: str) -> None:
        """Today's code does not do what it did when the lap was recorded."""

    def _next(self, purpose: Lap.Purpose, request: object, make: Callable[[], Lap]) -> Lap:
        digest = hashlib.sha256(as_json(request).encode()).hexdigest()[:32]
        if self.position == len(self.laps):
            lap = make()
            lap.purpose, lap.request_digest = purpose, digest
            self.add(lap)
        lap = self.laps[self.position]
        if lap.purpose != purpose:
            self.departs(lap, f"it is now a {purpose.label.lower()}")
            raise Stop(Ending.UNUSABLE)
        if lap.request_digest != digest:
            self.departs(lap, "the request is not the one that was recorded")
        self.position += 1
        return lap
