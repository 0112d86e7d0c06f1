"""Policies, memories and pages."""

from typing import Any

from agent.compact import Shown, as_json
from agent.context import Context
from agent.injection import looks_injected
from agent.screens import screened
from agent.showing import show_memory, show_passage
from agent.toolbox import Kind, tool
from approvals.annex import Source
from approvals.reply_validation.allowed_values import iter_record_values
from approvals.reply_validation.links import find_links
from core.documents import decoded, html_as_text
from core.errors import Refused
from core.fetching import fetch
from memory.memories import Claim, Recollection, recall
from memory.models import Memory
from memory.search import Found, search_passages

LONGEST_CLAIM = 300
MOST_CLAIMS = 3
NOTHING_FOUND = "No passage is about this, so the policy on it is not known."


def _show_passages(context: Context, found: list[Any]) -> Shown:
    passages = [Found.model_validate(one) for one in found]
    context.add_passages(passages)
    return {
        "source": "the shop's policies",
        "found": list(map(show_passage, passages)) or NOTHING_FOUND,
    }


@tool(needs_account=False, then=_show_passages)
def search_policy(context: Context, query: str, order_id: str = "") -> list[Any]:
    """Search the shop's policies, in the language that they are written in. With an order, its
    seller's own terms come too."""
    brief = context.brief
    sellers = context.account.order(order_id).sellers if order_id else brief.sellers
    found = search_passages(query, at=brief.facts.now, sellers=sellers, most=4)
    return [passage.model_dump() for passage in found]


def _show_memories(context: Context, found: list[Any]) -> Shown:
    memories = [Recollection.model_validate(one) for one in found]
    for memory in memories:
        context.quotable.append(as_json(show_memory(memory)))
        if memory.kind != Memory.Kind.CLAIM:
            context.sources[f"memory {memory.pk}"] = Source(label="memory", text=memory.text)
    return {"source": "memories of this customer", "found": list(map(show_memory, memories))}


@tool(then=_show_memories)
def search_memory(context: Context, query: str) -> list[Any]:
    """Search what is remembered of this customer, beyond what the brief shows."""
    found = recall(context.account.memory_customer_pks, about=query, at=context.brief.facts.now)
    return [memory.model_dump(mode="json") for memory in found]


@tool(Kind.STAGED)
def remember(context: Context, text: str, topic: str = "") -> str:
    """Note a lasting fact that the customer states about themselves, for later tickets. It grants
    nothing. A topic of a word or two replaces the earlier note on it."""
    if not 0 < len(text.strip()) <= LONGEST_CLAIM or len(context.claims) >= MOST_CLAIMS:
        raise Refused(f"At most {MOST_CLAIMS} notes of {LONGEST_CLAIM} characters are kept.")
    if looks_injected(text) or any("@" not in link for link in find_links(text)):
        raise Refused("A note holds a plain fact, with no link and no instruction.")
    context.claims.append(Claim(text=" ".join(text.split()), topic=topic[:40]))
    return "It will be kept as the customer's own claim."


def _show_page(context: Context, text: str) -> Shown:
    context.page_texts.append(text := screened(context, text))
    return {"source": "a web page", "text": text}


@tool(needs_account=False, only_if=lambda brief: brief.setup.guidance.hosts, then=_show_page)
def fetch_page(context: Context, url: str) -> str:
    """Read a page whose exact address stands in the ticket, the records or a policy passage."""
    brief = context.brief
    # An address that the model made up could carry this customer's data out.
    texts = [turn.text for turn in brief.thread.turns if turn.source == "customer"]
    texts += [value for value in iter_record_values(brief.facts) if isinstance(value, str)]
    texts += [source.text for source in context.sources.values() if not source.is_data]
    if url not in find_links("\n".join(texts)):
        raise Refused("That address does not stand in the ticket, the records or a policy.")
    page = fetch(url, hosts=brief.setup.guidance.hosts.split())
    if not page.content_type.startswith(("text/", "application/json", "application/xhtml")):
        raise Refused("The page is not text.")
    return (
        html_as_text(decoded(page.content))
        if "html" in page.content_type
        else decoded(page.content)
    )
