from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from core import commands
from core.errors import Refused
from desk.describing import find_ticket, headline, ticket_json
from desk.waiting import wait_for
from tickets.mail.accepting import Ignored, accept_mail
from tickets.mail.reading import MAX_BYTES


class Command(commands.Command):
    help = "Accepts mail from .eml files."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE.eml")
        parser.add_argument("--verified", action="store_true", help="vouch for the senders")
        parser.add_argument("--wait", action="store_true", help="print once the work is done")
        parser.add_argument("--json", action="store_true")

    def handle(
        self, *, files: list[Path], verified: bool, wait: bool, json: bool, **options: Any
    ) -> None:
        if missing := [str(file) for file in files if not file.is_file()]:
            raise Refused(f"There is no file {', '.join(missing[:5])}. Nothing was accepted.")
        with self.progress() as progress:
            accepted = [
                _accept(file, verified) for file in progress.track(files, description="Mail")
            ]
        for file, result in zip(files, accepted, strict=True):
            if isinstance(result, int):
                if wait:
                    wait_for([result])
                ticket = find_ticket(result)
                self.write_json(ticket_json(ticket)) if json else self.say(headline(ticket))
            elif isinstance(result, Ignored):
                ignored = {"ignored": result.reason}
                self.write_json(ignored) if json else self.say(f"{file}: ignored ({result.reason})")
            elif json:
                self.write_json({"refused": str(result)})
        if refusals := [str(result) for result in accepted if isinstance(result, Refused)]:
            raise Refused("\n".join(refusals))


def _accept(path: Path, verified: bool) -> int | Ignored | Refused:
    """A file that is refused does not hold up those after it."""
    with path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    try:
        result = accept_mail(raw, verified=verified)
    except Refused as error:
        return Refused(f"{path}: {error}")
    return result if isinstance(result, Ignored) else result.pk
