"""Talks to MCP servers. Claude never does: it would call their tools past the gate."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django.db import transaction

from approvals.jobs import REFRESH_TOOLS
from approvals.models import RemoteTool, ToolServer
from approvals.tool_schemas import get_parameters
from core.db import release_connection
from core.errors import Refused
from core.leases import Lease
from core.text import clean, one_line

if TYPE_CHECKING:
    from mcp import Client
    from mcp_types import CallToolResult, Tool

SECONDS = 30
MOST_PAGES = 20
LONGEST_ANSWER = 200_000
CUSTOMER_ARGUMENTS = ("customer_id", "customerId", "customer", "user_id", "account_id")


class NoAnswer(Refused):
    """The call was sent, and may have taken effect."""


@dataclass
class _Exchange:
    sent: bool = False
    listed: list[Tool] | None = None


def refresh_all() -> None:
    for pk in ToolServer.objects.values_list("pk", flat=True):
        REFRESH_TOOLS.enqueue(pk)


def refresh_server(lease: Lease) -> None:
    for server in ToolServer.objects.filter(pk=lease.subject):
        refresh(server)


def refresh(server: ToolServer) -> None:
    """Note what the server offers now. A tool that has changed is out of use until reviewed."""
    try:
        _store(server, _connected(server, _listed))
    except Exception as error:  # The SDK raises groups of its own errors and its transport's.
        ToolServer.objects.filter(pk=server.pk).update(problem=_explain(error))


def call_tool(
    tool_pk: int,
    digest: str,
    arguments: dict[str, Any],
    *,
    customer_id: str,
    read_only: bool = False,
) -> str:
    """Raises NoAnswer if it may have happened, and Refused if it has not."""
    usable = RemoteTool.in_use().select_related("server").filter(pk=tool_pk, digest=digest)
    tool = usable.first()
    if tool is None or (read_only and not tool.read_only):
        raise Refused("The tool is no longer in use as it was.")
    bound = bind_customer(arguments, tool.schema, tool.customer_argument, customer_id)
    exchange = _Exchange()

    async def call(client: Client) -> Any:
        exchange.listed = await _listed(client)
        if digest not in map(_digest, exchange.listed):
            return None
        exchange.sent = True
        return await client.call_tool(tool.name, bound)

    try:
        result = _connected(tool.server, call)
    except Exception as error:
        raise (NoAnswer if exchange.sent else Refused)(_explain(error)) from None
    if result is None:
        _store(tool.server, exchange.listed or [])
        raise Refused("The tool has changed, and is out of use until a lead has reviewed it.")
    text = clean(_render_result(result))[:LONGEST_ANSWER]
    if result.is_error:
        raise Refused(f"The tool reported an error: {one_line(text, 500)}")
    return text


def bind_customer(
    arguments: dict[str, Any], schema_text: str, customer_argument: str, customer_id: str
) -> dict[str, Any]:
    """`arguments` with `customer_id` under `customer_argument`, in the type that the tool takes."""
    if not customer_argument:
        return arguments
    parameter = get_parameters(schema_text).get(customer_argument)
    is_integer = isinstance(parameter, dict) and parameter.get("type") == "integer"
    value = int(customer_id) if is_integer and customer_id.isdecimal() else customer_id
    return arguments | {customer_argument: value}


def _render_result(result: CallToolResult) -> str:
    """All of the result's text. Content that is not text is named, so that its absence shows."""
    texts, omissions = [], []
    for block in result.content:
        if block.type == "text":
            texts.append(block.text)
        elif block.type == "resource_link":
            omissions.append(f"[link to {block.name}, not opened: {block.uri}]")
        elif block.type != "resource":
            omissions.append(f"[{block.type} omitted]")
        elif (text := getattr(block.resource, "text", None)) is not None:
            texts.append(text)
        else:
            omissions.append(f"[binary resource omitted: {block.resource.uri}]")
    if not any(texts) and result.structured_content is not None:
        texts = [json.dumps(result.structured_content)]
    return "\n".join([*texts, *omissions]) or "[no content]"


def _connected[T](server: ToolServer, use: Callable[[Client], Awaitable[T]]) -> T:
    from mcp import Client
    from mcp.client.oauth import BearerAuth

    async def run() -> T:
        auth = BearerAuth(server.token) if server.token else None
        async with (
            asyncio.timeout(2 * SECONDS),
            Client(server.url, auth=auth, read_timeout_seconds=SECONDS) as client,
        ):
            return await use(client)

    release_connection()
    # In a thread of its own, since the caller's may already have an event loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result()


async def _listed(client: Client) -> list[Tool]:
    tools, cursor = [], None
    for _ in range(MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


@transaction.atomic
def _store(server: ToolServer, tools: list[Tool]) -> None:
    server.tools.exclude(name__in=[clean(tool.name) for tool in tools]).update(digest="")
    for tool in tools:
        now = {
            "description": clean(tool.description or ""),
            "schema": json.dumps(tool.input_schema, indent=2),
            "digest": _digest(tool),
        }
        takes = get_parameters(now["schema"])
        customer = next((name for name in CUSTOMER_ARGUMENTS if name in takes), "")
        server.tools.update_or_create(
            name=clean(tool.name),
            defaults=now,
            create_defaults=now | {"customer_argument": customer},
        )
    ToolServer.objects.filter(pk=server.pk).update(problem="")


def _digest(tool: Tool) -> str:
    described = json.dumps([tool.name, tool.description, tool.input_schema], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()


def _explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"The MCP server failed ({type(error).__name__})."
