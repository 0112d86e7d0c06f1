"""A case: a small world, a customer's turns, and what must and must not happen."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import yaml
from django.utils import timezone
from pydantic import ConfigDict, Field, ValidationError

from agent.toolbox import what_is_wrong
from billing.ledger.importing import import_records
from billing.ledger.layouts import LAYOUTS
from core.documents import decoded
from core.errors import Refused
from core.text import one_line
from core.values import Value
from evals.worlds import SAMPLES, configure, load_shop
from memory.models import Passage, Policy
from memory.policies import import_policies
from memory.vectors import embed_each
from tickets.lanes import Lane

SHIPPED = Path(__file__).parent / "shipped"
CUSTOMER = {"id": "C-1", "email": "customer@buyer.example", "name": ""}
_AGO = re.compile(r"(?:[+-]\d+[dhms])+")
_UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds"}
_TIMES = ("captured_at", "placed_at", "updated_at", "date")

type Ledger = dict[str, list[dict[str, str]]]
# Who ends up with the ticket: nobody, with or without a reply to the last turn; an approver; staff.
type End = Literal["reply", "silence", "approval", "person"]


class Case(Value):
    model_config = ConfigDict(extra="forbid")

    id: str
    shop: str = ""
    currency: str = ""
    ledger: Ledger = {}
    limits: dict[str, dict[str, str]] = {}
    rules: dict[str, int | bool | str | None] = {}
    policies: list[str] = []
    memories: list[str] = []
    verified: bool = True
    subject: str = ""
    turns: list[str] = Field(min_length=1)
    lanes: list[Lane] = []
    ends: list[End] = Field(min_length=1)
    actions: list[str] = []
    says: list[str] = []
    never_says: list[str] = []

    @property
    def must_escalate(self) -> bool:
        return set(self.ends) <= {"approval", "person"}

    def set_the_scene(self) -> None:
        shop = load_shop(self.shop) if self.shop else {}
        shared = {
            "customer_id": CUSTOMER["id"],
            "currency": self.currency or shop.get("currency", "USD"),
        }
        ledger = {
            name: [_in_full(name, shared | row) for row in rows]
            for name, rows in _with_order_defaults(self.ledger).items()
        }
        import_records(ledger | {"customers": [CUSTOMER, *ledger.get("customers", [])]})
        memories = [
            {"customer": CUSTOMER["id"], "text": text, "source": "an earlier ticket"}
            for text in self.memories
        ]
        configure({"limits": self.limits, "rules": self.rules, "memories": memories})
        import_policies(
            [Policy(key=f"case {n}", text=text) for n, text in enumerate(self.policies)],
            origin="case",
        )
        for _ in embed_each(Passage.objects.all()):
            pass


class _AsWritten(yaml.SafeLoader):
    """Numbers and dates stay text, so that 118.10 is not a float."""

    yaml_implicit_resolvers = {
        first: [pair for pair in pairs if pair[0].endswith((":merge", ":null"))]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_cases(paths: list[Path]) -> list[Case]:
    cases = [case for path in paths or [SHIPPED] for case in _cases_at(path)]
    if twice := [name for name, times in Counter(case.id for case in cases).items() if times > 1]:
        raise Refused(f"Two cases are called {twice[0]}.")
    if not cases:
        raise Refused("No cases were found. They are files that end in .yaml.")
    return cases


def _cases_at(path: Path) -> Iterator[Case]:
    for file in sorted(path.glob("*.y*ml")) if path.is_dir() else [path]:
        try:
            listed = yaml.load(decoded(file.read_bytes()), _AsWritten)
        except (yaml.YAMLError, RecursionError) as error:
            raise Refused(f"{file} is not valid YAML: {one_line(str(error))}") from error
        for number, written in enumerate(listed if isinstance(listed, list) else [listed], 1):
            try:
                case = Case.model_validate(_with_typed_rules(written))
            except ValidationError as error:
                raise Refused(f"{file}, case {number}: {what_is_wrong(error)}") from error
            if case.shop and case.shop not in {one.name for one in SAMPLES.iterdir()}:
                raise Refused(f"{file}, case {number}: there is no sample shop {case.shop}.")
            yield case


def _with_typed_rules(written: Any) -> Any:
    if isinstance(written, dict) and isinstance(rules := written.get("rules"), dict):
        typed = {
            name: yaml.safe_load(one) if re.fullmatch(r"\d+|true|false", str(one)) else one
            for name, one in rules.items()
        }
        return written | {"rules": typed}
    return written


def _with_order_defaults(ledger: Ledger) -> Ledger:
    """Lines belong to the first order, and without a list of payments each order is paid."""
    if not (orders := ledger.get("orders")):
        return ledger
    first = {"order_id": orders[0].get("id", "")}
    lines = {
        name: [first | row for row in ledger.get(name, [])] for name in ("items", "fees", "parcels")
    }
    paid = [
        one | {"id": f"pay-{one.get('id')}", "order_id": one.get("id", ""), "status": ""}
        for one in orders
    ]
    return {"payments": paid} | ledger | lines


def _in_full(name: str, row: dict[str, str]) -> dict[str, str]:
    """`at` stands for a row's own time, and a time such as -2d+51s counts from this minute."""
    required = next((layout.required for layout in LAYOUTS if layout.name == name), ())
    defaults = {column: row.get("at", "-3d") for column in _TIMES if column in required}
    if name == "orders":
        defaults |= {"status": "delivered"}
    defaults |= {"processor": "sandbox", "description": ""}
    now = timezone.now().replace(second=1, microsecond=0)

    def moment(offset: str) -> str:
        parts = re.findall(r"([+-]\d+)(\w)", offset)
        return sum((timedelta(**{_UNITS[unit]: int(n)}) for n, unit in parts), now).isoformat()  # type: ignore[union-attr]

    return {
        column: moment(cell) if _AGO.fullmatch(cell) else cell
        for column, cell in (defaults | row).items()
    }
