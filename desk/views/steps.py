"""The buttons of a ticket's page. Each step returns what to tell whoever pressed it."""

from collections.abc import Callable
from datetime import timedelta

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.utils import timezone

from approvals.intents import IssueRefund
from approvals.returns import receive_return
from approvals.services.withdrawals import require_confirmed_withdrawals
from approvals.staff_refunds import refund_as_staff
from core.errors import Refused
from core.money import Money
from core.web import require_valid, signed_in
from desk import forms
from tickets import confirming, linking, merging, staff
from tickets.files import File
from tickets.models import Message, Ticket

type Step = Callable[[HttpRequest, Ticket], str]

MOST_ATTACHED_BYTES = 15_000_000
REPLY_RESULTS: dict[str, str] = {
    Message.Delivery.QUEUED: "Your reply is on its way.",
    Message.Delivery.IN_CHAT: "Your reply is in the chat.",
    Message.Delivery.KEPT: "Your reply is saved, but not sent: no mail server is set up.",
}
STEPS: dict[str, tuple[Step, str]] = {}


def take_step(request: HttpRequest, ticket: Ticket) -> str:
    if (name := request.POST.get("step", "")) not in STEPS:
        raise Refused("Choose one of the buttons.")
    act, permission = STEPS[name]
    if not request.user.has_perm(permission):
        raise PermissionDenied
    confirmed_pks = [int(pk) for pk in request.POST.getlist("withdraw") if pk.isdecimal()]
    with require_confirmed_withdrawals(confirmed_pks):
        return act(request, ticket)


def step(*names: str, permission: str = "tickets.work_ticket") -> Callable[[Step], Step]:
    def register(act: Step) -> Step:
        STEPS.update(dict.fromkeys(names, (act, permission)))
        return act

    return register


@step("take")
def take(request: HttpRequest, ticket: Ticket) -> str:
    staff.take_over(ticket_id=ticket.pk, by=signed_in(request))
    return "The ticket is yours, and the agent is silent."


@step("assign")
def assign(request: HttpRequest, ticket: Ticket) -> str:
    to = forms.colleagues().filter(pk=require_valid(forms.AssignForm(request.POST))["to"]).first()
    if to is None:
        raise Refused("Choose a colleague who works tickets.")
    staff.take_over(ticket_id=ticket.pk, by=signed_in(request), to=to)
    return f"The ticket is with {to}, and the agent is silent."


@step("hand_back")
def hand_back(request: HttpRequest, ticket: Ticket) -> str:
    staff.hand_back(ticket_id=ticket.pk, by=signed_in(request))
    return "The agent has the ticket again."


@step("resolve")
def resolve(request: HttpRequest, ticket: Ticket) -> str:
    seen = require_valid(forms.SeenForm(request.POST))
    staff.resolve(ticket_id=ticket.pk, by=signed_in(request), **seen)
    return "Resolved."


@step("snooze")
def snooze(request: HttpRequest, ticket: Ticket) -> str:
    data = require_valid(forms.SnoozeForm(request.POST))
    until = timezone.now() + timedelta(hours=data["hours"]) if data["hours"] else None
    staff.snooze(ticket_id=ticket.pk, revision=data["revision"], until=until, by=signed_in(request))
    return "Snoozed. It comes back early if the customer writes." if until else "It is in the list."


@step("reply", "reply_and_resolve")
def reply(request: HttpRequest, ticket: Ticket) -> str:
    data, uploads = require_valid(forms.TextForm(request.POST)), request.FILES.getlist("files")
    if sum(upload.size or 0 for upload in uploads) > MOST_ATTACHED_BYTES:
        raise Refused(f"Mail servers refuse over {MOST_ATTACHED_BYTES // 10**6} MB of attachments.")
    message = staff.reply(
        ticket_id=ticket.pk,
        resolve=request.POST["step"] != "reply",
        files=tuple(File(upload.name or "", upload.read()) for upload in uploads),
        by=signed_in(request),
        **data,
    )
    result = REPLY_RESULTS[message.delivery]
    if message.ticket.status == Ticket.Status.WAITING_REFUND:
        return f"{result} The ticket is resolved once its refund is done."
    return result


@step("note")
def note(request: HttpRequest, ticket: Ticket) -> str:
    text = require_valid(forms.TextForm(request.POST))["text"]
    staff.write_note(ticket_id=ticket.pk, text=text, by=signed_in(request))
    return "Note saved."


@step("refund")
def refund(request: HttpRequest, ticket: Ticket) -> str:
    data = require_valid(forms.RefundForm(request.POST))
    currency, _, payment_id = data["payment"].partition(" ")
    amount = Money.parse(data["amount"], currency)
    proposal = refund_as_staff(
        ticket_id=ticket.pk,
        revision=data["revision"],
        refund=IssueRefund(payment_id=payment_id, amount=amount, reason=data["reason"]),
        reply=data["message"],
        by=signed_in(request),
    )
    return f"{proposal.headline}: {'waiting for a lead' if proposal.is_undecided else 'under way'}."


@step("receive_return")
def receive(request: HttpRequest, ticket: Ticket) -> str:
    data = require_valid(forms.ReturnForm(request.POST))
    return f"{receive_return(by=signed_in(request), **data)} is marked as received."


@step("merge")
def merge(request: HttpRequest, ticket: Ticket) -> str:
    data = require_valid(forms.MergeForm(request.POST))
    merging.merge_tickets(ticket_id=ticket.pk, by=signed_in(request), **data)
    return f"Merged into ticket {data['into_id']}."


@step("confirm")
def confirm(request: HttpRequest, ticket: Ticket) -> str:
    confirming.ask_to_confirm(ticket_id=ticket.pk, by=signed_in(request))
    return f"A one-time link is on its way to {ticket.contact}."


@step("link", permission="tickets.link_ticket")
def link(request: HttpRequest, ticket: Ticket) -> str:
    data = require_valid(forms.CustomerForm(request.POST))
    is_address_linked = linking.link_sender(ticket_id=ticket.pk, by=signed_in(request), **data)
    subject = ticket.contact if is_address_linked else "This ticket"
    return f"{subject} now belongs to {data['customer_id'] or 'no customer'}."


@step("merge_customer", "unmerge_customer", permission="tickets.link_ticket")
def merge_customer(request: HttpRequest, ticket: Ticket) -> str:
    other, by = require_valid(forms.CustomerForm(request.POST))["customer_id"], signed_in(request)
    if request.POST["step"] == "unmerge_customer":
        linking.unmerge_customer(customer_id=other, by=by)
        return f"Customer {other} is an account of its own again."
    if not (ticket.customer and other):
        raise Refused("Link the sender to a customer, and give the other customer's id.")
    linking.merge_customers(kept_id=ticket.customer.external_id, merged_id=other, by=by)
    return f"Customer {other} is now part of this account."
