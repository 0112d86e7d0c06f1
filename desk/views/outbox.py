"""The page of undelivered replies, notices and webhook events."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from core import outages
from core.audit import record
from core.pagination import get_page
from core.text import storable
from core.web import requires, signed_in
from tickets.services.redelivery import get_retryable_messages, retry_message

PAGE_SIZE = 50
RETRY_PERMISSIONS = ("tickets.work_ticket", "core.change_levers")


@requires("tickets.view_ticket")
def show_outbox(request: HttpRequest) -> HttpResponse:
    can_retry = any(map(request.user.has_perm, RETRY_PERMISSIONS))
    if request.method == "POST":
        if not can_retry:
            raise PermissionDenied
        messages.success(request, _apply_step(request))
        return redirect("outbox")
    replies = get_retryable_messages().select_related("ticket").reverse()
    context = {
        "retrying": outages.summarize_jobs(outages.get_retrying_jobs()),
        "failed": outages.summarize_jobs(outages.get_failed_jobs()),
        "page": get_page(request, replies, size=PAGE_SIZE),
        "can_retry": can_retry,
    }
    return render(request, "desk/outbox.html", context)


def _apply_step(request: HttpRequest) -> str:
    """Apply the posted `step`, and return the message that reports its effect."""
    step, user = request.POST.get("step"), signed_in(request)
    if step == "retry_replies":
        ids = [value for value in request.POST.getlist("message") if value.isdecimal()]
        replies = get_retryable_messages().filter(pk__in=ids)
        reply_count = sum(retry_message(message=reply, by=user) for reply in replies)
        return f"Replies queued again: {reply_count}."
    jobs = outages.get_retrying_jobs() if step == "retry_now" else outages.get_failed_jobs()
    jobs = jobs.filter(destination=storable(request.POST.get("destination", "")))
    if step == "discard":
        job_count = outages.discard_failed_jobs(jobs)
        record("deliveries.discarded", user, by=user, count=job_count)
        return f"Deliveries discarded: {job_count}."
    return f"Deliveries queued for another attempt: {outages.retry_jobs(jobs)}."
