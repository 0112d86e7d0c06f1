"""A home's private PostgreSQL and Redis. The first command starts them, the last stops them."""

import os
import pwd
import shutil
import socket
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from config import locks
from config.home import Home
from config.programs import program
from core.errors import Refused

ROOTS_SERVER_USER = "interlock-db"


class Server(ABC):
    name: str
    socket_name: str

    def __init__(self, home: Home) -> None:
        self.home = home
        self.folder = home.path / self.name
        self.socket = home.sockets / self.socket_name
        self.descriptors: list[int] = []

    @cached_property
    def data(self) -> str:
        """The server's folder, by a path that the server can follow."""
        if os.geteuid() != 0:
            return str(self.folder)
        # Postgres refuses root, and its own user may be barred from the folders above the
        # home. It reaches its data through a descriptor that it inherits.
        self.descriptors.append(os.open(self.folder, os.O_RDONLY))
        return f"/proc/self/fd/{self.descriptors[0]}"

    @abstractmethod
    def launch(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    def start(self) -> None:
        if not self.is_listening():
            _make_private_folder(self.home.sockets)
            _make_private_folder(self.folder)
            self.launch()
            self.wait_until(self.is_listening)

    def is_listening(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 30
        while not condition():
            if time.monotonic() > deadline:
                raise Refused(f"The private {self.name} does not answer. See {self.folder}/log.")
            time.sleep(0.01)

    def run(self, name: str, *arguments: str) -> None:
        user = _server_user() if os.geteuid() == 0 else None
        result = subprocess.run(
            [program(name), *arguments],
            cwd=self.folder,
            env={"PATH": os.defpath},
            pass_fds=self.descriptors,
            user=user.pw_uid if user else None,
            group=user.pw_gid if user else None,
            extra_groups=[] if user else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
        )
        if result.returncode:
            raise Refused(f"{name} failed: {result.stderr.strip()}\nSee {self.folder}/log.")


class Postgres(Server):
    name = "postgres"
    socket_name = ".s.PGSQL.5432"

    def launch(self) -> None:
        if not (self.folder / "data").exists():
            # Made under another name, so that an interrupted start leaves no half cluster.
            shutil.rmtree(self.folder / "new", ignore_errors=True)
            self.run(
                "initdb",
                f"--pgdata={self.data}/new",
                "--username=interlock",
                "--auth-local=trust",
                "--auth-host=reject",
                "--encoding=UTF8",
                "--locale=C",
                "--locale-provider=builtin",
                "--builtin-locale=C.UTF-8",
            )
            (self.folder / "new").rename(self.folder / "data")
        options = (
            f"-c listen_addresses= -c unix_socket_directories={self.home.sockets} "
            "-c unix_socket_permissions=0700 -c log_min_error_statement=panic"
        )
        self.run("pg_ctl", "start", "-D", f"{self.data}/data", "-l", "log", "-o", options)

    def stop(self) -> None:
        self.run("pg_ctl", "stop", "-D", f"{self.data}/data", "--mode=fast")


class Redis(Server):
    name = "redis"
    socket_name = "redis.sock"

    def launch(self) -> None:
        options = f"--port 0 --unixsocket {self.socket} --unixsocketperm 700 --daemonize yes"
        self.run("redis-server", *options.split(), "--save", "", "--logfile", "log")

    def stop(self) -> None:
        self.run("redis-cli", "-s", str(self.socket), "shutdown", "nosave")
        self.wait_until(lambda: not self.socket.exists())


@contextmanager
def running(home: Home) -> Iterator[None]:
    """Keep the servers that the environment does not supply running, and restart any that dies."""
    kinds = {"DATABASE_URL": Postgres, "REDIS_URL": Redis}
    servers = [kind(home) for variable, kind in kinds.items() if not os.environ.get(variable)]
    changing, in_use = home.path / "servers.lock", home.path / "in-use.lock"
    finished = threading.Event()

    def start() -> None:
        with locks.exclusive(changing):
            for server in servers:
                if not finished.is_set():
                    server.start()

    def watch() -> None:
        while not finished.wait(2):
            try:
                start()
            except Refused:
                continue  # It may still be shutting down.

    try:
        with locks.shared(in_use):
            start()
            threading.Thread(target=watch, daemon=True).start()
            yield
    finally:
        finished.set()
        with locks.exclusive(changing):
            if not locks.is_held(in_use):
                for server in (Redis(home), Postgres(home)):
                    if server.is_listening():
                        server.stop()
                shutil.rmtree(home.sockets, ignore_errors=True)


def _make_private_folder(path: Path) -> None:
    path.mkdir(mode=0o700, exist_ok=True)
    owner = _server_user().pw_uid if os.geteuid() == 0 else os.geteuid()
    if path.is_symlink() or path.stat().st_uid not in {owner, os.geteuid()}:
        raise Refused(f"{path} belongs to another user. Remove it, or run as that user.")
    os.chown(path, owner, -1)


def _server_user() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(ROOTS_SERVER_USER)
    except KeyError:
        add = ["/usr/sbin/useradd", "--system", "--shell=/usr/sbin/nologin", ROOTS_SERVER_USER]
        subprocess.run(add, check=False)  # Another home may be adding it at this moment.
        return pwd.getpwnam(ROOTS_SERVER_USER)
