"""All that a run may see, loaded once by code and stored with the run."""

import re

from agent.setup import Setup, load_setup
from agent.thread import Thread, load_thread
from approvals.facts import Facts, load_facts
from approvals.models import Proposal
from core.values import Value
from memory.memories import recall
from memory.search import Found, search_passages
from tickets.models import Ticket

PASSAGES_IN_BRIEF = 2
ORDERS_IN_QUESTION = 3


class Brief(Value):
    ticket_id: int
    thread: Thread
    facts: Facts
    setup: Setup
    passages: tuple[Found, ...] = ()
    # The actions, as JSON, that our last reply asked the customer to agree to.
    awaiting_yes: tuple[str, ...] = ()
    # The large model is out of reach, so the small one stands in, and may only read.
    fallback: bool = False

    @property
    def asked(self) -> str:
        return self.thread.asked

    @property
    def named(self) -> set[str]:
        return _named_in(self.thread)

    @property
    def sellers(self) -> set[str]:
        """Those of the orders that the customer names, or else of the latest."""
        orders = self.facts.account.orders if self.facts.account else ()
        named = self.named
        meant = [order for order in orders if order.external_id in named] or orders
        return {seller for order in meant[-ORDERS_IN_QUESTION:] for seller in order.sellers}


def load_brief(ticket: Ticket, *, fallback: bool = False) -> Brief:
    return brief_for(ticket, load_thread(ticket), fallback=fallback)


def brief_for(ticket: Ticket, thread: Thread, *, fallback: bool = False) -> Brief:
    facts = load_facts(
        ticket,
        asked_at=thread.new[0].at if thread.new else ticket.waiting_since,
        verified=thread.verified,
        named=_named_in(thread),
    )
    if facts.account:
        memories = recall(facts.account.memory_customer_pks, about=thread.asked, at=facts.now)
        facts = facts.model_copy(update={"memories": memories})
    brief = Brief(
        ticket_id=ticket.pk or 0, thread=thread, facts=facts, setup=load_setup(), fallback=fallback
    )
    # A follow-up such as "and after that?" means little without the turn before it.
    earlier = [
        turn.text[:300]
        for turn in thread.turns
        if turn.source == "customer" and not turn.unanswered
    ]
    query = "\n".join([thread.asked[:1000], *earlier[-1:]])
    passages = search_passages(query, at=facts.now, sellers=brief.sellers, most=PASSAGES_IN_BRIEF)
    stated = _last_stated(ticket) if facts.rules.needs_yes and ticket.pk else ()
    return brief.model_copy(update={"passages": tuple(passages), "awaiting_yes": stated})


def _last_stated(ticket: Ticket) -> tuple[str, ...]:
    sent = ticket.proposals.filter(customer=ticket.customer_id, status=Proposal.Status.DONE)
    last = sent.filter(revision=ticket.answered_revision, answers_messages=True).last()
    return last.annex.stated if last else ()


def _named_in(thread: Thread) -> set[str]:
    """Words that may be ids, from the latest turns first."""
    text = " ".join([thread.asked, *(turn.full_text for turn in reversed(thread.turns))])
    words = list(
        dict.fromkeys(word for word in re.findall(r"[\w-]+", text) if re.search(r"\d", word))
    )
    return {one for word in words[:100] for one in (word, word.upper(), f"#{word.upper()}")}
