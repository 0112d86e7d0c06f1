"""Who has a page open. It is only a courtesy, so it lives in Redis and may be lost."""

import time

from redis import RedisError

from core.pulse import broker

GONE_AFTER_SECONDS = 15


def present_at(place: str, *, arriving: str = "") -> list[str]:
    key, now = f"interlock:present:{place}", time.time()
    commands = broker().pipeline()
    if arriving:
        commands.zadd(key, {arriving: now})
        commands.expire(key, GONE_AFTER_SECONDS)
    commands.zrangebyscore(key, now - GONE_AFTER_SECONDS, "inf")
    try:
        *_, names = commands.execute()
    except RedisError:
        return []
    return sorted(name.decode() for name in names)
