from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from core import commands
from core.errors import Refused
from core.formats import count
from desk.personal_data import Person, erase, export
from evals.capturing import case_files_of


class Command(commands.Command):
    help = "Exports or erases all that is held on one person. The financial record stays."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("step", choices=["export", "erase"])
        parser.add_argument("who", metavar="CUSTOMER_ID|ADDRESS")
        parser.add_argument("--out", type=Path, metavar="FILE.zip", help="for export")
        parser.add_argument(
            "--cases", type=Path, metavar="FOLDER", help="where you keep cases made from tickets"
        )
        parser.add_argument("--yes", action="store_true", help="erasing cannot be undone")

    def handle(
        self,
        *,
        step: str,
        who: str,
        out: Path | None,
        cases: Path | None,
        yes: bool,
        **options: Any,
    ) -> None:
        person = Person.named(who)
        tickets = list(person.tickets.values_list("pk", flat=True))
        files = case_files_of(tickets, cases) if cases else []
        if step == "export":
            out = out or Path("personal-data.zip")
            out.touch(mode=0o600)
            with out.open("wb") as file:
                export(person, file, by=None, also=files)
            self.say(f"Wrote {out}.")
        elif yes:
            erase(person, by=None)
            for case in files:
                case.unlink()
            self.say(
                f"Erased, with {count(len(tickets), 'ticket')} and {count(len(files), 'case')}."
            )
        else:
            raise Refused(
                f"This would erase {who} and {count(len(tickets), 'ticket')} for good. Add --yes."
            )
