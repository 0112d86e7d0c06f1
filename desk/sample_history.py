"""A made-up quarter for the demo's dashboard and backtest. No model or rule produced any of it."""

import random
from datetime import datetime, timedelta

from django.utils import timezone

from agent.models import Ending, Guidance, Run
from approvals.models import Limit, Proposal
from approvals.verdicts import Tier, Verdict
from billing.models import Customer, Payment, Reason, Refund, Source
from core.formats import midnight
from core.models import User
from core.money import Money
from tickets.models import Message, Ticket

TICKETS, DAYS = 700, 100
LABEL = "Sample history, made up"
REASONS = {Reason.DUPLICATE: 6, Reason.LOST_PARCEL: 2, Reason.CANCELLED: 2, Reason.RETURN: 1}


def make_up_history(currency: str, approver: User) -> None:
    chance, limit = random.Random(0), Limit.in_force().get(currency=currency)
    today, guidance = midnight(timezone.now()), Guidance.current()
    times = sorted(today - timedelta(days=chance.uniform(0, DAYS)) for _ in range(TICKETS))
    customers = Customer.objects.bulk_create(
        Customer(external_id=f"H-{n}", name=LABEL) for n in range(TICKETS)
    )
    tickets, runs, proposals, refunds = [], [], [], []
    for customer, at in zip(customers, times, strict=True):
        minor = int(limit.automatic * chance.uniform(0.05, 1.9)) if chance.random() < 0.45 else 0
        waits = minor > limit.automatic
        touched = waits or (not minor and chance.random() < 0.2)
        replied_at = at + timedelta(
            seconds=chance.uniform(300, 7000) if touched else chance.uniform(4, 12)
        )
        tickets.append(ticket := _ticket(customer, at, replied_at, touched, chance.random() < 0.04))
        tokens = chance.randint(3000, 6000)
        runs.append(
            Run(
                ticket=ticket,
                customer=customer,
                revision=1,
                model="made up",
                guidance=guidance,
                started_at=at,
                ending=Ending.REPLIED,
                microdollars=tokens * 2,
                input_tokens=tokens,
                cached_tokens=int(tokens * chance.uniform(0.4, 0.7)),
            )
        )
        if minor:
            rejected = waits and chance.random() < 0.015
            proposals.append(
                _proposal(ticket, Money(minor, currency), approver if waits else None, rejected)
            )
            (reason,) = chance.choices(list(REASONS), list(REASONS.values()))
            refunds += [] if rejected else [_refund(ticket, Money(minor, currency), reason)]
    Ticket.objects.bulk_create(tickets)
    Message.objects.bulk_create(
        Message(
            ticket=one, direction="note", revision=0, text=f"{LABEL}.", created_at=one.created_at
        )
        for one in tickets
    )
    Run.objects.bulk_create(runs)
    Proposal.objects.bulk_create(proposals)
    Payment.objects.bulk_create(refund.payment for refund in refunds)
    Refund.objects.bulk_create(refunds)


def _ticket(
    customer: Customer, at: datetime, replied_at: datetime, touched: bool, reopened: bool
) -> Ticket:
    return Ticket(
        origin=Ticket.Origin.SAMPLE,
        status=Ticket.Status.RESOLVED,
        subject=LABEL,
        customer=customer,
        created_at=at,
        waiting_since=at,
        replied_at=replied_at,
        touched=touched,
        reopened=reopened,
    )


def _proposal(ticket: Ticket, amount: Money, approver: User | None, rejected: bool) -> Proposal:
    verdict = Verdict(tier=Tier.APPROVAL if approver else Tier.AUTOMATIC, rule=f"{LABEL}.")
    return Proposal(
        ticket=ticket,
        customer=ticket.customer,
        revision=1,
        status=Proposal.Status.REJECTED if rejected else Proposal.Status.DONE,
        drafted_by=Proposal.Author.MODEL,
        headline=f"Refund {amount}",
        judgement=verdict.model_dump(mode="json"),
        minor=amount.minor,
        currency=amount.currency,
        only_limits=True,
        asked_at=ticket.created_at,
        created_at=ticket.created_at,
        decided_by=approver,
        decided_at=ticket.replied_at,
    )


def _refund(ticket: Ticket, amount: Money, reason: Reason) -> Refund:
    shared = {
        "external_id": f"SAMPLE-{ticket.customer_id}",
        "minor": amount.minor,
        "currency": amount.currency,
    }
    payment = Payment(
        customer=ticket.customer, captured_at=ticket.created_at, processor="sandbox", **shared
    )
    return Refund(
        payment=payment,
        source=Source.INTERLOCK,
        reason=reason,
        created_at=ticket.created_at,
        automatic=not ticket.touched,
        **shared,
    )
