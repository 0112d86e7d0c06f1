from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import call_command

from billing.models import Customer
from config.backups import read_backup
from config.home import Home
from config.schema import require_current_schema
from core import commands, pulse
from core.errors import Refused
from core.jobs import Queue
from tickets.models import Ticket


class Command(commands.Command):
    help = "Loads a backup, then reconciles it. Nothing is carried out until that has ended."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE.zip")
        parser.add_argument("--replace", action="store_true", help="discard the data that is here")

    def handle(self, *, file: Path, replace: bool, **options: Any) -> None:
        if any(map(pulse.is_alive, Queue)):
            raise Refused("Interlock is running. Stop it on every host first.")
        if not replace and (Ticket.objects.exists() or Customer.objects.exists()):
            raise Refused("This installation holds data. Pass --replace to discard it.")
        read_backup(file, Home.from_environment())
        require_current_schema(upgrade=True)
        call_command("reconcile", stdout=self.stdout)
