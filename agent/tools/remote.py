"""An MCP tool as the model sees it: without the argument that names the customer."""

import json
import re
from collections.abc import Iterable
from typing import Any

from agent.brief import Brief
from agent.context import Context
from agent.setup import RemoteEntry
from agent.toolbox import REGISTERED, Kind, Tool
from approvals.intents import CallTool
from approvals.remote import CUSTOMER_ARGUMENTS, bind_customer, call_tool
from approvals.tool_schemas import COMPOSITION_KEYWORDS, find_schema_error, flatten_schema
from core.errors import Refused
from tickets.lanes import Lane

MAX_NAME_LENGTH = 64


class McpTool(Tool):
    def __init__(self, entry: RemoteEntry, name: str) -> None:
        self.entry, self.lanes, self.name = entry, entry.lanes, name
        self.kind = Kind.OUTSIDE if entry.read_only else Kind.STAGED
        self.server_schema = json.loads(entry.takes)
        schema = flatten_schema(entry.takes)
        # An unbound customer argument inside a branch would let the model choose the customer.
        nested = set(CUSTOMER_ARGUMENTS) - set(self.server_schema.get("properties", {}))
        hidden = {entry.customer_argument} if entry.customer_argument else nested
        for argument in hidden:
            schema.get("properties", {}).pop(argument, None)
        self.schema = schema | {
            "type": "object",
            "required": [one for one in schema.get("required", []) if one not in hidden],
            "additionalProperties": False,
        }
        self.definition = {
            "name": self.name,
            "description": entry.description[:2000]
            + ("" if entry.read_only else " (It is staged.)"),
            "input_schema": self.schema,
        }

    def is_offered(self, brief: Brief, lane: Lane) -> bool:
        return lane in self.lanes and brief.facts.account is not None

    def __call__(self, context: Context, given: Any) -> object:
        entry, customer_id = self.entry, context.account.external_id
        _validate_arguments(given, self.schema)
        if self.server_schema.keys() & COMPOSITION_KEYWORDS:
            bound = bind_customer(given, entry.takes, entry.customer_argument, customer_id)
            _validate_arguments(bound, self.server_schema)
        if entry.read_only:
            return call_tool(entry.pk, entry.digest, given, customer_id=customer_id, read_only=True)
        return context.stage(
            CallTool(tool_pk=entry.pk, digest=entry.digest, name=self.name, arguments=given)
        )


def build_mcp_tools(entries: Iterable[RemoteEntry], lane: str) -> list[McpTool]:
    """The usable tools of `lane`, under unique names: a duplicate would fail every request."""
    tools, used_names = [], {tool.name for tool in REGISTERED}
    for entry in entries:
        if lane not in entry.lanes or find_schema_error(entry.takes):
            continue
        full_name = re.sub(r"[^\w-]", "_", f"{entry.server}__{entry.name}", flags=re.ASCII)
        name, number = full_name[:MAX_NAME_LENGTH], 1
        while name in used_names:
            number += 1
            name = f"{full_name[: MAX_NAME_LENGTH - len(str(number)) - 1]}_{number}"
        used_names.add(name)
        tools.append(McpTool(entry, name))
    return tools


def _validate_arguments(arguments: object, schema: dict[str, Any]) -> None:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # With an empty registry, a $ref in the schema is never fetched.
    for error in Draft202012Validator(schema, registry=Registry()).iter_errors(arguments):
        reasons = [reason.message for reason in error.context] or [error.message]
        raise Refused("; or ".join(reasons)[:300])
