"""The page on which a lead reads the bound on loss, and goes live."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from approvals.models import Limit
from core.levers import GO_LIVE_PERMISSION, pull_levers
from core.versions import lock_versions
from core.web import requires, signed_in
from tickets.models import Channel


@requires(GO_LIVE_PERMISSION)
def go_live(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        _set_live(request)
        return redirect("go_live")
    context = {
        "limits": [limit.shown_values() for limit in Limit.in_force()],
        "limit_versions": _get_limit_versions(),
        "shadow_channels": Channel.objects.filter(active=True, shadow=True),
    }
    return render(request, "desk/go_live.html", context)


@transaction.atomic
def _set_live(request: HttpRequest) -> None:
    is_live = request.POST.get("live") == "on"
    lock_versions(Limit)
    if is_live and request.POST.get("limit_versions") != _get_limit_versions():
        messages.error(request, "The limits have changed, so nothing was saved. Read them again.")
    else:
        pull_levers(by=signed_in(request), live=is_live)


def _get_limit_versions() -> str:
    return " ".join(str(limit.pk) for limit in Limit.in_force())
