import os
import shlex
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from core import commands
from core.errors import Refused
from core.model_access import is_model_configured
from desk import sample_shops
from desk.serving import listen, serve
from desk.waiting import wait_for
from tickets.models import Message, Ticket


class Command(commands.Command):
    help = "Sets up a sample shop in a home of its own, works its tickets and keeps serving."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--shop", default="northwind", metavar="NAME")

    def handle(self, *, shop: str, **options: Any) -> None:
        if shop != settings.SAMPLE_SHOP:
            raise Refused("A sample shop is loaded only into a home of its own.")
        listen().close()
        self.stderr.write("Loading the sample shop...", style_func=str)
        sample_shops.load(shop)
        serve(on_ready=self.report)

    def report(self) -> None:
        tickets = Ticket.objects.filter(origin="").order_by("pk")[:30]
        wait_for([ticket.pk for ticket in tickets])
        rows = [
            [str(one.pk), one.subject, one.get_status_display(), _outcome(one)]
            for one in tickets.all()
        ]
        self.table(["Ticket", "Subject", "Status", "What happened"], rows)
        command = os.environ.get("INTERLOCK_COMMAND", "interlock")
        home = shlex.quote(str(settings.HOME_DIR))
        if not is_model_configured():
            self.say("\nWith no ANTHROPIC_API_KEY, playbook rules wrote the drafts, and all wait.")
        self.say(
            f"\nOpen {settings.PUBLIC_URL} and sign in.\n"
            f"  User:      approver (or {', '.join(list(sample_shops.USERS)[1:])})\n"
            f"  Password:  {sample_shops.password()}\n\n"
            f"For a trace:  INTERLOCK_HOME={home} {command} show {tickets[0].pk}\n"
            "Refunds here are sandboxed and no mail is sent. Ctrl-C stops everything."
        )


def _outcome(ticket: Ticket) -> str:
    if proposal := ticket.proposals.last():
        return proposal.headline
    note = ticket.messages.filter(direction=Message.Direction.NOTE).last()
    return note.text if note else ""
