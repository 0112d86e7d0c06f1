"""The model's tools. None takes a customer: the context binds each to the ticket's."""

from functools import cache
from importlib import import_module

from django.conf import settings

from agent.brief import Brief
from agent.toolbox import REGISTERED, Kind, Tool
from agent.tools.remote import build_mcp_tools
from tickets.lanes import Lane

MODULES = ("billing", "orders", "library", "working", "ending")


def tools_for(brief: Brief, lane: Lane) -> list[Tool]:
    return [
        tool
        for tool in (*local_tools(), *build_mcp_tools(brief.setup.remote_tools, lane))
        if tool.is_offered(brief, lane) and not (brief.fallback and tool.kind == Kind.STAGED)
    ]


def local_tools() -> list[Tool]:
    _load(tuple(settings.TOOL_MODULES))
    # In a fixed order, since the prompt cache depends on it.
    return sorted(REGISTERED, key=lambda tool: (tool.kind, tool.name))


@cache
def _load(added: tuple[str, ...]) -> None:
    for module in (*(f"{__name__}.{name}" for name in MODULES), *added):
        import_module(module)
