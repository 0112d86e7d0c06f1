"""Turns typed functions into tools."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from agent.brief import Brief
from agent.context import Context
from core.errors import Refused
from tickets.lanes import LANES, Lane

type Receive = Callable[[Context, Any], object]

REGISTERED: list[Tool] = []


class Kind(IntEnum):
    """Within a lap, calls run in this order."""

    # Reads something that is not in the brief. These run side by side, and are recorded.
    OUTSIDE = 0
    READ = 1
    STAGED = 2
    ENDING = 3


class Tool(ABC):
    name: str
    kind: Kind
    lanes: Sequence[str]
    definition: dict[str, Any]

    @property
    def looks_outside(self) -> bool:
        return self.kind == Kind.OUTSIDE

    @abstractmethod
    def is_offered(self, brief: Brief, lane: Lane) -> bool: ...

    @abstractmethod
    def __call__(self, context: Context, given: object) -> object:
        """Raises Refused with what the model should be told."""

    def receive(self, context: Context, value: Any) -> object:
        """What the model is shown of an outside result, whether that is new or recorded."""
        from agent.screens import screened

        text = screened(context, value)
        context.add_data(self.name, text)
        return {"source": self.name, "result": text}


@dataclass
class FunctionTool(Tool):
    function: Callable[..., object]
    kind: Kind
    lanes: Sequence[str]
    needs_account: bool
    only_if: Callable[[Brief], object]
    then: Receive | None

    def __post_init__(self) -> None:
        self.name = self.function.__name__

    @cached_property
    def arguments(self) -> type[BaseModel]:
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            one.name: (one.annotation, ... if one.default is one.empty else one.default)
            for one in parameters
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def definition(self) -> dict[str, Any]:  # type: ignore[override]
        return {
            "name": self.name,
            "description": " ".join((self.function.__doc__ or "").split()),
            "input_schema": strict_schema(self.arguments),
            # A request may hold only twenty strict tools.
            **({"strict": True} if self.kind >= Kind.STAGED else {}),
        }

    @property
    def looks_outside(self) -> bool:
        return super().looks_outside or self.then is not None

    def is_offered(self, brief: Brief, lane: Lane) -> bool:
        allowed = brief.facts.account is not None or not self.needs_account
        return lane in self.lanes and allowed and bool(self.only_if(brief))

    def __call__(self, context: Context, given: object) -> object:
        try:
            arguments = self.arguments.model_validate(given)
        except ValidationError as error:
            raise Refused(what_is_wrong(error)) from error
        return self.function(context, **dict(arguments))

    def receive(self, context: Context, value: Any) -> object:
        return (self.then or super().receive)(context, value)


def tool(
    kind: Kind = Kind.OUTSIDE,
    *,
    lanes: Sequence[str] = LANES,
    needs_account: bool = True,
    only_if: Callable[[Brief], object] = lambda brief: True,
    then: Receive | None = None,
) -> Callable[[Callable[..., object]], Tool]:
    """The function's signature is the tool's schema, and its docstring is what the model reads.

    With `then`, the function's result is recorded, and `then` turns it into the tool's answer.
    """

    def register(function: Callable[..., object]) -> Tool:
        REGISTERED.append(FunctionTool(function, kind, lanes, needs_account, only_if, then))
        return REGISTERED[-1]

    return register


def what_is_wrong(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors()[:5]
    )


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Any:
        return self.generate_inner(schema["schema"])


def strict_schema(model: type[BaseModel]) -> dict[str, Any]:
    import anthropic

    schema = model.model_json_schema(schema_generator=_Untitled)
    del schema["title"]
    return anthropic.transform_schema(schema)
