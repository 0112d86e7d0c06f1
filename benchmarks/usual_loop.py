"""The usual agent loop, one tool a call, made of Interlock's own accept, tool, gate, refund and
reply functions. A peer adds its own durability, in place of our jobs, runs and laps."""

from functools import cache

from django.conf import settings
from django.db import connection, transaction

from agent.brief import load_brief
from agent.calls import run_calls
from agent.claude import client
from agent.context import Context
from agent.prompts import AGENT
from agent.tape import Tape
from agent.tools import tools_for
from approvals.deciding import approve
from approvals.executor import execute
from approvals.services.proposals import create_proposal
from core.leases import Lease
from core.models import User
from tests.support.shop import mail
from tickets.mail.accepting import accept_mail
from tickets.models import Ticket
from tickets.outbox import deliver
from tickets.services.transitions import lock_ticket

CACHED = {"cache_control": {"type": "ephemeral"}}


class NoLease(Lease):
    def check(self):
        pass


class NoTape(Tape):
    new_lap = departs = None


def accept(address, text):
    ticket_id = accept_mail(mail(address, text), verified=True).pk
    connection.close()
    return ticket_id


@cache
def context_of(ticket_id):
    """Kept in memory between steps, which spares the peer from storing it."""
    context = Context(
        load_brief(Ticket.objects.get(pk=ticket_id)), NoTape([], model="", small_model="")
    )
    context.tools = [one for one in tools_for(context.brief, "billing") if one.name != "open_brief"]
    connection.close()
    return context


def ask(ticket_id, messages):
    answer = client().messages.create(
        model=settings.LARGE_MODEL,
        max_tokens=8000,
        system=[{"type": "text", "text": AGENT, **CACHED}],
        tools=[tool.definition for tool in context_of(ticket_id).tools],
        messages=messages,
        **CACHED,
    )
    return {"role": "assistant", "content": answer.to_dict()["content"]}


def act(ticket_id, answer):
    context = context_of(ticket_id)
    calls = [block for block in answer["content"] if block["type"] == "tool_use"]
    return {"role": "user", "content": run_calls(context, context.tools, calls)}


def has_replied(answer):
    return answer["content"][-1]["name"] == "send_reply"


@cache
def lead():
    return User.objects.get(username="lead")


def settle(ticket_id):
    context = context_of(ticket_id)
    with transaction.atomic():
        ticket = lock_ticket(ticket_id)
        proposal = create_proposal(
            ticket=ticket,
            facts=context.brief.facts,
            intents=context.intents,
            reply=context.reply,
            drafted_by="model",
        )
    approve(proposal_id=proposal.pk, by=lead())
    lease = NoLease(0, 0, "", str(ticket_id), 1, "")
    execute(lease)
    deliver(lease)
    connection.close()
