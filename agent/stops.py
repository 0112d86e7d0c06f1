"""What interrupts a run."""

from agent.models import Ending


class Interruption(Exception):
    pass


class Stop(Interruption):
    """Ends a run before the model has finished."""

    def __init__(self, ending: Ending, detail: str = "") -> None:
        self.ending, self.detail = ending, detail


class ModelTrouble(Interruption):
    """The model gave no answer, through no fault of this ticket."""

    def __init__(self, said: str, *, seconds: int = 0) -> None:
        super().__init__(said)
        self.seconds = seconds


class Overloaded(ModelTrouble):
    pass


class RateLimited(ModelTrouble):
    pass


class NoAccess(ModelTrouble):
    """Only a person can put this right: a bad key, a spend cap, or no such model."""
