from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from core.errors import Refused
from tickets.confirming import confirm, find_confirmation, unverified


@login_not_required
@never_cache
def confirm_page(request: HttpRequest, token: str) -> HttpResponse:
    """Opening the link changes nothing, since mail scanners open links too."""
    through = request.POST.get("through", "")
    try:
        if through.isdecimal():
            confirm(token=token, through=int(through[:18]))
            return render(request, "confirm.html", {"confirmed": True})
        confirmation = find_confirmation(token)
    except Refused as error:
        return render(request, "confirm.html", {"problem": str(error)}, status=410)
    claimed = unverified(confirmation.ticket).filter(address=confirmation.address)
    return render(request, "confirm.html", {"claimed": list(claimed)})
