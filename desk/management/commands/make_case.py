from argparse import ArgumentParser
from typing import Any

from core import commands
from desk.describing import find_ticket
from evals.capturing import case_from, worth_a_case


class Command(commands.Command):
    help = "Prints a ticket as a case. With no ticket, lists those where an approver disagreed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("ticket", nargs="?", type=int)

    def handle(self, *, ticket: int | None, **options: Any) -> None:
        if ticket is not None:
            self.say(case_from(find_ticket(ticket)))
            return
        offered = worth_a_case().order_by("-pk")[:50]
        rows = [(str(one.ticket_id), one.headline, one.get_status_display()) for one in offered]
        self.table(["Ticket", "The agent proposed", "It was"], rows) if rows else self.say(
            "There are none."
        )
