"""Writing and recalling a customer's memories."""

from collections.abc import Collection
from datetime import datetime, timedelta
from itertools import islice

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from billing.identity import customer_with_id
from core.compiled import compiled
from core.jobs import TryLater
from core.text import storable
from core.values import Value
from memory.embedding import embed
from memory.models import Memory
from memory.vectors import embed_each, similarity

RECALLED = 5
MOST_CLAIMS = 20
MOST_WEIGHED = 500
HALF_LIFE = timedelta(days=180)
RECENCY_WEIGHT = IMPORTANCE_WEIGHT = 0.2


class Recollection(Value):
    pk: int
    text: str
    kind: Memory.Kind
    reason: str
    source: str
    created_at: datetime


class Claim(Value):
    text: str
    topic: str = ""


def remember(
    *, customer_pk: int, text: str, source: str, reason: str = "", at: datetime | None = None
) -> None:
    """For what code knows to have happened."""
    if _is_erased(customer_pk):
        return
    Memory.objects.create(
        customer_id=customer_pk,
        text=text,
        source=source,
        reason=reason,
        created_at=at or timezone.now(),
    )


def remember_claim(*, customer_pk: int, claim: Claim, source: str) -> None:
    """A repeat gains importance, and a newer claim on a topic replaces the older one."""
    if _is_erased(customer_pk):
        return
    claims = Memory.objects.filter(customer=customer_pk, kind=Memory.Kind.CLAIM)
    text, topic = storable(claim.text), claim.topic.casefold().strip()
    before = claims.filter(text__iexact=text).values_list("importance", flat=True).first()
    claims.filter(Q(text__iexact=text) | Q(topic=topic) & ~Q(topic="")).delete()
    Memory.objects.create(
        customer_id=customer_pk,
        kind=Memory.Kind.CLAIM,
        text=text,
        topic=topic,
        source=source,
        importance=min(before + 0.1, 0.6) if before else 0.3,
    )
    claims.filter(pk__in=claims.order_by("-pk").values("pk")[MOST_CLAIMS:]).delete()


def get_ticket_source(ticket_id: int) -> str:
    """Return the `Memory.source` of what is learned on a ticket."""
    return f"ticket {ticket_id}"


def move_claims(*, ticket_id: int, customer_pk: int | None) -> None:
    """Give the claims made on a ticket to its sender's account, or delete them if it has none."""
    source = get_ticket_source(ticket_id)
    claims = Memory.objects.filter(kind=Memory.Kind.CLAIM, source=source)
    if customer_pk is None or _is_erased(customer_pk):
        claims.delete()
    else:
        claims.update(customer=customer_pk)


def _is_erased(customer_pk: int) -> bool:
    return any(customer.erased for customer in customer_with_id(customer_pk))


def recall_all(customer_pks: Collection[int]) -> tuple[Recollection, ...]:
    """Up to a hundred, oldest first, without the embedding model."""
    return _oldest_first(list(_newest_first(list(customer_pks))[:100]))


def recall(customer_pks: Collection[int], *, about: str, at: datetime) -> tuple[Recollection, ...]:
    """The few that matter most, by relevance, recency and importance."""
    found = _first_few(list(customer_pks), at)
    if len(found) <= RECALLED:
        return _oldest_first(found)
    theirs = _newest_first(list(customer_pks)).filter(created_at__lte=at)
    relevance = _relevance(theirs, about)

    def weight(memory: Memory) -> float:
        recency: float = 0.5 ** ((at - memory.created_at) / HALF_LIFE)
        standing = RECENCY_WEIGHT * recency + IMPORTANCE_WEIGHT * memory.importance
        return relevance.get(memory.pk, 0) + standing

    return _oldest_first(sorted(theirs[:MOST_WEIGHED], key=weight, reverse=True)[:RECALLED])


def _relevance(memories: QuerySet[Memory], about: str) -> dict[int, float]:
    try:
        list(islice(embed_each(memories), 50))
        vector = embed(about)
    except TryLater:
        return {}  # A ticket does not wait for a download.
    comparable = memories.filter(embedded_by=settings.EMBEDDING_MODEL)
    return dict(comparable.values_list("pk", similarity(vector))[:MOST_WEIGHED])


@compiled
def _first_few(customer_pks: list[int], at: datetime) -> QuerySet[Memory]:
    return _newest_first(customer_pks).filter(created_at__lte=at)[: RECALLED + 1]


def _newest_first(customer_pks: list[int]) -> QuerySet[Memory]:
    theirs = Memory.objects.filter(customer__any=customer_pks).defer("embedding")
    return theirs.order_by("-created_at", "-pk")


def _oldest_first(memories: list[Memory]) -> tuple[Recollection, ...]:
    ordered = sorted(memories, key=lambda memory: (memory.created_at, memory.pk))
    return tuple(Recollection.model_validate(memory) for memory in ordered)
