from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from typing import Any

from django.db import transaction

from core import commands
from core.errors import Refused
from core.jobs import TryLater
from memory.models import Passage
from memory.policies import import_policies
from memory.policy_files import policies_at
from memory.vectors import embed_each, stale


class Command(commands.Command):
    help = "Loads policies from Markdown, HTML, text, PDF or JSON Lines. Safe to repeat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")

    def handle(self, *, paths: list[Path], **options: Any) -> None:
        counts: Counter[str] = Counter()
        seen: set[str] = set()
        with self.progress() as progress:
            try:
                with transaction.atomic():
                    for path in dict.fromkeys(paths):
                        read = progress.track(policies_at(path), description=path.name)
                        counts.update(import_policies(read, origin=str(path.resolve()), seen=seen))
            except Refused as error:
                raise Refused(f"{error}\nNothing was imported.") from error
            passages = Passage.objects.all()
            try:
                total = stale(passages).count()
                for _ in progress.track(embed_each(passages), total, description="Embedding"):
                    pass
            except TryLater as error:
                self.stderr.write(f"Search goes by words alone for now: {error}.")
        self.say(f"Documents: {', '.join(f'{number:,} {what}' for what, number in counts.items())}")
