"""A pytest plugin that gives the tests a scratch home, with a Postgres and Redis of its own."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from config import cli, servers
from config.home import Home

OUR_VARIABLES = (*cli.HIDDEN_FROM_SAMPLES, "INTERLOCK_", "ANTHROPIC_", "PORT", "SECRET_KEY")


def forget_real_services():
    for name in [name for name in os.environ if name.startswith(OUR_VARIABLES)]:
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    forget_real_services()
    home = Home(Path(tempfile.mkdtemp(prefix="interlock-tests-")))
    cleanup = ExitStack()
    early_config.add_cleanup(cleanup.close)
    cleanup.callback(shutil.rmtree, home.path)
    cli.prepare(home)
    home.scratch_marker.touch()
    cleanup.enter_context(servers.running(home))
    # Playwright keeps an event loop in the test's thread, which Django would take for async code.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
