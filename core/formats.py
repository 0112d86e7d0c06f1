"""How times are written for people, in code and as template filters."""

from datetime import datetime, timedelta

from django import template
from django.utils import timezone

register = template.Library()


@register.filter
def day(moment: datetime) -> str:
    local = timezone.localtime(moment)
    return f"{local.day} {local:%b %Y}"


@register.filter
def moment(moment: datetime) -> str:
    return f"{day(moment)} {timezone.localtime(moment):%H:%M:%S %Z}"


@register.filter
def age(since: datetime) -> str:
    return span((timezone.now() - since).total_seconds())


@register.filter
def duration(length: timedelta | None) -> str:
    return "None yet" if length is None else span(length.total_seconds())


@register.filter
def percent(share: float | None) -> str:
    return "None yet" if share is None else f"{share:.1%}"


def midnight(moment: datetime) -> datetime:
    """The start of that day, in the shop's zone."""
    local = moment.astimezone(timezone.get_default_timezone())
    return local.replace(hour=0, minute=0, second=0, microsecond=0)


def span(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= 2 * length:
            return count(int(seconds // length), unit)
    return count(int(max(seconds, 0)), "second")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


@register.filter
def words(name: str) -> str:
    return name.replace("_", " ").capitalize()
