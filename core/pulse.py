"""Which workers are alive, by keys in Redis that expire unless they are set again."""

from contextlib import suppress
from functools import cache

from django.conf import settings
from redis import Redis, RedisError

INTERVAL_SECONDS = 1


@cache
def broker() -> Redis:
    return Redis.from_url(settings.REDIS_URL, socket_timeout=2, socket_connect_timeout=2)


def beat(name: str) -> None:
    with suppress(RedisError):
        broker().set(f"interlock:alive:{name}", 1, ex=10 * INTERVAL_SECONDS)


def stop(name: str) -> None:
    with suppress(RedisError):
        broker().delete(f"interlock:alive:{name}")


def backlog(queue: str) -> int:
    return broker().llen(queue)


def is_alive(name: str) -> bool:
    try:
        return bool(broker().exists(f"interlock:alive:{name}"))
    except RedisError:
        return False
