from approvals.models.authority import Limit, Rules
from approvals.models.proposals import Action, Proposal, Review, Task
from approvals.models.remote import RemoteTool, ToolServer

__all__ = ["Action", "Limit", "Proposal", "RemoteTool", "Review", "Rules", "Task", "ToolServer"]
