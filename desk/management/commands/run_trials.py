import json
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from agent.setup import Setup
from core import commands
from core.text import one_line
from desk.describing import trace
from evals.cases import Case
from evals.tau2_trial import try_task
from evals.trial import Trial, try_case
from tickets.models import Ticket


class Command(commands.Command):
    help = "Started by eval, in a scratch home. Reads a request a line, and answers with a trial."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("model")

    def handle(self, *, model: str, **options: Any) -> None:
        for line in sys.stdin:
            request = json.loads(line)
            setup = Setup.model_validate(request["setup"])
            try:
                if "case" in request:
                    trial = try_case(Case.model_validate(request["case"]), setup, model)
                else:
                    trial = try_task(Path(request["tau2"]), request["index"], setup, model)
            except Exception as error:  # It counts as an error, and the other cases go on.
                trial = Trial(error=one_line(f"{type(error).__name__}: {error}", 500))
            traced = "\n".join(line for ticket in Ticket.objects.all() for line in trace(ticket))
            self.write_json(trial.model_dump(mode="json") | {"trace": traced})
