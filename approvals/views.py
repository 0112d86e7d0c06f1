from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from approvals import deciding, queue, reviews, staff_tasks
from approvals.forms import DecisionForm
from approvals.models import Proposal
from approvals.reminders import overdue_before
from approvals.services.restores import get_restore_warning
from core.errors import Refused
from core.pagination import get_page
from core.web import require_valid, requires, signed_in
from tickets.models import Attachment, Message

NO_CHANGE = 204
PAGE_SIZE = 50
REVIEW_PAGE_SIZE = 10


@requires("approvals.view_proposal")
def queue_page(request: HttpRequest) -> HttpResponse:
    first = queue.waiting().first()
    if request.headers.get("HX-Request"):
        return HttpResponseClientRefresh() if first else HttpResponse(status=NO_CHANGE)
    return redirect(first) if first else render(request, "approvals/queue.html", _side(request))


@requires("approvals.view_proposal")
def queue_list(request: HttpRequest) -> HttpResponse:
    context = {**_side(request), "current": request.GET.get("current")}
    return render(request, "approvals/queue.html#list", context)


@requires("approvals.view_proposal")
def proposal_page(request: HttpRequest, pk: int) -> HttpResponse:
    proposal = get_object_or_404(Proposal.objects.select_related("ticket__customer"), pk=pk)
    form, problem = DecisionForm(proposal, request.POST or None), ""
    if request.method == "POST":
        try:
            return _decide(request, proposal, form)
        except Refused as error:
            proposal.refresh_from_db()
            problem = str(error) if proposal.is_undecided else ""
    theirs = proposal.ticket.messages.filter(direction=Message.Direction.IN)
    context = {
        **_side(request),
        **_state(proposal),
        "current": str(pk),
        "form": form,
        "problem": problem,
        "violations": [text for text in _list_violations(proposal, form) if text not in problem],
        "restore_warning": get_restore_warning(proposal.ticket)
        if proposal.verdict.checks
        else None,
        "asked": list(theirs.reverse()[:3])[::-1],
        "attachments": Attachment.objects.filter(message__in=theirs).reverse()[:12],
        "can_send_back": deciding.can_send_back(proposal),
        "may_approve": deciding.may_approve(signed_in(request), proposal),
    }
    status = 409 if request.method == "POST" else 200
    return render(request, "approvals/queue.html", context, status=status)


@requires("approvals.view_proposal")
def proposal_state(request: HttpRequest, pk: int) -> HttpResponse:
    """Polled by an open card. Only its notice is replaced, so nothing that was typed is lost."""
    proposal = get_object_or_404(Proposal, pk=pk)
    if proposal.is_undecided:
        return HttpResponse(status=NO_CHANGE)
    return render(request, "approvals/card.html#state", _state(proposal))


@requires("approvals.view_proposal")
def show_reply_violations(request: HttpRequest, pk: int) -> HttpResponse:
    """Validate the card's reply and amounts while they are edited. Nothing is stored."""
    proposal = get_object_or_404(Proposal, pk=pk)
    violations = _list_violations(proposal, DecisionForm(proposal, request.POST or None))
    return render(request, "approvals/card.html#violations", {"violations": violations})


@requires("approvals.view_proposal")
def tasks_page(request: HttpRequest) -> HttpResponse:
    context = {
        "page": get_page(request, queue.open_tasks(), size=PAGE_SIZE),
        "overdue_before": overdue_before(),
    }
    return render(request, "approvals/tasks.html", context)


@require_POST
@requires("approvals.decide_proposal")
def task_step(request: HttpRequest, pk: int) -> HttpResponse:
    by = signed_in(request)
    try:
        match request.POST.get("step"):
            case "claim":
                staff_tasks.claim_task(task_id=pk, by=by)
            case "release":
                staff_tasks.release_task(task_id=pk, by=by)
            case "done" | "not_done" as step:
                staff_tasks.close_task(task_id=pk, happened=step == "done", by=by)
                messages.success(request, "The task is closed.")
    except Refused as error:
        messages.error(request, str(error))
    return redirect("tasks")


@requires("approvals.view_proposal")
def reviews_page(request: HttpRequest) -> HttpResponse:
    if (number := request.POST.get("review", "")).isdecimal():
        if not request.user.has_perm("approvals.decide_proposal"):
            raise PermissionDenied
        try:
            agreed = request.POST.get("agreed") == "yes"
            reviews.review(review_id=int(number), agreed=agreed, by=signed_in(request))
        except Refused as error:
            messages.error(request, str(error))
        return redirect("reviews")
    page = get_page(request, reviews.open_reviews(), size=REVIEW_PAGE_SIZE)
    return render(request, "approvals/reviews.html", {"page": page})


def _decide(request: HttpRequest, proposal: Proposal, form: DecisionForm) -> HttpResponse:
    by, data = signed_in(request), require_valid(form)
    match request.POST.get("decision"):
        case "approve":
            reply = data["reply"] if "reply" in request.POST else None
            done = deciding.approve(
                proposal_id=proposal.pk, by=by, reply=reply, amounts=form.amounts()
            )
            messages.success(request, f"Approved: {done.headline} ({done.ticket}).")
        case "send_back":
            ticket = deciding.send_back(proposal_id=proposal.pk, by=by, note=data["note"]).ticket
            holder = "staff" if ticket.agent_silenced else "the agent"
            messages.success(request, f"{ticket} is back with {holder}.")
        case "reject":
            deciding.reject(proposal_id=proposal.pk, by=by, note=data["note"])
            messages.success(request, "Rejected. The ticket is yours now.")
            return redirect(proposal.ticket)
        case _:
            raise Refused("Choose one of the buttons.")
    return redirect(queue.next_after(proposal) or "queue")


def _list_violations(proposal: Proposal, form: DecisionForm) -> list[str]:
    if not proposal.is_undecided:
        return []
    try:
        reply = require_valid(form)["reply"] if form.is_bound else proposal.reply
        violations = deciding.preview_reply_violations(
            proposal, reply=reply, amounts=form.amounts()
        )
    except Refused as error:
        return [str(error)]
    return [violation.message for violation in violations]


def _side(request: HttpRequest) -> dict[str, Any]:
    return {
        "page": get_page(
            request, queue.waiting().defer("evidence", "reply", "judgement"), size=PAGE_SIZE
        ),
        "recent": queue.recent_decisions(signed_in(request)),
        "overdue_before": overdue_before(),
    }


def _state(proposal: Proposal) -> dict[str, Any]:
    return {"proposal": proposal, "what_happened": deciding.what_happened(proposal)}
