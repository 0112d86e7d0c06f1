"""A cooperative CPU-time limit for parsers. Threads cannot be interrupted from outside."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from core.errors import Refused

PARSE_TIMEOUT_SECONDS: float = 20

_deadline = ContextVar("deadline", default=math.inf)


class ParseTimeoutError(Refused):
    def __init__(self) -> None:
        super().__init__(f"Parsing exceeded the time limit of {PARSE_TIMEOUT_SECONDS:g} seconds.")


@contextmanager
def limit_parse_time() -> Iterator[None]:
    """Set a deadline in this thread's CPU time. A nested block keeps the earlier deadline."""
    token = _deadline.set(min(_deadline.get(), time.thread_time() + PARSE_TIMEOUT_SECONDS))
    try:
        yield
    finally:
        _deadline.reset(token)


def check_deadline() -> None:
    """Raise ParseTimeoutError if the enclosing `limit_parse_time` block is past its deadline."""
    if time.thread_time() > _deadline.get():
        raise ParseTimeoutError
