"""An MCP tool's input schema, in the form that the Messages API accepts."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

type Schema = dict[str, Any]

COMBINATORS = ("allOf", "anyOf", "oneOf")
# The API rejects the whole request if a tool's schema has a combinator at its top level.
COMPOSITION_KEYWORDS = (*COMBINATORS, "$ref")
MAX_NESTING_DEPTH = 5


def flatten_schema(schema_text: str) -> Schema:
    """One object schema with the properties of all branches. It accepts more than the original."""
    root = json.loads(schema_text)
    schema = {key: value for key, value in root.items() if key not in COMPOSITION_KEYWORDS}
    if schema == root:
        return schema
    variants: dict[str, list[Any]] = {}
    required: list[str] = []
    for branch, is_mandatory in _walk_branches(root, root, is_mandatory=True, depth=0):
        required += branch.get("required", []) if is_mandatory else []
        for name, variant in branch.get("properties", {}).items():
            if variant not in variants.setdefault(name, []):
                variants[name].append(variant)
    properties = {
        name: choices[0] if len(choices) == 1 else {"anyOf": choices}
        for name, choices in variants.items()
    }
    return schema | {"properties": properties, "required": list(dict.fromkeys(required))}


def get_parameters(schema_text: str) -> Schema:
    """Each parameter's schema by name. Empty if the tool's schema is unusable."""
    if find_schema_error(schema_text):
        return {}
    parameters: Schema = flatten_schema(schema_text).get("properties", {})
    return parameters


@lru_cache(maxsize=1024)
def find_schema_error(schema_text: str) -> str:
    """Why the API would reject a request with this tool, or "" if it would not."""
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(json.loads(schema_text))
    except SchemaError as error:
        return f"Its schema is not valid JSON Schema 2020-12: {error.message[:200]}"
    for name in flatten_schema(schema_text).get("properties", {}):
        if not re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII):
            return f"Claude does not accept the parameter name {name[:80]!r}."
    return ""


def _walk_branches(
    node: Any, root: Schema, *, is_mandatory: bool, depth: int
) -> Iterator[tuple[Schema, bool]]:
    if not isinstance(node, dict) or depth > MAX_NESTING_DEPTH:
        return
    yield node, is_mandatory
    if match := re.fullmatch(r"#/(\$defs|definitions)/([^/]+)", node.get("$ref", "")):
        target = root.get(match[1], {}).get(match[2])
        yield from _walk_branches(target, root, is_mandatory=is_mandatory, depth=depth + 1)
    for keyword in COMBINATORS:
        for branch in node.get(keyword, []):
            yield from _walk_branches(
                branch, root, is_mandatory=is_mandatory and keyword == "allOf", depth=depth + 1
            )
