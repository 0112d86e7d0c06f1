"""A scratch installation for a benchmark, with this process attached to its database."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import django

from config import cli, servers
from config.home import Home
from tests.environment import forget_real_services


@contextmanager
def scratch_home():
    forget_real_services()
    with tempfile.TemporaryDirectory(prefix="interlock-benchmark-") as folder:
        home = Home(Path(folder).resolve() / "home")
        cli.prepare(home)
        home.scratch_marker.touch()
        with servers.running(home):
            django.setup()
            from django.db import connection

            import config.celery  # noqa: F401
            from config.schema import require_current_schema

            require_current_schema(upgrade=True)
            try:
                yield home
            finally:
                connection.close()
                connection.close_pool()


def as_installed(home):
    """Settings to serve its database with: a scratch home itself ignores Stripe and mail servers."""
    return {
        "INTERLOCK_HOME": str(home.path / "served"),
        "DATABASE_URL": home.database_url,
        "REDIS_URL": home.redis_url,
        "SECRET_KEY": home.secret_key,
    }
