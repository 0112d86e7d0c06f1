"""The HTTP API. Its OpenAPI description is at /api/openapi.json."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from ninja import NinjaAPI

from core.errors import Refused
from core.rates import TooFast
from desk.api import ledger, proposals, tickets

api = NinjaAPI(title="Interlock", version="1", docs_url=None)
for module in (tickets, proposals, ledger):
    api.add_router("", module.router)


@api.exception_handler(Refused)
def explain(request: HttpRequest, error: Any) -> HttpResponse:
    too_fast = isinstance(error, TooFast)
    response = api.create_response(request, {"detail": str(error)}, status=429 if too_fast else 409)
    if too_fast:
        response["Retry-After"] = error.seconds
    return response


def urls() -> Any:
    patterns = api.urls
    for pattern in patterns[0]:
        if isinstance(pattern, URLPattern):
            login_not_required(pattern.callback)  # Each route asks for its key.
    return patterns
