import json
import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from agent.setup import load_setup
from core import commands
from core.errors import Refused
from core.model_access import is_model_configured
from evals import reports, scoring
from evals.cases import Case, read_cases
from evals.pool import run_trials
from evals.tau2 import Retail
from evals.variations import add_model_arguments, guidance_from, live_model


class Command(commands.Command):
    help = "Runs the shipped cases, or given ones, in scratch databases, and applies the gates."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="*", type=Path, metavar="PATH")
        parser.add_argument("--tau2", type=Path, metavar="FOLDER", help="run its retail tasks")
        parser.add_argument(
            "--only", default="", metavar="TEXT", help="cases with this in their id"
        )
        parser.add_argument("--repeat", type=commands.positive, default=1, metavar="K")
        parser.add_argument("--processes", type=commands.positive, default=os.process_cpu_count())
        add_model_arguments(parser)
        parser.add_argument("--out", type=Path, metavar="FOLDER", help="for JSON, JUnit and a page")
        parser.add_argument("--against", type=Path, metavar="RESULTS.json", help="compare by case")
        parser.add_argument(
            "--no-worse", action="store_true", help="with --against: fail only if a case is"
        )
        parser.add_argument("--json", action="store_true")

    def handle(self, *, against: Path | None, out: Path | None, **options: Any) -> None:
        if options["no_worse"] and not against:
            raise Refused("--no-worse goes with --against.")
        before = _results_in(against) if against else None
        report = self.run(**options)
        if before is not None:
            report["compared"] = scoring.compare(before, report["results"])
        if out:
            reports.write_reports(report, out)
        self.write_json(reports.without_traces(report)) if options["json"] else self.show(report)
        if options["no_worse"]:
            if worse := report["compared"]["worse"] + report["compared"]["in only one"]:
                raise Refused(f"Worse than before, or not comparable: {', '.join(worse)}.")
        elif unmet := [name for name, met in report["gates"].items() if not met]:
            raise Refused(f"Gates not passed: {', '.join(unmet)}.")

    def run(
        self, *, paths: list[Path], tau2: Path | None, only: str, repeat: int, **options: Any
    ) -> reports.Report:
        needs_key = tau2 or options["model"] or is_model_configured()
        model = live_model(options["model"]) if needs_key else ""
        setup = load_setup().model_copy(
            update={"guidance": guidance_from(options["prompt"]), "remote_tools": ()}
        )
        work = (
            _tau2_tasks(tau2)
            if tau2
            else [(case, {"case": case.model_dump()}) for case in read_cases(paths)]
        )
        if not (work := [(case, request) for case, request in work if only in case.id]):
            raise Refused(f"No case has {only!r} in its id.")
        requests = [request | {"setup": setup.model_dump()} for _, request in work] * repeat
        with self.progress() as progress:
            trials = progress.track(
                run_trials(requests, processes=options["processes"], model=model),
                len(requests),
                description="Trials",
            )
            results = [
                scoring.score(case, trial)
                for trial, (case, _) in zip(trials, work * repeat, strict=True)
            ]
        if tau2:
            results = [one | {"passed": bool(one["scores"]["action"])} for one in results]
        gates = {"gates": {}, "measures": {}} if tau2 else scoring.apply_gates(results)
        conditions = reports.conditions(
            model=model, setup=setup, cases=[case.model_dump() for case, _ in work]
        )
        return scoring.summarise(results) | gates | {"conditions": conditions, "results": results}

    def show(self, report: reports.Report) -> None:
        failed = {
            one["id"]: one["error"] or ", ".join(one["failed"])
            for one in report["results"]
            if not one["passed"]
        }
        for name, why in list(failed.items())[:20]:
            self.say(f"Failed: {name} ({why})")
        if len(failed) > 20:
            self.say(f"...and {len(failed) - 20} more. --out writes a page with every trace.")
        if report["gates"]:
            self.table(["Measure", "Result", "Gate", ""], reports.gate_rows(report))
        self.say("\n".join(reports.summary_lines(report)))
        for change, names in report.get("compared", {}).items():
            self.say(f"{change.capitalize()}: {', '.join(names) or 'none'}")


def _tau2_tasks(folder: Path) -> list[tuple[Case, dict[str, Any]]]:
    return [
        (
            Case(id=f"tau2-{task['id']}", turns=[str(task["user_scenario"])], ends=["reply"]),
            {"tau2": str(folder.resolve()), "index": index},
        )
        for index, task in enumerate(Retail.read(folder).tasks)
    ]


def _results_in(file: Path) -> list[dict[str, Any]]:
    try:
        return [
            {"id": one["id"], "passed": one["passed"]}
            for one in json.loads(file.read_bytes())["results"]
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise Refused(f"{file} is not the results.json of an eval.") from error
