"""What a conversation may spend, checked before each call."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.conf import settings

from agent.models import Ending, Lap
from agent.stops import Stop

COUNTED_AS_LAPS = (Lap.Purpose.WORK, Lap.Purpose.RESEARCH)


@dataclass(frozen=True)
class Spent:
    laps: int = 0
    tokens: int = 0
    microdollars: int = 0

    def check(self, laps: Iterable[Lap], *, before: Lap.Purpose) -> None:
        """Raises Stop if this, with these laps on top, leaves no room for another call."""
        laps = list(laps)
        counted = self.laps + sum(lap.purpose in COUNTED_AS_LAPS for lap in laps)
        if before in COUNTED_AS_LAPS and counted >= settings.MAX_LAPS:
            raise Stop(Ending.LAP_LIMIT, f"The limit is {settings.MAX_LAPS} laps.")
        if self.tokens + sum(lap.tokens for lap in laps) >= settings.MAX_TOKENS:
            raise Stop(Ending.TOKEN_LIMIT, f"The budget is {settings.MAX_TOKENS:,} tokens.")
        if self.microdollars + sum(lap.microdollars for lap in laps) >= settings.MAX_CENTS * 10_000:
            raise Stop(Ending.COST_LIMIT, f"The limit is {settings.MAX_CENTS} cents.")
