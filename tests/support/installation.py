"""Interlock as its users run it: commands in processes of their own, in a home of its own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx2
import psutil

from config.home import Home
from tests.support.loopback import free_port
from tests.support.shop import until

ROOT = Path(__file__).parents[2]


class Installation:
    def __init__(self, folder, command=(sys.executable, ROOT / "manage.py")):
        self.folder, self.command, self.process = folder, list(command), None
        # Longer than a socket's path may be, and with a space.
        self.home = Home(folder / "a home" / ("deep" * 25))
        self.environment = {"INTERLOCK_HOME": str(self.home.path), "PORT": str(free_port())}
        self.environment["DJANGO_ALLOW_ASYNC_UNSAFE"] = ""  # Only the tests' process needs it.
        self.url = f"http://127.0.0.1:{self.environment['PORT']}"
        self.log = folder / "serving.log"

    def uses(self, *, claude=None, stripe=None, smtp=None):
        if claude:
            self.environment |= {"ANTHROPIC_API_KEY": claude.key, "ANTHROPIC_BASE_URL": claude.url}
        if stripe:
            self.environment |= {"STRIPE_API_KEY": stripe.key, "STRIPE_API_BASE": stripe.url}
        if smtp:
            self.environment["EMAIL_URL"] = smtp.url

    def run(self, *arguments, check=True, **environment):
        result = subprocess.run(
            [*self.command, *map(str, arguments)],
            env=os.environ | self.environment | environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert not (check and result.returncode), result.stderr
        return result

    def json(self, *arguments, **environment):
        lines = self.run(*arguments, "--json", **environment).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def serve(self, *arguments):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.command, *arguments],
                env=os.environ | self.environment,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell leaves SIGINT ignored in what it runs in the background.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        until(lambda: "Ctrl-C" in self.log.read_text() or self.process.poll() is not None, 180)
        assert self.process.poll() is None, self.log.read_text()
        if "workers" not in arguments:
            assert httpx2.get(f"{self.url}/healthz", timeout=30).status_code == 200
        return self.log.read_text()

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [one for one in children if one.status() != "zombie" and "worker" in one.cmdline()]

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)
        self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.process and self.process.poll() is None:
            self.press_ctrl_c()
