from typing import Any

from django.contrib import messages
from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from agent.models import Run
from approvals.deciding import what_happened
from approvals.evidence import standing
from approvals.facts import load_facts
from approvals.services.withdrawals import UnconfirmedWithdrawalError
from billing.models import Contact, Customer, Reason
from core.errors import Refused
from core.pagination import get_page
from core.presence import present_at
from core.web import requires, signed_in
from desk import forms, searching
from desk.describing import refunds_json, usage
from desk.views.steps import take_step
from memory.memories import recall_all
from tickets.confirming import can_confirm, unverified
from tickets.models import Original, Ticket

PAGE_SIZE = 50


@requires("tickets.view_ticket")
def ticket_list(request: HttpRequest) -> HttpResponse:
    asked = request.GET
    words = asked.get("q", "")
    status = asked.get("status", searching.ALL if words else Ticket.Status.WITH_STAFF)
    tickets = searching.find_tickets(
        status=status,
        owner=asked.get("owner", ""),
        medium=asked.get("medium", ""),
        words=words,
        user=signed_in(request),
    )
    tabs = dict(Ticket.Status.choices) | {searching.SNOOZED: "Snoozed", searching.ALL: "All"}
    context = {
        "page": get_page(request, tickets, size=PAGE_SIZE),
        "status": status,
        "statuses": tabs.items(),
        "media": Ticket.Medium.choices,
    }
    fragment = "#rows" if request.headers.get("HX-Request") else ""
    return render(request, f"desk/tickets.html{fragment}", context)


@requires("tickets.view_ticket")
def ticket_page(request: HttpRequest, pk: int) -> HttpResponse:
    ticket = get_object_or_404(Ticket.objects.select_related("customer", "owner", "channel"), pk=pk)
    problem, withdrawals = "", []
    if request.method == "POST":
        while ticket.merged_into:
            ticket = ticket.merged_into
        try:
            messages.success(request, take_step(request, ticket))
            return redirect(ticket)
        except UnconfirmedWithdrawalError as error:
            problem, withdrawals = str(error), error.proposals
        except Refused as error:
            problem = str(error)
    context = {
        **_thread(ticket),
        **_account(ticket),
        "problem": problem,
        "withdrawals": withdrawals,
    }
    return render(request, "desk/ticket.html", context, status=409 if problem else 200)


@requires("tickets.view_ticket")
def ticket_news(request: HttpRequest, pk: int) -> HttpResponse:
    """Polled by an open page: who else has it open, and whether it is out of date."""
    ticket, me = get_object_or_404(Ticket, pk=pk), str(signed_in(request))
    latest = ticket.messages.values_list("pk", flat=True).last()
    context = {
        "others": [name for name in present_at(f"ticket {pk}", arriving=me) if name != me],
        "changed": request.GET.get("seen") != f"{ticket.status}-{latest}",
    }
    return render(request, "desk/ticket.html#news", context)


def _thread(ticket: Ticket) -> dict[str, Any]:
    runs = list(Run.objects.filter(ticket=ticket).defer("brief").prefetch_related("laps"))
    proposals = ticket.proposals.select_related("decided_by")
    everything = ticket.messages.annotate(
        has_original=Exists(Original.objects.filter(pk=OuterRef("pk")))
    )
    thread = list(everything.select_related("author").prefetch_related("attachments"))
    return {
        "ticket": ticket,
        "thread": thread,
        "seen": f"{ticket.status}-{thread[-1].pk if thread else None}",
        "proposals": [(proposal, what_happened(proposal)) for proposal in proposals],
        "refunds": refunds_json(ticket),
        "runs": runs,
        "usage": usage([lap for run in runs for lap in run.laps.all()]),
        "colleagues": forms.colleagues(),
        "snoozes": forms.SNOOZES,
        "can_confirm": can_confirm(ticket) and unverified(ticket).exists(),
    }


def _account(ticket: Ticket) -> dict[str, Any]:
    facts = load_facts(ticket, asked_at=ticket.waiting_since)
    account = facts.account
    holders = account.customer_pks if account else ()
    theirs = Q(customer__in=holders) if account else Q(contact=ticket.contact) & ~Q(contact="")
    others = Ticket.objects.filter(theirs, merged_into=None).exclude(pk=ticket.pk)
    return {
        "account": account,
        "standing": account and standing(account),
        "payments": account and account.payments[::-1],
        "unpaid_invoices": account
        and [invoice for invoice in account.invoices[::-1] if invoice.status not in {"", "paid"}],
        "orders": account
        and [
            one for index, one in enumerate(account.orders[::-1]) if index < 5 or one.return_entries
        ],
        "findings": [
            one
            for one in facts.findings
            if account and not account.is_already_refunded(one.allocation_keys)
        ],
        "memories": recall_all(holders)[::-1][:10],
        "contacts": Contact.objects.filter(customer__in=holders),
        "merged_customers": Customer.objects.filter(merged_into__in=holders),
        "other_tickets": others.order_by("-pk")[:10],
        "reasons": Reason.choices,
    }
