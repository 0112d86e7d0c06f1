from django import forms
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils.csp import CSP
from django.views.decorators.cache import never_cache
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.csp import csp_override
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from core.errors import Refused
from core.presence import present_at
from core.rates import TooFast
from core.web import require_valid
from tickets import chat
from tickets.models import Message, Ticket, Voice, Widget


class SayForm(forms.Form):
    text = forms.CharField(max_length=chat.LONGEST_MESSAGE)
    message_id = forms.CharField(max_length=100)
    address = forms.EmailField(required=False, label="Email")


@login_not_required
@xframe_options_exempt
def frame(request: HttpRequest, pk: int) -> HttpResponse:
    widget = get_object_or_404(Widget, pk=pk, active=True)
    policy: dict[str, list[str]] = {
        "default-src": [CSP.SELF],
        "frame-ancestors": widget.origins.split(),
    }
    context = {"widget": widget, "voice": Voice.current(), "longest": chat.LONGEST_MESSAGE}
    return csp_override(policy)(render)(request, "chat/frame.html", context)


@login_not_required
@csrf_exempt  # The visitor is named by a header, never by a cookie.
@never_cache
@require_http_methods(["GET", "POST"])
def messages(request: HttpRequest, pk: int) -> HttpResponse:
    widget = get_object_or_404(Widget, pk=pk, active=True)
    try:
        visitor = chat.visitor_from(widget, request.headers.get("Interlock-Visitor", ""))
        present_at(visitor.key, arriving="visitor")
        if request.method == "POST":
            chat.say(visitor, **require_valid(SayForm(request.POST)))
    except Refused as error:
        status = {chat.UnknownVisitor: 401, TooFast: 429}.get(type(error), 400)
        return JsonResponse({"error": str(error)}, status=status)
    ticket = chat.conversation_of(visitor)
    shown = chat.shown_in_chat(ticket).reverse()[:100] if ticket else []
    disclosure = Voice.current().disclosure if ticket else ""
    return JsonResponse(
        {
            "messages": [_shown(message, disclosure) for message in shown][::-1],
            "working": bool(ticket and ticket.status == Ticket.Status.OPEN),
            "asks_address": not visitor.signed and not (ticket and ticket.contact),
        }
    )


def _shown(message: Message, disclosure: str) -> dict[str, object]:
    if message.direction == Message.Direction.IN:
        who = "You"
    else:
        who = "Our team" if message.author_id else "Assistant"
    # The widget always shows that line.
    return {"id": message.pk, "who": who, "text": message.text.removesuffix(disclosure).strip()}
