"""What Interlock's management commands share."""

import json
import sys
from collections.abc import Iterable
from typing import Any

from django.core.management import BaseCommand
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from core.errors import Refused
from core.models import User
from core.text import printable


class Command(BaseCommand):
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def say(self, text: str) -> None:
        """Print text that may be a customer's, without its power over the terminal."""
        self.stdout.write(printable(text))
        self.stdout.flush()

    def table(self, headings: list[str], rows: Iterable[Iterable[str]]) -> None:
        table = Table(*headings, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        console = Console(width=None if self.stdout.isatty() else 140)
        with console.capture() as drawn:
            console.print(table)
        self.stdout.write(drawn.get())

    def write_json(self, value: Any) -> None:
        self.stdout.write(json.dumps(value))
        self.stdout.flush()

    def progress(self) -> Progress:
        """Bars on standard error, drawn only where a person is watching."""
        return Progress(
            *Progress.get_default_columns()[:2],
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def staff_user(username: str) -> User:
    user = User.objects.filter(username=username, is_active=True).first()
    if user is None:
        raise Refused(f"There is no active user {username!r}.")
    return user
