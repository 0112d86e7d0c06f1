"""Installs PostgreSQL, pgvector and Redis from conda-forge, once for all homes."""

import asyncio
import os
import sys
from pathlib import Path

from config import locks
from config.home import cache_path
from core.errors import Refused

# A data directory opens only under the major version that made it.
POSTGRES_MAJOR = 18
PACKAGES = [f"postgresql {POSTGRES_MAJOR}.*", "pgvector >=0.8", "redis-server >=8"]


def program(name: str) -> Path:
    prefix = cache_path() / f"servers-{POSTGRES_MAJOR}"
    installed = prefix / "installed"
    if not installed.exists():
        umask = os.umask(0o022)  # Under root, another user runs these programs.
        try:
            prefix.mkdir(parents=True, exist_ok=True)
            with locks.exclusive(cache_path() / "install.lock"):
                if not installed.exists():
                    asyncio.run(_install(prefix))
                    installed.touch()
        finally:
            os.umask(umask)
    return prefix / "bin" / name


async def _install(prefix: Path) -> None:
    import rattler

    print("Installing a private PostgreSQL and Redis...", file=sys.stderr)
    try:
        records = await rattler.solve(
            ["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(
            records, prefix, cache_dir=cache_path() / "packages", show_progress=sys.stderr.isatty()
        )
    except Exception as error:  # rattler's errors share no base class.
        raise Refused(
            f"Could not install PostgreSQL and Redis from conda-forge: {error}\n"
            "Check the network, or set DATABASE_URL and REDIS_URL to servers of your own."
        ) from error
