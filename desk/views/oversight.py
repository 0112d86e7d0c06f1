"""The pages on which leads and on call see how the agent is doing."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from approvals.models import Limit
from core.errors import Refused
from core.models import Alert
from core.money import Money
from core.web import requires
from desk.figures import Day, figures
from evals import backtest
from evals.capturing import case_from
from tickets.models import Ticket

PERIODS = (7, 30, 91)


@requires("agent.view_run")
def dashboard(request: HttpRequest) -> HttpResponse:
    days = next((one for one in PERIODS if str(one) == request.GET.get("days")), 30)
    with timezone.override(None):  # Days are the shop's.
        shown = figures(days)
    context = {
        **shown,
        **_charts(shown["days"]),
        "period": days,
        "periods": PERIODS,
        "alerts": Alert.objects.all(),
    }
    return render(request, "desk/dashboard.html", context)


@requires("core.view_levers")
def runbook(request: HttpRequest) -> HttpResponse:
    return render(request, "desk/runbook.html")


@requires("approvals.view_limit")
def limit_backtest(request: HttpRequest, currency: str) -> HttpResponse:
    limit = get_object_or_404(Limit.in_force(), currency=currency)
    lines = [backtest.advice(currency)]
    try:
        trial = Money.parse(request.GET.get("automatic", ""), currency)
    except Refused:
        trial = Money(limit.automatic, currency)
    if trial.minor == limit.automatic:
        lines.append("Type another amount to see what it would have done.")
    else:
        lines.insert(0, backtest.backtest(limit, trial))
    return render(request, "admin/backtest.html", {"lines": lines})


@requires("tickets.view_ticket")
def ticket_as_case(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        case = case_from(get_object_or_404(Ticket, pk=pk))
    except Refused as error:
        return HttpResponse(str(error), status=409, content_type="text/plain")
    download = {"Content-Disposition": f'attachment; filename="ticket-{pk}.yaml"'}
    return HttpResponse(case, content_type="application/yaml", headers=download)


def _charts(days: list[Day]) -> dict[str, Any]:
    """Bars on a canvas that is one unit wide a day, and as high as its greatest value."""
    return {
        "most_tickets": max(max(day.tickets for day in days), 1),
        "most_cents": round(max(max(day.cents for day in days), 0.01), 2),
    }
