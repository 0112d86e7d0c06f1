from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from core import commands
from tickets.mail.history import ImportResult, import_mbox


class Command(commands.Command):
    help = "Loads an mbox of past mail as closed tickets. It starts no run and sends nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE.mbox")
        parser.add_argument(
            "--staff", action="append", default=[], help="an address, or @domain, that answered"
        )

    def handle(self, *, file: Path, staff: list[str], **options: Any) -> None:
        with self.progress() as progress:
            counts = import_mbox(
                file, staff=staff, track=lambda keys: progress.track(keys, description="Mail")
            )
        self.say(f"Mails: {', '.join(f'{count:,} {result}' for result, count in counts.items())}")
        if counts[ImportResult.CUSTOMER_MESSAGE] and not counts[ImportResult.STAFF_MESSAGE]:
            self.stderr.write("None was from staff. If some were, name them with --staff.")
