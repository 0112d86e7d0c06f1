"""Starts or resumes a ticket's run, and turns its conclusion into a proposal or a hand-off."""

import logging
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agent.brief import Brief, load_brief
from agent.conclusions import NEED_NO_ANSWER, Conclusion, stopped
from agent.context import Context
from agent.jobs import ANSWER, CHAT_PAUSE
from agent.ladder import step_down
from agent.live import LiveTape, model_in_use
from agent.loop import converse
from agent.models import Ending, Run
from agent.playbooks import follow_playbooks
from agent.stops import ModelTrouble, Stop
from approvals.models import Proposal
from approvals.services.proposals import create_proposal
from billing.catalogue import refresh_open_orders
from core import logs
from core.compiled import compiled, first
from core.db import lock_name
from core.leases import Lease
from tickets.confirming import offer_confirmation
from tickets.jobs import HOLD
from tickets.models import Ticket
from tickets.models.tickets import ticket_with_id
from tickets.services.filtered_mail import store_spam
from tickets.services.transitions import (
    add_note,
    escalate_ticket,
    flag_injection,
    lock_ticket,
    resolve_without_reply,
)

# Endings after which another run takes over, and all after which the ticket is not this run's.
AGAIN = (Ending.RESTARTED, Ending.FELL_BACK)
VOID = (Ending.SUPERSEDED, *AGAIN)
TOTALS = ("microdollars", "input_tokens", "cached_tokens")

logger = logging.getLogger("interlock.agent")
_last_run = compiled(lambda ticket: Run.objects.filter(ticket=ticket).reverse()[:1])


def answer(lease: Lease) -> None:
    (ticket,) = ticket_with_id(int(lease.subject))
    last = first(_last_run(ticket.pk))
    if last and last.revision != ticket.revision:
        if not last.ending:
            ticket.runs.filter(pk=last.pk, ending="").update(ending=Ending.SUPERSEDED)
        last = None
    if ticket.status != Ticket.Status.OPEN or _is_still_typing(ticket):
        return
    if last and not last.ending:
        _carry_on(last, Brief.model_validate_json(last.brief), ticket, lease)
        return
    if ticket.customer_id:
        refresh_open_orders(ticket.customer_id)
    brief = load_brief(ticket, fallback=bool(last and last.ending == Ending.FELL_BACK))
    if run := _start(ticket, brief, lease):
        _carry_on(run, brief, ticket, lease)


@transaction.atomic
def give_up(lease: Lease, reason: str) -> None:
    ticket = lock_ticket(lease.subject)
    lease.check()
    ticket.runs.filter(ending="").update(ending=Ending.MODEL_ERROR)
    if ticket.status == Ticket.Status.OPEN:
        escalate_ticket(ticket, f"The agent could not answer: {reason}")


def _is_still_typing(ticket: Ticket) -> bool:
    if ticket.medium != Ticket.Medium.CHAT:
        return False
    pause_ends = ticket.messages.latest("pk").created_at + CHAT_PAUSE
    if typing := pause_ends > timezone.now():
        ANSWER.enqueue(ticket.pk, at=pause_ends)
    return typing


@transaction.atomic(durable=True)
def _start(seen: Ticket, brief: Brief, lease: Lease) -> Run | None:
    ticket = lock_ticket(seen.pk)
    lease.check()
    if ticket.revision != seen.revision:
        return None  # Whatever raised it has asked for this job again, if there is work.
    if brief.facts.levers.agent_off:
        escalate_ticket(ticket, f"{Ending.AGENT_OFF.label}.")
        return None
    most = brief.facts.rules.runs_per_hour
    customer_id = ticket.customer_id if brief.facts.account else None
    if _count_recent_runs(ticket, customer_id) >= most:
        escalate_ticket(
            ticket, f"This customer has reached the limit of {most} agent runs an hour."
        )
        return None
    return ticket.runs.create(
        customer_id=customer_id,
        revision=ticket.revision,
        model=model_in_use(brief.facts.levers.pinned_model),
        guidance_id=brief.setup.guidance.pk,
        fallback=brief.fallback,
        brief=brief.model_dump_json(exclude_defaults=True),
    )


