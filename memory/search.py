"""Searches the policy library: BM25 on Postgres's stems and cosine on vectors, added up."""

import math
from collections.abc import Collection
from datetime import datetime
from itertools import accumulate
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from pgvector import HalfVector

from core.jobs import TryLater
from core.text import clean
from core.values import Value
from memory.embedding import embed

CANDIDATES = 40
MOST_CANDIDATES = 640
# Passages are fetched by the query's rarest stems, up to about this many. All stems then score.
MOST_SCORED = 1500
MOST_STEMS = 32
# Below both, a passage has nothing to do with the query.
RELEVANT_SIMILARITY = 0.3
RELEVANT_SHARE_OF_WORDS = 0.6


class Found(Value):
    pk: int
    document: str
    text: str
    url: str = ""
    seller: str = ""
    relevant: bool = True

    @property
    def label(self) -> str:
        return f"P{self.pk}"


def search_documents(
    query: str, *, at: datetime, sellers: Collection[str] = (), most: int = 5
) -> list[Found]:
    """The best passage of each of the best documents, relevant or not."""
    candidates = CANDIDATES
    while True:
        best: dict[str, Found] = {}
        ranked = _ranked(query, at, sellers, candidates)
        for passage in ranked:
            best.setdefault(passage.document, passage)
        if len(best) >= most or len(ranked) < candidates or candidates >= MOST_CANDIDATES:
            return list(best.values())[:most]
        candidates *= 4


def search_passages(
    query: str, *, at: datetime, sellers: Collection[str] = (), most: int
) -> list[Found]:
    """Relevant passages. A supplement never crowds out the base policy, nor the reverse."""
    ranked = _ranked(query, at, sellers, CANDIDATES)
    supplements: dict[str, Found] = {}
    for passage in ranked:
        if passage.seller and passage.relevant:
            supplements.setdefault(passage.seller, passage)
    base = [one for one in ranked if not one.seller]
    relevant = [one for one in base if one.relevant][:most]
    return [*(relevant or base[: bool(supplements)]), *list(supplements.values())[:most]]


def _ranked(query: str, at: datetime, sellers: Collection[str], candidates: int) -> list[Found]:
    query = clean(query)[:2000]
    with connection.cursor() as cursor:
        cursor.execute(_STEMS, [query, MOST_STEMS + 1])
        counts: dict[str, int] = dict(cursor.fetchall())
    total = counts.pop("")
    if not (total or sellers):
        return []
    try:
        vector = HalfVector(embed(query)).to_text()
    except TryLater:
        vector = None  # Words alone will do until the model has been downloaded.
    weights = [math.log(1 + (total - count + 0.5) / (count + 0.5)) for count in counts.values()]
    known = {stem: count for stem, count in counts.items() if count}
    so_far = zip(known, accumulate(known.values()), strict=True)
    rare = [stem for stem, fetched in so_far if fetched <= MOST_SCORED]
    values: dict[str, Any] = {
        "at": at,
        "sellers": list(sellers),
        "vector": vector,
        "model": settings.EMBEDDING_MODEL,
        "stems": list(counts),
        "weights": weights,
        # Where even the rarest is common, a passage must have the rarest few together.
        "any_of": rare or list(known)[:1],
        "all_of": [] if rare else list(known)[:3],
        "scored": MOST_SCORED,
        "candidates": candidates,
    }
    with transaction.atomic(), connection.cursor() as cursor:
        # The index would otherwise stop at 40 neighbours, though some are of earlier versions.
        cursor.execute("SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL jit = off")
        cursor.execute(_CANDIDATES, values)
        rows = cursor.fetchall()
    return _fused(rows, sum(weights))


def _fused(rows: list[Any], all_words: float) -> list[Found]:
    """Each kind of score is scaled to run from 0 to 1, and they count the same."""

    def scaled(scores: list[float]) -> list[float]:
        low, high = min(scores, default=0), max(scores, default=0)
        return [(score - low) / (high - low or 1) for score in scores]

    sums = map(
        sum, zip(scaled([row[-2] for row in rows]), scaled([row[-1] for row in rows]), strict=True)
    )
    return [
        Found(
            pk=pk,
            document=key,
            text=text,
            url=url,
            seller=seller,
            relevant=alike >= RELEVANT_SIMILARITY or words > RELEVANT_SHARE_OF_WORDS * all_words,
        )
        for _, (pk, key, text, url, seller, words, alike) in sorted(
            zip(sums, rows, strict=True), reverse=True
        )
    ]


_STEMS = """
SELECT stem, COALESCE(passages, 0)
FROM unnest(tsvector_to_array(to_tsvector('english', %s)) || ''::text) AS stem
LEFT JOIN memory_term USING (stem)
ORDER BY stem <> '', passages NULLS LAST LIMIT %s
"""
_IN_FORCE = "valid_from <= %(at)s AND (valid_until IS NULL OR valid_until > %(at)s)"
# BM25 with k1 = 1.2 and b = 0.75, for passages of about 70 stems.
_BM25 = """(
    SELECT COALESCE(SUM(weight * 2.2 * times / (times + 0.3 + 0.9 * length::float / 70)), 0)
    FROM unnest(%(stems)s::text[], %(weights)s::float[]) AS asked (stem, weight),
    LATERAL (SELECT (terms -> stem)::float AS times) counted
)"""
_CANDIDATES = f"""
SELECT passage.id, key, passage.text, url, passage.seller, {_BM25},
    COALESCE(CASE WHEN embedded_by = %(model)s THEN 1 - (embedding <=> %(vector)s::halfvec) END, 0)
FROM memory_passage passage JOIN memory_policy policy ON policy.id = policy_id
WHERE passage.id = ANY (ARRAY(
    (
        SELECT id FROM memory_passage
        WHERE seller = '' AND embedded_by = %(model)s AND {_IN_FORCE}
            AND %(vector)s::text IS NOT NULL
        ORDER BY embedding <=> %(vector)s::halfvec LIMIT %(candidates)s
    ) UNION (
        SELECT id FROM (
            SELECT id, terms, length FROM memory_passage
            WHERE seller = '' AND {_IN_FORCE}
                AND terms ?| %(any_of)s::text[] AND terms ?& %(all_of)s::text[]
            LIMIT %(scored)s
        ) worded
        ORDER BY {_BM25} DESC LIMIT %(candidates)s
    ) UNION (
        SELECT id FROM memory_passage
        WHERE seller <> '' AND seller = ANY (%(sellers)s::text[]) AND {_IN_FORCE}
    )
))
"""
