import sys
import textwrap
from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from core import commands
from memory.search import search_documents


class Command(commands.Command):
    help = "Searches the policy library. Without QUERY, reads one a line from standard input."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("query", nargs="?", metavar="QUERY")
        parser.add_argument("--seller", action="append", default=[], help="add its supplement")
        parser.add_argument("--json", action="store_true")

    def handle(self, *, query: str | None, seller: list[str], json: bool, **options: Any) -> None:
        for line in sys.stdin if query is None else [query]:
            found = (
                search_documents(line, at=timezone.now(), sellers=seller) if line.strip() else []
            )
            if json:
                self.write_json([one.model_dump(include={"document", "text"}) for one in found])
                continue
            for one in found:
                doubt = "" if one.relevant else " (too weak a match for the agent)"
                self.say(f"{one.document}{doubt}\n{textwrap.indent(one.text, '  ')}\n")
            if not found:
                self.say("Nothing was found. Policies are loaded with import_policies.")
