from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from core import commands
from core.errors import Refused
from core.levers import pull_levers
from core.models import Levers


class Command(commands.Command):
    help = "Shows or pulls the levers. They reach runs that are already under way."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--agent-off", action=BooleanOptionalAction, help="all go to staff")
        parser.add_argument("--limit-zero", action=BooleanOptionalAction, help="all refunds wait")
        parser.add_argument("--pin-model", dest="pinned_model", metavar="MODEL")
        parser.add_argument("--no-pin-model", dest="pinned_model", action="store_const", const="")
        parser.add_argument("--daily-dollars", type=commands.positive, help="the spend cap")
        parser.add_argument(
            "--live",
            action=BooleanOptionalAction,
            help="act through real processors and shops without approval, within the limits",
        )
        parser.add_argument("--as", dest="user", help="the staff user to record as pulling them")

    def handle(self, *, user: str | None, **options: Any) -> None:
        by = commands.staff_user(user) if user else None
        if by and not by.has_perm("core.change_levers"):
            raise Refused(f"{by} may not pull the levers.")
        levers = Levers.current()
        asked = {name: options[name] for name in levers.shown_values() if options[name] is not None}
        if asked:
            levers = pull_levers(by=by, **asked)
        self.stdout.write(f"Agent:  {'off' if levers.agent_off else 'on'}")
        self.stdout.write(f"Limit:  {'zero' if levers.limit_zero else 'as set in the admin'}")
        self.stdout.write(f"Model:  {levers.pinned_model or 'not pinned'}")
        cap = "none" if levers.daily_dollars is None else f"${levers.daily_dollars} a day"
        self.stdout.write(f"Cap:    {cap}")
        live = "yes" if levers.live else "no, so actions through a real processor or shop wait"
        self.stdout.write(f"Live:   {live}")
