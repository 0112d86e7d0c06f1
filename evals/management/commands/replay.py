from argparse import ArgumentParser
from datetime import date
from typing import Any

from agent.models import Run
from agent.runs import VOID
from core import commands
from core.errors import Refused
from evals.replay import Live, Replay, replay_ticket
from evals.variations import Purse, Variation, add_model_arguments, live_model


class Command(commands.Command):
    help = "Runs tickets again on their records as they were. It moves no money and sends nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("tickets", nargs="*", type=int, metavar="TICKET")
        parser.add_argument("--since", type=date.fromisoformat, metavar="YYYY-MM-DD")
        parser.add_argument("--limit", default="", metavar="AMOUNT", help="the automatic limit")
        parser.add_argument("--live", action="store_true", help="ask the model again")
        add_model_arguments(parser)
        parser.add_argument(
            "--from-lap", type=int, default=1, help="keep the steps before this one"
        )
        parser.add_argument("--max-cents", type=float, default=100, help="for --live, in all")
        parser.add_argument("--json", action="store_true")

    def handle(self, *, tickets: list[int], since: date | None, json: bool, **options: Any) -> None:
        if bool(tickets) == bool(since):
            raise Refused("Name tickets, or give --since.")
        if not options["live"] and (
            options["model"] or options["prompt"] or options["from_lap"] > 1
        ):
            raise Refused("--model, --prompt and --from-lap go with --live.")
        variation, purse = (
            Variation.of(prompt=options["prompt"], limit=options["limit"]),
            Purse(options["max_cents"]),
        )
        live = (
            Live(live_model(options["model"]), purse, options["from_lap"])
            if options["live"]
            else None
        )
        if since:
            runs = Run.objects.filter(
                started_at__date__gte=since, conclusion__isnull=False
            ).exclude(ending__in=VOID)
            tickets = list(runs.order_by("ticket").values_list("ticket", flat=True).distinct())
        differing = 0
        with self.progress() as progress:
            for ticket in progress.track(tickets, description="Tickets"):
                replays = replay_ticket(ticket, variation, live)
                same = not any(replay.differences for replay in replays)
                differing += not same
                if json:
                    self.write_json({"ticket": ticket, "same": same, **_as_json(replays)})
                elif not (same and since):
                    for replay in replays:
                        self.show(replay)
        if since and not json:
            self.say(
                f"{differing:,} of {len(tickets):,} differ. This cost {purse.spent:.1f} cents."
            )

    def show(self, replay: Replay) -> None:
        run = replay.run
        state = "differs from the record" if replay.differences else "same as recorded"
        self.say(f"Ticket {run.ticket_id}, run {run.pk} ({run.model or 'playbook rules'}): {state}")
        rows = [(name.capitalize(), *sides) for name, sides in replay.sides.items()]
        self.table(
            ["", "Recorded", "Now"], [*rows, ("Cents", f"{run.cents:.2f}", f"{replay.cents:.2f}")]
        )
        for line in replay.departures:
            self.say(line)


def _as_json(replays: list[Replay]) -> dict[str, Any]:
    return {
        "verdict": replays[-1].conclusion.tier,
        **{name: replays[-1].sides[name][1] for name in ("actions", "reply")},
        "cost_cents": sum(replay.cents for replay in replays),
        "differences": [line for replay in replays for line in replay.differences],
        "departures": [line for replay in replays for line in replay.departures],
    }
