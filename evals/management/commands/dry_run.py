from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from typing import Any

from django.template.loader import render_to_string

from agent.models import Ending
from approvals.gate import judge
from approvals.verdicts import Tier
from core import commands
from core.errors import Refused
from evals.dry_runs import DryRun, try_past_ticket
from evals.variations import CapReached, Purse, live_model
from tickets.models import Ticket


class Command(commands.Command):
    help = "Drafts answers to imported tickets, beside what staff really sent. It changes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--count", type=commands.positive, default=50, help="the latest so many"
        )
        parser.add_argument("--max-cents", type=float, default=200, help="in all")
        parser.add_argument("--out", type=Path, metavar="FILE.html", help="write it as a page")

    def handle(self, *, count: int, max_cents: float, out: Path | None, **options: Any) -> None:
        model, purse = live_model(""), Purse(max_cents)
        imported = Ticket.objects.filter(origin=Ticket.Origin.IMPORTED).select_related("customer")
        if not (tickets := list(imported.order_by("-created_at")[:count])):
            raise Refused("There are no past tickets. Load some with import_tickets.")
        runs: list[DryRun] = []
        with self.progress() as progress:
            try:
                for ticket in progress.track(tickets, description="Tickets"):
                    runs.append(try_past_ticket(ticket, model=model, purse=purse))
            except CapReached as reached:
                self.stderr.write(str(reached))
        lines = _summary(runs, purse)
        if out:
            out.write_text(
                render_to_string("evals/dry_run.html", {"runs": runs, "lines": lines}), "utf-8"
            )
        for run in [] if out else runs:
            ours = "\n".join([*run.actions, run.conclusion.reply or run.conclusion.summary])
            self.say(f"\n{run.ticket}: {run.ticket.subject}")
            self.table([f"The agent ({run.conclusion.tier})", "Staff"], [(ours, run.staff_reply)])
        self.say("\n".join(lines))


def _summary(runs: list[DryRun], purse: Purse) -> list[str]:
    alone = sum(run.conclusion.tier == Tier.AUTOMATIC for run in runs)
    reasons = Counter(_reason(run) for run in runs if run.conclusion.tier == Tier.PERSON)
    return [
        f"{alone} of {len(runs)} needed no person ({alone / max(len(runs), 1):.0%}), "
        "on their first message.",
        f"It cost {purse.spent:.1f} cents, or {purse.spent / max(len(runs), 1):.2f} a ticket.",
        *(f"Handed off {times} times: {reason}" for reason, times in reasons.most_common(5)),
    ]


def _reason(run: DryRun) -> str:
    conclusion = run.conclusion
    if conclusion.ending == Ending.REPLIED:
        return judge(run.brief.facts, conclusion.intents, assume_live=True).rule
    if run.brief.facts.account is None:
        return "The sender is not in the ledger"
    return f"{conclusion.ending.label}{f' ({conclusion.lane})' if conclusion.lane else ''}"
