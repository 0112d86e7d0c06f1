from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any

from django.http import HttpRequest
from ninja import Body, Query, Router, Schema
from ninja.errors import HttpError
from pydantic import Field, RootModel, StrictBool, StrictInt

from approvals.returns import receive_return
from billing.ledger.importing import Imported, import_records
from core.errors import Refused
from desk.api.access import Key, caller
from desk.api.schemas import PROBLEMS, Problem
from desk.models import Scope

router = Router(tags=["Ledger"])

# No floats: an amount is a string, so that nothing rounds it on the way.
Records = Annotated[list[dict[str, str | StrictInt | StrictBool | None]], Field(max_length=10_000)]


class Ledger(RootModel[dict[str, Records]]):
    """Records by the name of their ledger file, with that file's columns."""


class Loaded(Schema):
    rows: int
    changed: int
    conflicts: int = Field(description="Records that disagree with an import of unknown order.")
    ignored_columns: dict[str, list[str]]
    ignored_outcome_columns: dict[str, list[str]] = Field(
        description="Ignored columns that may hold an outcome. Their records prove no refund until "
        "they are pushed again with `status_column` or `ignore_column`."
    )


class ColumnParameters(Schema):
    status_column: str | None = Field(None, description="Read this column as the status.")
    ignore_column: list[str] = Field([], description="This column holds no outcome.")


@router.post("/ledger", auth=Key(Scope.LEDGER), response={200: Loaded, PROBLEMS: Problem})
def push_records(request: HttpRequest, body: Body[Ledger], columns: Query[ColumnParameters]) -> Any:
    """All of them are loaded, or none. Pushing the same again changes nothing."""
    try:
        results = import_records(
            body.root, ignored_columns=columns.ignore_column, status_column=columns.status_column
        )
    except Refused as error:
        raise HttpError(422, str(error)) from error
    return Loaded(
        rows=sum(result.rows for result in results),
        changed=sum(result.changed for result in results),
        conflicts=sum(result.conflict_count for result in results),
        ignored_columns=_group_columns(results, lambda result: result.ignored_columns),
        ignored_outcome_columns=_group_columns(
            results, lambda result: result.ignored_outcome_columns
        ),
    )


def _group_columns(
    results: list[Imported], get_columns: Callable[[Imported], list[str]]
) -> dict[str, list[str]]:
    grouped = defaultdict(set)
    for result in results:
        grouped[result.table.name].update(get_columns(result))
    return {name: sorted(columns) for name, columns in grouped.items() if columns}


class Received(Schema):
    external_id: str
    status: str


@router.post(
    "/returns/RT-{int:number}/received",
    auth=Key(Scope.LEDGER),
    response={200: Received, PROBLEMS: Problem},
)
def mark_received(request: HttpRequest, number: int) -> Any:
    """The goods are back, so their refund is proposed. Saying it again changes nothing."""
    return receive_return(return_id=number, by=caller(request).owner)
