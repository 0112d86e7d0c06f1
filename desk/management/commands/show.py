from argparse import ArgumentParser
from typing import Any

from core import commands
from desk.describing import find_ticket, ticket_json, trace


class Command(commands.Command):
    help = "Shows a ticket and its trace."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("ticket", type=int)
        parser.add_argument("--json", action="store_true")

    def handle(self, *, ticket: int, json: bool, **options: Any) -> None:
        found = find_ticket(ticket)
        if json:
            self.write_json(ticket_json(found))
        else:
            self.say("\n".join(trace(found)))
