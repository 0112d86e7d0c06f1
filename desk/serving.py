"""Runs web, workers and the sweeper, and restarts any process that dies."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress

from django.conf import settings

from core import pulse
from core.errors import Refused
from core.jobs import Queue
from desk import sweeper

GRACE_SECONDS = 10
PR_SET_PDEATHSIG = 1


def serve(*, on_ready: Callable[[], None], web: bool = True, workers: bool = True) -> None:
    """Until interrupted. A job cut short by the stop is resumed after the next start."""
    listeners = [listen()] if web else []
    commands = [*map(_web, listeners), *map(_worker, Queue if workers else ())]
    environment = os.environ | {"INTERLOCK_IS_SERVING": "1"}
    prctl = ctypes.CDLL(None).prctl

    def start(command: list[str]) -> subprocess.Popen[bytes]:
        shared = [one.fileno() for one in listeners if command is commands[0]]
        # If this process is killed, gunicorn must stop its own workers. A job survives SIGKILL.
        death_signal = signal.SIGQUIT if shared else signal.SIGKILL
        return subprocess.Popen(
            command,
            cwd=settings.BASE_DIR,
            env=environment,
            pass_fds=shared,
            stdin=subprocess.DEVNULL,
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, death_signal),
        )

    processes: list[subprocess.Popen[bytes]] = []
    try:
        processes.extend(start(command) for command in commands)
        announced = False
        with sweeper.sweeping() if workers else nullcontext():
            while True:
                time.sleep(0.2)
                for index, process in enumerate(processes):
                    if process.poll() is not None:
                        time.sleep(1)  # On Ctrl-C, our own signal comes first.
                        processes[index] = start(commands[index])
                if not announced and not (workers and missing_parts()):
                    announced = True
                    on_ready()
    except KeyboardInterrupt:
        print("Stopping...", file=sys.stderr)
    finally:
        _stop(processes)


def missing_parts() -> list[str]:
    return [name for name in (*Queue, sweeper.NAME) if not pulse.is_alive(name)]


def listen() -> socket.socket:
    address = (settings.BIND_ADDRESS, settings.PORT)
    family = socket.AF_INET6 if ":" in settings.BIND_ADDRESS else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except (OSError, OverflowError) as error:
        raise Refused(f"Cannot listen on port {settings.PORT}: {error}. Set PORT.") from error


def _web(listener: socket.socket) -> list[str]:
    options = f"--bind fd://{listener.fileno()} --threads 8 --no-control-socket --log-level warning"
    return [
        sys.executable,
        "-m",
        "gunicorn",
        *options.split(),
        "--graceful-timeout=3",
        "config.wsgi",
    ]


def _worker(queue: Queue) -> list[str]:
    options = (
        f"--queues {queue} --hostname {queue}@%h --concurrency {settings.WORKER_THREADS[queue]} "
        "--pool threads --without-gossip --without-mingle --without-heartbeat"
    )
    return [
        sys.executable,
        "-m",
        "celery",
        "--quiet",
        "-A",
        "config.celery",
        "worker",
        *options.split(),
    ]


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait(deadline - time.monotonic())
    for process in processes:
        process.kill()
        process.wait()
    for name in (*Queue, sweeper.NAME):
        pulse.stop(name)
