from argparse import ArgumentParser
from typing import Any

from approvals.deciding import approve, reject, what_happened
from core import commands
from desk.describing import find_ticket, headline, ticket_json
from desk.waiting import wait_for


class Command(commands.Command):
    help = "Approves or rejects a proposal as a staff user, with that user's rights."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("proposal", type=int)
        parser.add_argument("decision", choices=["approve", "reject"])
        parser.add_argument("--as", dest="user", required=True, metavar="USER")
        parser.add_argument("--wait", action="store_true", help="print once the work is done")
        parser.add_argument("--json", action="store_true", help="print the ticket")

    def handle(
        self, *, proposal: int, decision: str, user: str, wait: bool, json: bool, **options: Any
    ) -> None:
        decide = approve if decision == "approve" else reject
        decided = decide(proposal_id=proposal, by=commands.staff_user(user))
        if wait:
            wait_for([decided.ticket_id])
            decided.refresh_from_db()
        ticket = find_ticket(decided.ticket_id)
        if json:
            self.write_json(ticket_json(ticket))
        else:
            self.say(f"{decided.headline}. {what_happened(decided)}\n{headline(ticket)}")
