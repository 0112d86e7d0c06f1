from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from config.backups import write_backup
from core import commands


class Command(commands.Command):
    help = "Writes all data, with attachments and secrets, to one file. Keep that file private."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE.zip")

    def handle(self, *, file: Path, **options: Any) -> None:
        write_backup(file)
        self.say(f"Wrote {file}, {file.stat().st_size / 10**6:.1f} MB.")
