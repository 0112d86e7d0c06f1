"""The first hour: a checklist, and a playground."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agent.live import model_in_use
from approvals.gate import judge
from approvals.services.proposals import evidence_for
from billing.identity import customer_named
from core.errors import Refused
from core.models import Levers
from core.text import storable
from core.web import require_valid, requires
from desk.doctor import CHECKS, run_check
from evals.dry_runs import try_message
from evals.variations import Purse
from tickets.models import Ticket

# What each step is for, and the URL name of the page where it is set, if it has one.
STEPS = {
    "Model": (
        "Set ANTHROPIC_API_KEY, or INTERLOCK_MODEL_PROVIDER for Bedrock, Vertex or Foundry, "
        "and start Interlock again. Testing it costs a cent or two.",
        "",
    ),
    "Mail": ("Add the mailbox that customers write to.", "admin:tickets_mailbox_changelist"),
    "Ledger": ("Set STRIPE_API_KEY and run sync_stripe, or run import_ledger on CSV files.", ""),
    "Policies": ("Give the agent what it may tell customers.", "admin:memory_policy_changelist"),
    "Limits": ("Say how much is refunded without a person.", "admin:approvals_limit_changelist"),
    "Team": ("Invite those who approve and those who are on call.", "admin:core_user_changelist"),
    "Shadow mode": (
        "Leave it on until you agree with the drafts.",
        "admin:tickets_mailbox_changelist",
    ),
    "Workers": ("These do the work, and interlock up starts them.", ""),
    "Going live": ("Until then, every action through a real processor or shop waits.", "go_live"),
}


class PlaygroundForm(forms.Form):
    customer = forms.CharField(max_length=255, required=False)
    text = forms.CharField(max_length=10_000, label="Message")


def home(request: HttpRequest) -> HttpResponse:
    is_new = request.user.has_perm("approvals.change_limit") and not Ticket.objects.exists()
    return redirect("setup" if is_new else "queue")


@requires("approvals.change_limit")
def checklist(request: HttpRequest) -> HttpResponse:
    results = request.session.get("checked", {})
    if (name := request.POST.get("step", "")) in CHECKS:
        request.session["checked"] = results | {name: vars(run_check(name))}
        return redirect(f"{request.path}#{name.lower().replace(' ', '-')}")
    steps = [
        {
            "name": name,
            "about": about,
            "page": page,
            "result": results.get(name),
        }
        for name, (about, page) in STEPS.items()
    ]
    return render(request, "desk/setup.html", {"steps": steps})


@requires("approvals.change_limit")
def playground(request: HttpRequest) -> HttpResponse:
    context: dict[str, Any] = {"model": model_in_use(Levers.current().pinned_model)}
    if request.method == "POST":
        try:
            data = require_valid(PlaygroundForm(request.POST))
            ticket = Ticket(customer=customer_named(data["customer"]) if data["customer"] else None)
            run = try_message(
                ticket,
                storable(data["text"]),
                model=context["model"],
                purse=Purse(settings.MAX_CENTS),
            )
        except Refused as error:
            context["problem"] = str(error)
        else:
            facts, conclusion = run.brief.facts, run.conclusion
            verdict = judge(facts, conclusion.intents, conclusion.cautions, assume_live=True)
            context |= {
                "run": run,
                "rule": verdict.rule,
                "evidence": evidence_for(facts, conclusion.intents),
            }
    return render(request, "desk/playground.html", context)
