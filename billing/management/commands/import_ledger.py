from argparse import ArgumentParser
from datetime import datetime
from pathlib import Path
from typing import Any

from django.utils import timezone

from billing.ledger import times
from billing.ledger.importing import Imported, import_ledger
from billing.ledger.times import DAY_FIRST, MONTH_FIRST
from billing.models import Payment
from core import commands
from core.errors import Refused

DECIMAL_MARKS = {"point": ".", "comma": ","}


class Command(commands.Command):
    help = "Loads ledger CSV files, or a folder of them. Safe to repeat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
        parser.add_argument("--dates", choices=[DAY_FIRST, MONTH_FIRST], help="for 03/04/2026")
        parser.add_argument("--decimal", choices=list(DECIMAL_MARKS), help="for 1,234")
        parser.add_argument(
            "--as-of", metavar="TIME", help="when the files were exported: a date, a time or 'now'"
        )
        parser.add_argument(
            "--status-column", metavar="COLUMN", help="read this column as the status"
        )
        parser.add_argument(
            "--ignore-column",
            action="append",
            default=[],
            metavar="COLUMN",
            help="confirm that this column holds no outcome (repeatable)",
        )

    def handle(self, *, paths: list[Path], dates: str | None, decimal: str, **options: Any) -> None:
        with self.progress() as progress:
            bar = progress.add_task("Reading", total=None)
            try:
                results = import_ledger(
                    paths,
                    decimal_mark=DECIMAL_MARKS.get(decimal),
                    date_order=dates,
                    as_of=_parse_as_of(options["as_of"]),
                    ignored_columns=options["ignore_column"],
                    status_column=options["status_column"],
                    on_progress=lambda name, rows: progress.update(
                        bar, description=Path(name).name, completed=rows
                    ),
                )
            except Refused as error:
                raise Refused(f"{error}\nNothing was imported.") from error
        for result in results:
            self.say("\n  ".join(_describe_result(result)))


def _parse_as_of(text: str | None) -> datetime | None:
    if text is None:
        return None
    if text == "now":
        return timezone.now()
    readings = {reading.at for reading in times.readings(text).values()}
    if len(readings) != 1:
        raise Refused(f"--as-of {text!r} is not 'now' or a time such as 2026-03-12 09:14.")
    return readings.pop()


def _describe_result(result: Imported) -> list[str]:
    layout = result.table.layout
    lines = [
        f"{Path(result.table.name).name}: {result.rows:,} {layout.name}, "
        f"{result.changed:,} new or changed"
    ]
    if result.previously_imported_at:
        lines.append(
            "This file was imported before, and counts as exported by "
            f"{timezone.localtime(result.previously_imported_at):%Y-%m-%d %H:%M}. "
            "If it is a new export, pass --as-of now."
        )
    if result.ignored_columns:
        lines.append(f"Ignored columns: {', '.join(result.ignored_columns)}")
    for column in result.ignored_outcome_columns:
        remedy = f"If it is irrelevant, import again with --ignore-column {column}."
        if layout.model is Payment:
            remedy += (
                f" To read it, pass --status-column {column}, or rename it to status, "
                "failure_reason, amount_refunded or disputed."
            )
        lines.append(
            f"Column {column} may hold an outcome, so these {layout.name} prove no refund. {remedy}"
        )
    if result.conflict_count:
        lines.append(
            f"{result.conflict_count:,} of these {layout.name} disagree with another import of "
            "unknown order, and prove no refund. Import a current export with --as-of now."
        )
    return lines
