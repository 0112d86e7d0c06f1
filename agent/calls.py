"""Runs a lap's tool calls."""

import json
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from django.db import Error, connection

from agent.compact import as_json
from agent.context import Context
from agent.stops import Interruption
from agent.tape import Blocks
from agent.toolbox import Kind, Tool
from core.db import release_connection
from core.errors import Refused
from core.leases import LeaseLost
from core.text import cleaned

logger = logging.getLogger(__name__)

MOST_CALLS = 20
PAGE_CHARACTERS = 6000


def run_calls(context: Context, tools: Sequence[Tool], calls: Blocks) -> Blocks:
    """A result for each call, in the calls' order. One that fails voids the lap's reply."""
    by_name = {tool.name: tool for tool in tools} if len(calls) <= MOST_CALLS else {}
    kinds = [by_name[call["name"]].kind if call["name"] in by_name else Kind.READ for call in calls]
    looking = {name for name, tool in by_name.items() if tool.looks_outside}
    outside = {index: call for index, call in enumerate(calls) if call["name"] in looking}
    fetched = dict(zip(outside, _fetch(context, by_name, list(outside.values())), strict=True))
    results: dict[int, dict[str, Any]] = {}
    failed: set[str] = set()
    for index in sorted(range(len(calls)), key=kinds.__getitem__):
        call, tool = calls[index], by_name.get(calls[index]["name"])
        if tool is None:
            answer = {"error": f"There is no such tool here, or there are over {MOST_CALLS} calls."}
        elif failed and tool.name == "send_reply":
            answer = {"void": "Not sent, since another call failed. What was staged stays staged."}
        elif index not in fetched:
            answer = _attempt(partial(tool, context, call["input"]))
        elif "value" in (answer := fetched[index]):
            answer = _attempt(partial(tool.receive, context, answer["value"]))
        if "error" in answer:
            failed.add(call["name"])
        results[index] = {
            "type": "tool_result",
            "tool_use_id": call["id"],
            **_shown(context, call, answer),
        }
    if failed:
        context.reply = None
        context.failures.update(sorted(failed))
    return [results[index] for index in range(len(calls))]


def page_of(context: Context, result: int, page: int) -> dict[str, Any]:
    text = context.long_results[result - 1] if 0 < result <= len(context.long_results) else ""
    pages = -(-len(text) // PAGE_CHARACTERS)
    if not 0 < page <= pages:
        raise Refused("There is no such result or page.")
    part = text[(page - 1) * PAGE_CHARACTERS : page * PAGE_CHARACTERS]
    return {"result": result, "page": page, "pages": pages, "text": part}


def _fetch(context: Context, tools: dict[str, Tool], calls: Blocks) -> Blocks:
    def one(call: dict[str, Any]) -> dict[str, Any]:
        try:
            answer = _attempt(partial(tools[call["name"]], context, call["input"]))
        finally:
            connection.close()
        return {"type": "fetched", **cleaned(json.loads(json.dumps(answer, default=str)))}

    def side_by_side() -> Blocks:
        release_connection()
        with ThreadPoolExecutor(len(calls)) as threads:
            return list(threads.map(one, calls))

    return context.tape.fetch(calls, side_by_side) if calls else []


def _attempt(act: Callable[[], object]) -> dict[str, Any]:
    try:
        return {"value": act()}
    except Refused as error:
        return {"error": str(error)}
    except Interruption, LeaseLost, Error:
        raise
    except Exception as error:
        logger.exception("A tool failed")
        return {"error": f"The tool failed ({type(error).__name__})."}


def _shown(context: Context, call: dict[str, Any], answer: dict[str, Any]) -> dict[str, Any]:
    if "value" not in answer:
        return {
            "content": answer.get("void") or context.scrubbed(answer["error"]),
            "is_error": True,
        }
    content = as_json(context.scrubbed(answer["value"]))
    if len(content) > PAGE_CHARACTERS and call["name"] != "read_more":
        context.long_results.append(content)
        content = as_json(page_of(context, len(context.long_results), 1))
    return {"content": content}
