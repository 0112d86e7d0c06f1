"""An eval's conditions, and its results as JSON, JUnit and a page."""

import hashlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from django.conf import settings
from django.template.loader import render_to_string
from django.utils import timezone

from agent import prompts
from agent.providers import describe_endpoint
from agent.setup import Setup
from core import __version__
from core.text import printable
from evals.scoring import GATES
from evals.worlds import SAMPLES

type Report = dict[str, Any]

AIM_CENTS = 4


def conditions(*, model: str, setup: Setup, cases: object) -> dict[str, str]:
    policies = [file.read_text("utf-8") for file in sorted(SAMPLES.glob("*/policies/*"))]
    wording = [value for name, value in vars(prompts).items() if name.isupper()]
    return {
        "at": timezone.now().isoformat(timespec="seconds"),
        "commit": _commit(),
        "model": model or "none: playbook rules",
        "small model": settings.SMALL_MODEL if model else "none",
        "judge": settings.LARGE_MODEL if model else "none",
        "endpoint": describe_endpoint() if model else "none",
        "prompt": f"instructions {setup.guidance.pk}, {_digest([wording, setup.model_dump()])}",
        "policy": _digest(policies),
        "cases": _digest(cases),
    }


def gate_rows(report: Report) -> Iterator[tuple[str, str, str, str]]:
    for name, met in report["gates"].items():
        measure = report["measures"][name]
        form = "{:.1%}" if measure["gate"] <= 1 else "{:.1f}"
        seen = (
            ""
            if measure["value"] is None
            else f"{form.format(measure['value'])} of {measure['of']}"
        )
        verdict = {True: "passed", False: "MISSED", None: "not measured"}[met]
        yield GATES[name].label, seen, form.format(measure["gate"]), verdict


def summary_lines(report: Report) -> Iterator[str]:
    for name, one in report["pass"].items():
        yield f"{name}: {one['value']:.1%} ({one['low']:.1%} to {one['high']:.1%})"
    cost, seconds = report["cost_cents"], report["seconds"]
    yield (
        f"Cost: {cost['p50']:.2f} cents at p50 (aim: {AIM_CENTS}), {cost['p95']:.2f} at "
        "p95, without the judge"
    )
    yield f"Time: {seconds['p50']:.2f} s at p50, {seconds['p95']:.2f} at p95"
    yield f"{report['cases']} cases, {report['errors']} trials with errors"
    yield from (f"{name.capitalize()}: {value}" for name, value in report["conditions"].items())


def without_traces(report: Report) -> Report:
    brief = ("id", "passed", "failed", "end", "actions", "lane", "error")
    return report | {"results": [{name: one[name] for name in brief} for one in report["results"]]}


def write_reports(report: Report, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(json.dumps(without_traces(report), indent=1), "utf-8")
    ElementTree.ElementTree(_junit(report)).write(folder / "junit.xml", "utf-8", True)
    page = {
        "report": report,
        "gates": list(gate_rows(report)),
        "lines": list(summary_lines(report)),
    }
    (folder / "report.html").write_text(render_to_string("evals/report.html", page), "utf-8")


def _junit(report: Report) -> ElementTree.Element:
    suite = ElementTree.Element("testsuite", name="interlock eval")
    for result in report["results"]:
        case = ElementTree.SubElement(
            suite, "testcase", classname="cases", name=result["id"], time=f"{result['seconds']:.3f}"
        )
        if not result["passed"]:
            kind, message = (
                ("error", result["error"])
                if result["error"]
                else ("failure", ", ".join(result["failed"]))
            )
            ElementTree.SubElement(case, kind, message=printable(message)).text = printable(
                result["trace"]
            )
    for label, seen, _, verdict in gate_rows(report):
        case = ElementTree.SubElement(suite, "testcase", classname="gates", name=label)
        if verdict != "passed":
            ElementTree.SubElement(case, "failure", message=f"{verdict} {seen}".strip())
    suite.attrib |= {
        name: str(len(suite.findall(f".//{tag}")))
        for name, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items()
    }
    return suite


def _commit() -> str:
    if not (settings.BASE_DIR / ".git").exists():
        return f"release {__version__}"
    describe = ["git", "describe", "--always", "--dirty"]
    return subprocess.run(
        describe, cwd=settings.BASE_DIR, capture_output=True, text=True
    ).stdout.strip()


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:12]
