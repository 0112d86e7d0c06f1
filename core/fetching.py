"""Fetches a page whose address came from outside, without letting it lead into our own network."""

import socket
import time
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING

from django.conf import settings

from core.db import release_connection
from core.errors import Refused

if TYPE_CHECKING:
    import httpx2

MOST_REDIRECTS = 4
SECONDS = 15


@dataclass(frozen=True)
class Fetched:
    content: bytes
    content_type: str


class Gone(Refused):
    pass


def fetch(address: str, *, hosts: Collection[str], most_bytes: int = 2_000_000) -> Fetched:
    import httpx2

    release_connection()
    deadline = time.monotonic() + SECONDS
    try:
        url = httpx2.URL(address)
        for _ in range(MOST_REDIRECTS + 1):
            if url.scheme not in {"http", "https"} or url.host not in hosts or url.userinfo:
                raise Refused(f"Pages on {url.host or 'that address'} may not be read.")
            # The connection goes to the very address that was checked, not to a second lookup's.
            with (
                httpx2.Client(timeout=SECONDS / 3, trust_env=False) as client,
                client.stream(
                    "GET",
                    url.copy_with(host=_checked_address(url.host)),
                    headers={"Host": url.netloc.decode(), "Accept-Encoding": "identity"},
                    extensions={"sni_hostname": url.host},
                ) as response,
            ):
                if not response.has_redirect_location:
                    return _read(response, most_bytes, deadline)
                url = url.join(response.headers["Location"])
    except (OSError, ValueError, httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Refused(f"The page could not be read ({type(error).__name__}).") from error
    raise Refused("The page redirects too often.")


def _checked_address(host: str) -> str:
    found = [
        ip_address(one[4][0]) for one in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    ]
    trusted = [ip_network(network) for network in settings.PRIVATE_NETWORKS]
    if not all(one.is_global or any(one in network for network in trusted) for one in found):
        raise Refused(f"{host} is at a private address.")
    return str(found[0])


def _read(response: httpx2.Response, most_bytes: int, deadline: float) -> Fetched:
    if not response.is_success:
        problem = Gone if response.status_code in {404, 410} else Refused
        raise problem(f"The page answered {response.status_code}.")
    if response.headers.get("Content-Encoding", "identity") != "identity":
        raise Refused("The page came compressed, though that was declined.")
    content = bytearray()
    for chunk in response.iter_raw():
        content += chunk
        if len(content) > most_bytes:
            raise Refused(f"The page is over {most_bytes // 10**6} MB.")
        if time.monotonic() > deadline:
            raise Refused(f"The page took over {SECONDS} seconds.")
    return Fetched(bytes(content), response.headers.get("Content-Type", "").lower())
