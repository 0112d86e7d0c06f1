from typing import Any

from core import commands
from core.errors import Refused
from desk.doctor import CHECKS, run_check


class Command(commands.Command):
    help = "Checks the key, models, mail, Stripe, policies and workers, and says what to fix."

    def handle(self, **options: Any) -> None:
        failed = []
        for name in CHECKS:
            result = run_check(name)
            self.say(f"{name:<13}{result.state:<12}{result.text}")
            if result.state == "failed":
                failed.append(name)
        if failed:
            raise Refused(f"To fix: {', '.join(failed)}.")
