"""Refunds and the audit log as CSV."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain

from django.http import HttpRequest, StreamingHttpResponse

from core.models import AuditEntry
from core.web import requires
from desk.figures import our_refunds


@requires("billing.view_refund")
def refunds(request: HttpRequest) -> StreamingHttpResponse:
    header = (
        "id,created_at,payment_id,customer_id,amount,currency,"
        "status,reason,automatic,processor_id,borne_by"
    )
    rows = (
        [
            *(
                one.external_id,
                one.created_at,
                one.payment.external_id,
                one.payment.customer and one.payment.customer.external_id,
            ),
            *(
                one.amount.plain,
                one.currency,
                one.state,
                one.reason,
                one.automatic,
                one.processor_ref,
                one.borne_by,
            ),
        ]
        for one in our_refunds().select_related("payment__customer").order_by("pk").iterator(2000)
    )
    return _download("refunds", header, rows)


@requires("core.view_auditentry")
def audit_log(request: HttpRequest) -> StreamingHttpResponse:
    entries = AuditEntry.objects.order_by("pk").values_list(
        "at", "actor__username", "action", "subject", "data"
    )
    rows = ([*cells, json.dumps(data)] for *cells, data in entries.iterator(2000))
    return _download("audit-log", "at,actor,action,subject,data", rows)


def _download(name: str, header: str, rows: Iterable[Sequence[object]]) -> StreamingHttpResponse:
    def chunks() -> Iterator[str]:
        for batch in batched(chain([header.split(",")], rows), 500, strict=False):
            text = io.StringIO()
            csv.writer(text).writerows([_as_text(cell) for cell in row] for row in batch)
            yield text.getvalue()

    download = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingHttpResponse(chunks(), content_type="text/csv; charset=utf-8", headers=download)


def _as_text(cell: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = "" if cell is None else str(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
