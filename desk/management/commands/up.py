import os
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from core import commands
from core.model_access import is_model_configured
from desk.roles import create_first_user
from desk.serving import serve


class Command(commands.Command):
    help = "Migrates, then serves web, workers and scheduler until stopped."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--only", choices=["web", "workers"], help="on a host of its own")

    def handle(self, *, only: str | None, **options: Any) -> None:
        def announce() -> None:
            self.say(f"Interlock is at {settings.PUBLIC_URL}. Ctrl-C stops it.")
            if not is_model_configured():
                self.say("There is no ANTHROPIC_API_KEY, so playbook rules draft the replies.")

        os.environ.setdefault("INTERLOCK_LOG_LEVEL", "INFO")  # For the processes that it starts.
        if password := create_first_user():
            self.say(f"Sign in as admin with the password {password}, which is shown only once.")
        serve(on_ready=announce, web=only != "workers", workers=only != "web")
