"""A scripted Messages API that refuses what the real one refuses. It says nothing about quality."""

import hashlib
import json
import re
import uuid

from tests.support.loopback import Answer, Loopback

MODELS = {
    "claude-sonnet-5-6",
    "claude-haiku-5-5",
    "claude-opus-5-6",
    "claude-sonnet-5",
    "claude-haiku-4-5",
}
PARAMETERS = {
    *("model", "max_tokens", "messages", "system", "tools", "tool_choice"),
    *("thinking", "output_config", "cache_control", "metadata", "stop_sequences"),
}
SCHEMA_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "enum", "const"),
    *("anyOf", "allOf", "$ref", "$defs", "description", "title", "format", "default", "minItems"),
}
MEDIA_TYPES = {
    "image/jpeg",
    "image/png",
    "image/gif",
    "image/webp",
    "application/pdf",
    "text/plain",
}
# The small model's answers, by the first field of their schemas.
FORMS = {
    "lane": "triage",
    "claims": "reply_check",
    "injected_lines": "screen",
    "notes": "summary",
    "reasons": "judge",
    "message": "customer",
}
# Fewer than English prose has, since JSON and ids split into more tokens.
CHARACTERS_PER_TOKEN = 3
SHORTEST_CACHED_PREFIX = 512
MIN_CACHED_TOKENS = {"claude-sonnet-5": 1024}


def call(name, **arguments):
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": arguments}


def refund(payment_id, amount, reason="duplicate", currency="USD"):
    return call(
        "issue_refund", payment_id=payment_id, amount=amount, currency=currency, reason=reason
    )


def reply(text="We have looked into this for you."):
    return call("send_reply", text=text)


def brief_in(request):
    return json.loads(request["messages"][2]["content"][0]["content"])


def last_results(claude):
    return [block["content"] for block in claude.lap_requests[-1]["messages"][-1]["content"]]


def follow_the_brief(request):
    """Stages each finding and replies, in one lap."""
    if len(request["messages"]) == 1:  # A test call, which has no brief.
        return "max_tokens"
    findings = brief_in(request).get("findings", [])
    calls = [
        call("cancel_subscription", subscription_id=subscription, when="now")
        for finding in findings
        if (subscription := finding.get("only_with_cancelling_now"))
    ]
    calls += [refund(f["payment_id"], f["amount"], f["reason"], f["currency"]) for f in findings]
    told = [f"We have refunded {one['amount']} {one['currency']}." for one in findings]
    return [*calls, reply(" ".join(["Thank you for writing.", *told]))]


def error(status, kind, message="", headers=None, **details):
    body = {"type": "error", "error": {"type": kind, "message": message, "details": details}}
    return Answer(status, body, headers or {})


class Claude(Loopback):
    key = "sk-ant-loopback"
    # If set, the key is not bound to a workspace, and each request must name this one.
    workspace_id = None

    def __init__(self):
        self.requests, self.rejected, self.cached = [], [], set()
        # The large model's next answers: blocks, a stop reason, an error, or a function for one.
        self.laps = []
        self.otherwise = follow_the_brief
        self.triage = {"lane": "billing", "injection": False}
        self.judge, self.customer = {"quality": 5, "tone": 5, "policy": 5}, {"finished": True}
        self.reply_check, self.screen, self.summary = {}, {}, {"notes": ["Earlier turns."]}

    @property
    def lap_requests(self):
        return [request for request in self.requests if "tools" in request]

    def handle(self, method, path, headers, body):
        if headers.get("Authorization") != f"Bearer {self.key}":
            raise error(401, "authentication_error", "invalid key")
        if self.workspace_id and headers.get("anthropic-workspace-id") != self.workspace_id:
            message = "anthropic-workspace-id is required with an identity-linked API key"
            raise error(400, "invalid_request_error", message)
        if method == "GET":
            if (model := path.removeprefix("/v1/models/")) not in MODELS:
                raise error(404, "not_found_error", f"model: {model}")
            return {"type": "model", "id": model, "display_name": model}
        if (method, path) != ("POST", "/v1/messages"):
            raise error(404, "not_found_error", "no such route")
        return self.create_message(json.loads(body), headers["anthropic-version"])

    def create_message(self, request, version):
        try:
            assert version == "2026-10-21", "unknown version"
            _validate(request)
        except AssertionError as problem:
            self.rejected.append(str(problem))
            raise error(400, "invalid_request_error", str(problem)) from None
        if request["model"] not in MODELS:
            raise error(404, "not_found_error", f"model: {request['model']}")
        self.requests.append(request)
        content, stop_reason = self._answer(request)
        signature = _signature(request, request["messages"])
        content = [{"type": "thinking", "thinking": "", "signature": signature}, *content]
        return {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": content,
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "usage": self._usage(request, content),
        }

    def _answer(self, request):
        if form := request.get("output_config", {}).get("format"):
            answer = getattr(self, FORMS[next(iter(form["schema"]["properties"]))])
        else:
            answer = self.laps.pop(0) if self.laps else self.otherwise
        if callable(answer):
            answer = answer(request)
        if form and isinstance(answer, dict):
            answer = _nothing_wrong(form["schema"]) | answer
        match answer:
            case Exception():
                raise answer
            case str():
                return [], answer
            case dict():
                return [{"type": "text", "text": json.dumps(answer)}], "end_turn"
        uses_tools = any(block["type"] == "tool_use" for block in answer)
        return answer, "tool_use" if uses_tools else "end_turn"

    def _usage(self, request, content):
        system = request.get("system", "")
        prefix = json.dumps([request["model"], request.get("tools"), system])
        marked = isinstance(system, list) and "cache_control" in system[-1]
        minimum = MIN_CACHED_TOKENS.get(request["model"], SHORTEST_CACHED_PREFIX)
        cacheable = _tokens(prefix) if marked and _tokens(prefix) >= minimum else 0
        read = cacheable if prefix in self.cached else 0
        self.cached.add(prefix)
        return {
            "input_tokens": _tokens(json.dumps(request)) - cacheable,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cacheable - read,
            "output_tokens": _tokens(json.dumps(content)),
        }


