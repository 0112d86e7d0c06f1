"""Tools for getting the work done: the brief, arithmetic, long results and a sub-agent."""

import ast
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal, DecimalException
from typing import Any

from agent import prompts
from agent.calls import page_of
from agent.compact import Shown, as_json
from agent.context import Context
from agent.models import Lap
from agent.toolbox import Kind, tool
from agent.window import Window
from approvals.reply_validation.allowed_values import get_record_amounts
from core.errors import Refused

OPERATORS: dict[type, Callable[[Decimal, Decimal], Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
LARGEST_QUANTITY = 100


@tool(Kind.READ, needs_account=False)
def open_brief(context: Context) -> Any:
    """The records and findings for this ticket. It has already been called for you."""
    return context.shown_brief


@tool(Kind.READ, needs_account=False)
def read_more(context: Context, result: int, page: int) -> Shown:
    """Another page of a long result."""
    return page_of(context, result, page)


@tool(Kind.READ, needs_account=False)
def calculate(context: Context, expression: str) -> Shown:
    """Exact decimal arithmetic with + - * / and brackets."""
    known = {amount.major for amount in get_record_amounts(context.brief.facts)}
    source = expression.strip()

    def evaluate(node: ast.expr) -> tuple[Decimal, bool]:
        """The value, and whether it is a sum of amounts in the records, which a reply may name."""
        match node:
            case ast.Constant(value=int() | float()):
                number = Decimal(ast.get_source_segment(source, node) or "")
                return number, number in known
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                number, on_record = evaluate(operand)
                return -number, on_record
            case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
                (one, first), (other, second) = evaluate(left), evaluate(right)
                if isinstance(op, ast.Mult):
                    on_record = (first and _is_quantity(other)) or (second and _is_quantity(one))
                else:
                    on_record = first and second and not isinstance(op, ast.Div)
                return OPERATORS[type(op)](one, other), on_record
        raise ValueError

    try:
        if len(source) > 500:
            raise ValueError
        result, on_record = evaluate(ast.parse(source, mode="eval").body)
        rounded = result.quantize(Decimal("0.01"), ROUND_HALF_UP)
    except SyntaxError, ValueError, DecimalException, RecursionError:
        raise Refused("Write a short sum such as (482.60 - 9.95) * 2.") from None
    if on_record:
        context.add_data("calculate", f"{abs(result):f}")
    return {"exact": f"{result:f}", "rounded": f"{rounded:f}"}


@tool(Kind.READ, needs_account=False)
def research(context: Context, question: str) -> Shown:
    """Have a colleague with the same read tools answer a question that takes much searching."""
    window = Window(
        purpose=Lap.Purpose.RESEARCH,
        model=context.tape.small_model if context.brief.fallback else context.tape.model,
        system=prompts.RESEARCH,
        tools=[one for one in context.tools if one.kind <= Kind.READ and one.name != "research"],
        messages=[{"role": "user", "content": as_json({"question": question[:2000]})}],
    )
    while not (answer := window.take_a_lap(context)):
        pass
    return {"source": "a sub-agent", "answer": answer}


def _is_quantity(number: Decimal) -> bool:
    return number == number.to_integral_value() and 0 < number <= LARGEST_QUANTITY
