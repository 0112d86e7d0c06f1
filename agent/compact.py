"""How values are written for a model."""

import json
from datetime import datetime
from typing import Any

from django.utils import timezone

from core.money import Money

type Shown = dict[str, Any]


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def price(money: Money) -> Shown:
    return {"amount": money.plain, "currency": money.currency}


def iso_day(moment: datetime | None, *, weekday: bool = False) -> str | None:
    return f"{timezone.localtime(moment):{'%A ' * weekday}%Y-%m-%d}" if moment else None


def kept(**values: Any) -> Shown:
    """Empty values cost tokens and say nothing."""
    return {name: value for name, value in values.items() if value or type(value) is int}
