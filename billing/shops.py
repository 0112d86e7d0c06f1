"""A shop is to orders what a processor is to payments. Each is named in settings.SHOPS."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils.module_loading import import_string

from billing.models import Order
from billing.processors import Outcome, Result


class Shop(ABC):
    """Methods are called outside any transaction. Raise TryLater if nothing was sent or learnt."""

    def refetch(self, order: Order) -> None:  # noqa: B027
        """Bring our copy of the order and its parcels up to date."""

    @abstractmethod
    def act(self, key: UUID, action: dict[str, Any]) -> Outcome:
        """Carry out the action, at most once for its key."""

    @abstractmethod
    def find(self, key: UUID) -> Outcome | None:
        """What became of an earlier attempt, or None if the shop has no trace of one."""


class Manual(Shop):
    """Staff do it, from a task."""

    def act(self, key: UUID, action: dict[str, Any]) -> Outcome:
        return Outcome(Result.BY_HAND)

    def find(self, key: UUID) -> Outcome:
        return Outcome(Result.BY_HAND)


class Sandbox(Shop):
    """Everything succeeds, and only our copy changes."""

    def act(self, key: UUID, action: dict[str, Any]) -> Outcome:
        return Outcome(Result.DONE)

    def find(self, key: UUID) -> None:
        return None


def get_exempt_shops() -> tuple[str, ...]:
    """As `get_exempt_processors`. The empty name stands for the default shop."""
    exempt_paths = {f"{__name__}.{exempt.__name__}" for exempt in (Manual, Sandbox)}
    paths = {"": settings.SHOPS[settings.DEFAULT_SHOP], **settings.SHOPS}
    return tuple(name for name, path in paths.items() if path in exempt_paths)


def shop_named(name: str) -> Shop:
    return _instance(settings.SHOPS[name or settings.DEFAULT_SHOP])


@cache
def _instance(path: str) -> Shop:
    instance: Shop = import_string(path)()
    return instance