def _count_recent_runs(ticket: Ticket, customer_id: int | None) -> int:
    """Count the last hour's runs on the account, or else the sender's runs without an account.

    An unverified sender therefore cannot use up the runs of the customer whom they claim to be.
    """
    since = timezone.now() - timedelta(hours=1)
    if customer_id:
        lock_name(f"runs of {customer_id}")
        return len(_select_account_runs(since, customer_id))
    contact = ticket.contact or None
    lock_name(f"runs of {contact or -ticket.pk}")
    return len(_select_sender_runs(since, contact, ticket.medium, ticket.pk))


@compiled
def _select_account_runs(since: datetime, customer_id: int) -> QuerySet[Run, tuple[int]]:
    runs = Run.objects.filter(customer=customer_id, started_at__gt=since)
    return runs.order_by().values_list("pk")


@compiled
def _select_sender_runs(
    since: datetime, contact: str | None, medium: str, ticket_id: int
) -> QuerySet[Run, tuple[int]]:
    tickets = Ticket.objects.filter(Q(contact=contact, medium=medium) | Q(pk=ticket_id))
    runs = Run.objects.filter(ticket__in=tickets, customer=None, started_at__gt=since)
    return runs.order_by().values_list("pk")


def _carry_on(run: Run, brief: Brief, ticket: Ticket, lease: Lease) -> None:
    tape = LiveTape(run, ticket, lease)
    context = Context(brief, tape)
    with logs.about(run=run.pk):
        if conclusion := _conclusion(run, context):
            _finish(run, context, tape, conclusion)


def _conclusion(run: Run, context: Context) -> Conclusion | None:
    """None if the run is to be taken up again later."""
    levers = context.brief.facts.levers
    if run.model != model_in_use(levers.pinned_model):
        return stopped(context, Stop(Ending.RESTARTED))
    if not run.model:
        return follow_playbooks(context)
    try:
        return converse(context)
    except ModelTrouble as trouble:
        stop = step_down(run, trouble, step=context.tape.position)
        return stopped(context, stop) if stop else None


@transaction.atomic(durable=True)
def _finish(run: Run, context: Context, tape: LiveTape, conclusion: Conclusion) -> None:
    ticket, stop = tape.commit()
    if stop:
        conclusion = stopped(context, stop)
    if conclusion.ending in AGAIN:
        ANSWER.enqueue(ticket.pk)
    if conclusion.ending not in VOID:
        run.proposal = _act_on(conclusion, ticket, context)
    thread = context.brief.thread
    if context.thread_summary != thread.summary:
        run.summary, run.summarised_through = context.thread_summary, thread.aged[-1].pk
    run.ending, run.conclusion = conclusion.ending, conclusion.model_dump(mode="json")
    run.tools = sorted({call["name"][:64] for lap in tape.laps for call in lap.calls})
    for name in TOTALS:
        setattr(run, name, sum(getattr(lap, name) for lap in tape.laps))
    run.save(
        update_fields=[
            "ending",
            "conclusion",
            "proposal",
            "summary",
            "summarised_through",
            "tools",
            *TOTALS,
        ]
    )
    logger.info("run.ended", extra={"fields": {"ending": run.ending, "cents": run.cents}})


def _act_on(conclusion: Conclusion, ticket: Ticket, context: Context) -> Proposal | None:
    facts, proposal = context.brief.facts, None
    if conclusion.ending == Ending.INJECTION:
        flag_injection(ticket)
    if removed := list(dict.fromkeys(context.removed_lines))[:10]:
        add_note(
            ticket, "\n".join(["Aimed at the model, and removed before it read them:", *removed])
        )
    if conclusion.ending == Ending.SPAM:
        store_spam(ticket)
    if conclusion.ending in NEED_NO_ANSWER:
        add_note(ticket, conclusion.summary)
        resolve_without_reply(ticket)
    elif conclusion.reply or conclusion.intents:
        proposal = create_proposal(
            ticket=ticket,
            facts=facts,
            intents=conclusion.intents,
            reply=conclusion.reply,
            drafted_by=Proposal.Author.MODEL if context.tape.model else Proposal.Author.RULES,
            cautions=conclusion.cautions,
            annex=conclusion.annex,
            summary=conclusion.summary,
        )
    else:
        escalate_ticket(ticket, conclusion.summary)
    if conclusion.ending == Ending.UNAVAILABLE:
        HOLD.enqueue(ticket.pk)
    if conclusion.ending == Ending.HANDED_OFF and facts.account is None:
        offer_confirmation(ticket)
    return proposal
