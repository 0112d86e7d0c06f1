"""Gives a vector to whatever has none from the present model."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from pgvector import HalfVector
from pgvector.django import CosineDistance

from core.leases import Lease
from memory.embedding import embed
from memory.jobs import EMBED, EVERYTHING
from memory.models import Memory, Passage

BATCH = 200
# Claims this alike are about the same thing.
SAME_SUBJECT = 0.85


def stale(rows: QuerySet[Any]) -> QuerySet[Any]:
    model = settings.EMBEDDING_MODEL
    return rows.filter(Q(embedded_by__lt=model) | Q(embedded_by__gt=model))  # Unlike <>, indexed.


def similarity(vector: list[float]) -> Any:
    return 1 - CosineDistance("embedding", HalfVector(vector))


def embed_each(rows: QuerySet[Any]) -> Iterator[None]:
    """Yields once for each row that it has done."""
    while batch := list(stale(rows).defer("embedding")[:BATCH]):
        for row in batch:
            vector = embed(row.text)
            unchanged = rows.filter(pk=row.pk, text=row.text)
            unchanged.update(embedding=vector, embedded_by=settings.EMBEDDING_MODEL)
            if isinstance(row, Memory) and row.kind == Memory.Kind.CLAIM:
                _keep_the_newest(row, vector)
            yield


def embed_some(lease: Lease) -> None:
    for model in (Passage, Memory):
        if len(list(islice(embed_each(model.objects.all()), BATCH))) == BATCH:
            EMBED.enqueue(EVERYTHING)


def embed_if_needed() -> None:
    if any(stale(model.objects.all()).exists() for model in (Passage, Memory)):
        EMBED.enqueue(EVERYTHING)


def _keep_the_newest(claim: Memory, vector: list[float]) -> None:
    claims = Memory.objects.filter(
        customer=claim.customer_id, kind=claim.kind, embedded_by=settings.EMBEDDING_MODEL
    )
    alike = claims.alias(alike=similarity(vector)).filter(alike__gte=SAME_SUBJECT)
    claims.filter(pk__in=alike.order_by("-created_at", "-pk").values("pk")[1:]).delete()
