"""Two web hosts and two worker hosts on one Postgres and Redis. One of each is lost under load.

The hosts are network namespaces, so this needs root and iproute2.
"""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from urllib.parse import urlsplit

import httpx2

from benchmarks.rig import rig

TICKETS, RATE = 400, 8
HOSTS = {1: "web", 2: "web", 3: "workers", 4: "workers"}
LOST = (1, 3)


def main():
    with rig(serving=False) as shop, ExitStack() as stack:
        from billing.models import Refund
        from tests.support.shop import until
        from tickets.models import Ticket

        hosts = {number: start_host(shop, stack, number) for number in HOSTS}
        until(lambda: all(is_ready(number) for number in (1, 2)), 120)
        tickets = shop.customers(TICKETS, "118.00")
        with ThreadPoolExecutor(32) as threads:
            for index, ticket in enumerate(tickets):
                threads.submit(send, shop, index, *ticket)
                time.sleep(1 / RATE)
                for number in LOST if index == TICKETS // 2 else ():
                    # The cable first, so that nothing tells the other side that the host is gone.
                    ip(f"link set ilk{number} down")
                    os.killpg(hosts[number].pid, signal.SIGKILL)
        lost_at = time.monotonic()
        with suppress(AssertionError):
            until(lambda: all(shop.mails[address] for address, _ in tickets), 240)
        paid = Counter(Refund.objects.filter(state="succeeded").values_list("payment", flat=True))
        problems = {
            "tickets missing or doubled": abs(Ticket.objects.count() - TICKETS),
            "refunds lost": TICKETS - len(paid),
            "refunds doubled": sum(times > 1 for times in paid.values()),
            "without exactly one reply": sum(
                len({name for name, _ in shop.mails[address]}) != 1 for address, _ in tickets
            ),
        }
        print(
            f"{TICKETS} tickets, the last answered {time.monotonic() - lost_at:.0f} s after the load ended:",
            problems,
        )
    sys.exit(any(problems.values()))


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


def start_host(shop, stack, number):
    name, here, there = f"ilk{number}", f"10.77.{number}.1", f"10.77.{number}.2"
    ip(f"netns add {name}")
    stack.callback(ip, f"netns delete {name}")
    ip(f"link add {name} type veth peer name eth0 netns {name}")
    stack.callback(ip, f"link delete {name}")
    for words in (
        f"addr add {here}/24 dev {name}",
        f"link set {name} up",
        f"-n {name} addr add {there}/24 dev eth0",
        f"-n {name} link set eth0 up",
    ):
        ip(words)
    served = shop.up.environment
    targets = {
        5432: partial(asyncio.open_unix_connection, shop.home.sockets / ".s.PGSQL.5432"),
        6379: partial(asyncio.open_unix_connection, shop.home.sockets / "redis.sock"),
        8001: partial(
            asyncio.open_connection, "127.0.0.1", urlsplit(served["ANTHROPIC_BASE_URL"]).port
        ),
        2525: partial(asyncio.open_connection, "127.0.0.1", urlsplit(served["EMAIL_URL"]).port),
    }
    threading.Thread(target=asyncio.run, args=[relay(here, targets)], daemon=True).start()
    environment = {
        "INTERLOCK_HOME": str(shop.home.path / name),
        "DATABASE_URL": f"postgres://interlock@{here}/postgres",
        "REDIS_URL": f"redis://{here}",
        "ANTHROPIC_BASE_URL": f"http://{here}:8001",
        "EMAIL_URL": f"smtp://{here}:2525",
        "INTERLOCK_BIND": there,
        "INTERLOCK_URL": f"http://{there}:8000",
        "PORT": "8000",
        "INTERLOCK_LOG_LEVEL": "ERROR",
    }
    direct = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    command = ["ip", "netns", "exec", name, *shop.up.command, "up", "--only", HOSTS[number]]
    host = subprocess.Popen(
        command,
        env=direct | served | environment,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    stack.callback(lambda: (host.terminate(), host.wait()))
    return host


async def relay(address, targets):
    """The servers listen only on sockets and loopback, so this carries a host's TCP to them."""

    async def pour(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def carry(connect, reader, writer):
        far_reader, far_writer = await connect()
        await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

    servers = [
        await asyncio.start_server(partial(carry, connect), address, port)
        for port, connect in targets.items()
    ]
    await asyncio.gather(*(server.serve_forever() for server in servers))


def is_ready(number):
    with suppress(httpx2.HTTPError):
        return httpx2.get(f"http://10.77.{number}.2:8000/healthz", trust_env=False).is_success


def send(shop, index, address, text):
    """As a client behind a load balancer would: again at the other host, under the same key."""
    for attempt in range(index, index + 60):
        url = f"http://10.77.{1 + attempt % 2}.2:8000/api/"
        with (
            suppress(httpx2.HTTPError),
            httpx2.Client(
                base_url=url,
                headers=shop.api.headers,
                timeout=httpx2.Timeout(5, connect=0.3),
                trust_env=False,
            ) as api,
        ):
            return shop.post(address, f"{text} wait=0.5", api)
    return None


if __name__ == "__main__":
    main()