def _nothing_wrong(schema):
    empty = {"boolean": False, "array": [], "string": ""}
    return {name: empty.get(one.get("type")) for name, one in schema["properties"].items()}


def _tokens(text):
    return len(text) // CHARACTERS_PER_TOKEN


def _signature(request, earlier):
    # Cache breakpoints in messages move between requests, and are not signed.
    messages = json.loads(
        json.dumps(earlier),
        object_pairs_hook=lambda pairs: dict(pair for pair in pairs if pair[0] != "cache_control"),
    )
    signed = [request.get("system"), request.get("tools"), messages]
    return hashlib.sha256(json.dumps(signed).encode()).hexdigest()


def _validate_tools(tools):
    names = [tool["name"] for tool in tools]
    assert len(names) == len(set(names)), "tool names must be unique"
    for tool in tools:
        schema = tool["input_schema"]
        assert re.fullmatch(r"[\w-]{1,64}", tool["name"], re.ASCII), "invalid tool name"
        assert schema.get("type") == "object", "input_schema must have type object"
        assert not schema.keys() & {"anyOf", "oneOf", "allOf"}, "top-level combinator"
        for name in schema.get("properties", {}):
            assert re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII), "invalid property key"


def _validate(request):
    assert set(request) <= PARAMETERS, f"unknown parameters {set(request) - PARAMETERS}"
    assert request.get("max_tokens", 0) > 0, "max_tokens is required"
    thinking = request.get("thinking", {})
    assert "budget_tokens" not in thinking, "thinking budgets are not supported"
    if request["model"] == "claude-sonnet-5-6":
        assert thinking.get("type") != "disabled", "thinking cannot be turned off"
        assert request.get("tool_choice", {}).get("type") not in {"any", "tool"}, "forced tool"
    if request["model"] == "claude-haiku-4-5":
        assert "effort" not in request.get("output_config", {}), "effort is not supported"
    _validate_tools(request.get("tools", []))
    assert json.dumps(request).count('"cache_control"') <= 4, "too many cache breakpoints"
    strict = [tool["input_schema"] for tool in request.get("tools", []) if tool.get("strict")]
    assert len(strict) <= 20, "too many strict tools"
    if form := request.get("output_config", {}).get("format"):
        strict.append(form["schema"])
    nodes = [node for schema in strict for node in _nodes(schema)]
    for node in nodes:
        assert set(node) <= SCHEMA_KEYWORDS, f"unsupported keywords {set(node) - SCHEMA_KEYWORDS}"
        assert node.get("minItems", 0) <= 1, "minItems must be 0 or 1"
        assert node.get("type") != "object" or node.get("additionalProperties") is False, (
            "open object"
        )
    optional = sum(
        len(node.get("properties", {})) - len(node.get("required", [])) for node in nodes
    )
    assert optional <= 24, "too many optional parameters"
    assert sum("anyOf" in node for node in nodes) <= 16, "too many unions"
    _validate_messages(request)


def _nodes(schema):
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for child in [*children, *schema.get("anyOf", []), *filter(None, [schema.get("items")])]:
        yield from _nodes(child)


def _validate_messages(request):
    messages = request["messages"]
    assert messages[0]["role"] == messages[-1]["role"] == "user", "must start and end with the user"
    unanswered = []
    for index, message in enumerate(messages):
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        assert blocks, "empty content"
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        assert sorted(answered) == sorted(unanswered), "each tool_use needs its tool_result next"
        leading = blocks[: len(answered)]
        assert all(block["type"] == "tool_result" for block in leading), "results must come first"
        for block in blocks:
            assert block["type"] != "text" or block["text"].strip(), "empty text"
            if block["type"] in {"image", "document"}:
                assert block["source"]["media_type"] in MEDIA_TYPES, "unsupported media type"
                assert len(block["source"]["data"]) < 5_400_000, "file too large"
            if block["type"] == "thinking":
                expected = _signature(request, messages[:index])
                assert block["signature"] == expected, "invalid signature in thinking block"
        unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
