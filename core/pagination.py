"""Pages of a list. No rows are counted, so a page costs the same at any size."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest

MAX_PAGE_DIGIT_COUNT = 5


@dataclass(frozen=True)
class Page:
    """`templates/pagination.html` renders its links."""

    rows: list[Any]
    previous_number: int | None
    next_number: int | None


def get_page(request: HttpRequest, queryset: QuerySet[Any], *, size: int) -> Page:
    """The page of `queryset` that the `page` parameter selects, by default the first."""
    text = request.GET.get("page", "")
    number = max(int(text), 1) if text.isdecimal() and len(text) <= MAX_PAGE_DIGIT_COUNT else 1
    rows = list(queryset[(number - 1) * size : number * size + 1])
    return Page(rows[:size], number - 1 or None, number + 1 if len(rows) > size else None)
