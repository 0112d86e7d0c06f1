from agent.models.guidance import Guidance, Topic
from agent.models.runs import Ending, Lap, Run
from agent.models.spend import ModelCharge

__all__ = ["Ending", "Guidance", "Lap", "ModelCharge", "Run", "Topic"]
