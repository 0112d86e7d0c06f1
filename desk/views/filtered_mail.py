from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from core.errors import Refused
from core.pagination import get_page
from core.web import requires, signed_in
from tickets.mail.release import release_filtered_mail
from tickets.models import FilteredMail
from tickets.services.filtered_mail import RETENTION

PAGE_SIZE = 50


@requires("tickets.view_ticket")
def list_filtered_mail(request: HttpRequest) -> HttpResponse:
    entries = FilteredMail.objects.select_related("message__ticket").defer("raw").order_by("-pk")
    reason = request.GET.get("reason", "")
    if reason in FilteredMail.Reason.values:
        entries = entries.filter(reason=reason)
    context = {
        "page": get_page(request, entries, size=PAGE_SIZE),
        "reason": reason,
        "reasons": FilteredMail.Reason.choices,
        "retention_days": RETENTION.days,
    }
    return render(request, "desk/filtered_mail.html", context)


@requires("tickets.work_ticket")
@require_POST
def release_mail(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        ticket = release_filtered_mail(filtered_mail_id=pk, by=signed_in(request))
    except Refused as error:
        messages.error(request, str(error))
        return redirect("filtered_mail")
    messages.success(request, f"Released to ticket {ticket.pk}.")
    return redirect(ticket)
