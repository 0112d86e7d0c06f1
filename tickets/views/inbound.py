"""Mail that a mail service posts to us, read by Anymail."""

from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.dispatch import Signal
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import resolve
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt

from tickets.mail.accepting import accept_from
from tickets.models import Mailbox


@csrf_exempt
@login_not_required
def receive_mail(request: HttpRequest, pk: int, service: str) -> HttpResponse:
    from anymail.utils import get_request_basic_auth

    # Without a secret Anymail would only warn. Checking it here also comes before any big body.
    if not (secret := settings.ANYMAIL.get("WEBHOOK_SECRET")):
        raise Http404
    if not constant_time_compare(get_request_basic_auth(request) or "", secret):
        return HttpResponse(status=401, headers={"WWW-Authenticate": 'Basic realm="Interlock"'})
    mailbox = get_object_or_404(Mailbox, pk=pk, provider=Mailbox.Provider.WEBHOOK, active=True)

    def accept(*, event: Any, **kwargs: Any) -> None:
        accept_from(mailbox, event.message.as_bytes())

    arrived = Signal()
    arrived.connect(accept, weak=False)
    anymail_view: Any = resolve(f"/{service}/inbound/", "anymail.urls").func
    response: HttpResponse = anymail_view.view_class.as_view(signal=arrived)(request)
    return response
