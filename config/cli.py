"""The entry point: prepares the home and its servers, then runs a management command."""

import argparse
import os
import secrets
import signal
import sys
from pathlib import Path

from config import locks, servers
from config.home import Home
from core import __version__
from core.errors import Refused

ROOT = Path(__file__).resolve().parent.parent
NEEDS_NO_SERVERS = {"help", "check"}
# A sample shop or an eval must never reach a real database, mailbox or Stripe account.
HIDDEN_FROM_SAMPLES = (
    "DATABASE_URL",
    "REDIS_URL",
    "EMAIL_URL",
    "ANYMAIL_",
    "STRIPE_",
    "INTERLOCK_NOTIFY_",
    "INTERLOCK_SHOP",
    "INTERLOCK_OIDC_",
)


def main() -> None:
    command, *arguments = sys.argv[1:] or ["help"]
    if command == "test":
        _run_tests(arguments)
    if command in {"version", "--version"}:
        print(__version__)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _run(command, arguments)
    except KeyboardInterrupt:
        sys.exit(130)
    except (Refused, OSError) as error:
        sys.exit(f"Error: {error}")


def prepare(home: Home) -> None:
    """Create the home and point this process, and those it starts, at it."""
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locks.exclusive(home.path / "servers.lock"):
        for file in (home.secret_key_file, home.salt_file):
            file.touch(mode=0o600)
            if not file.read_text():
                file.write_text(secrets.token_urlsafe(48))
    if home.sample_name or home.scratch_marker.exists():
        for variable in [name for name in os.environ if name.startswith(HIDDEN_FROM_SAMPLES)]:
            del os.environ[variable]
    os.environ["INTERLOCK_HOME"] = str(home.path)
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"


def _run(command: str, arguments: list[str]) -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line, get_commands
    from django.db import OperationalError, connection

    from config.schema import require_current_schema

    asks_for_help = bool({"-h", "--help"} & {command, *arguments})
    home = Home.from_environment()
    if command == "demo" and not asks_for_help:
        home = _sample_home(home, arguments)
    prepare(home)
    argv = ["interlock", command, *arguments]
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise Refused(str(error)) from error
    import config.celery  # noqa: F401

    if asks_for_help or command in NEEDS_NO_SERVERS or command not in get_commands():
        execute_from_command_line(argv)
        return
    with servers.running(home):
        try:
            if "migrat" not in command:
                require_current_schema(upgrade=command == "up" or not os.getenv("DATABASE_URL"))
            execute_from_command_line(argv)
        except OperationalError as error:
            raise Refused(f"The database cannot be reached: {error}") from error
        finally:
            connection.close()
            connection.close_pool()  # type: ignore[attr-defined]


def _sample_home(home: Home, arguments: list[str]) -> Home:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--shop", default="northwind")
    name = parser.parse_known_args(arguments)[0].shop
    known = sorted(path.name for path in (ROOT / "desk" / "samples").iterdir())
    if name not in known:
        raise Refused(f"There is no sample shop {name!r}. Choose from: {', '.join(known)}.")
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    sample = home.sample(name)
    sample.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    sample.sample_marker.write_text(name)
    return sample


def _run_tests(arguments: list[str]) -> None:
    if not (ROOT / "tests" / "environment.py").exists():
        sys.exit("Error: the tests are not installed. Run ./interlock test in a checkout.")
    os.chdir(ROOT)
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *arguments])
