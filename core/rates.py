"""Rate limits, counted in Redis. While Redis is away nothing is refused, so nothing is lost."""

import time

from redis import RedisError

from core.errors import Refused
from core.pulse import broker


class TooFast(Refused):
    def __init__(self, seconds: int) -> None:
        super().__init__(f"Too many requests. Try again in {seconds} seconds.")
        self.seconds = seconds


def count_request(name: str, *, most: int, seconds: int) -> None:
    window, elapsed = divmod(int(time.time()), seconds)
    key = f"interlock:rate:{name}:{window}"
    commands = broker().pipeline()
    commands.incr(key)
    commands.expire(key, seconds)
    try:
        so_far, _ = commands.execute()
    except RedisError:
        return
    if so_far > most:
        raise TooFast(seconds - elapsed)
