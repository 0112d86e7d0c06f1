"""Where an installation keeps its private data. Nothing here creates or starts anything."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def from_environment(cls) -> Self:
        chosen = os.environ.get("INTERLOCK_HOME") or platformdirs.user_data_dir("interlock")
        return cls(Path(chosen).expanduser().resolve())

    def sample(self, name: str) -> Home:
        return self if self.sample_name == name else Home(self.path / "samples" / name)

    @property
    def sample_marker(self) -> Path:
        return self.path / "sample-shop"

    @property
    def sample_name(self) -> str | None:
        return self.sample_marker.read_text() if self.sample_marker.exists() else None

    @property
    def scratch_marker(self) -> Path:
        return self.path / "scratch"

    @property
    def secret_key_file(self) -> Path:
        return self.path / "secret-key"

    @property
    def secret_key(self) -> str:
        return self.secret_key_file.read_text() if self.secret_key_file.exists() else ""

    @property
    def salt_file(self) -> Path:
        return self.path / "socket-salt"

    @property
    def sockets(self) -> Path:
        # A socket's path may be about 100 bytes long, and a home's may be longer. The salt
        # keeps other users from guessing the name and taking it first.
        salt = self.salt_file.read_text() if self.salt_file.exists() else ""
        digest = hashlib.sha256(f"{self.path}{salt}".encode()).hexdigest()
        return Path("/tmp") / f"interlock-{digest[:16]}"

    @property
    def database_url(self) -> str:
        return f"postgres://interlock@/postgres?host={self.sockets}"

    @property
    def redis_url(self) -> str:
        return f"unix://{self.sockets}/redis.sock"


def cache_path() -> Path:
    """Downloads, shared between homes. Root's lie where Postgres's own user can read them."""
    if os.geteuid() == 0:
        return platformdirs.site_cache_path("interlock")
    return platformdirs.user_cache_path("interlock")
