"""Scores search_policy on a folder with passages.jsonl and queries.jsonl, and times it at scale.

.venv/bin/python -m benchmarks.retrieval FOLDER [--passages 100000]
"""

import argparse
import json
import random
import statistics
import time
from pathlib import Path

from benchmarks.scratch import scratch_home


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--passages", type=int, default=0, help="pad the library to this size")
    options = parser.parse_args()
    queries = [json.loads(line) for line in (options.folder / "queries.jsonl").open()]
    with scratch_home():
        from django.core.management import call_command

        call_command("import_policies", options.folder / "passages.jsonl")
        report("The last turn alone", queries, lambda one: one["query"])
        report(
            "With the turn before",
            queries,
            lambda one: " ".join([*one["history"][-1:], one["query"]]),
        )
        if options.passages:
            pad(options.passages)
            report(f"Padded to {options.passages:,}", queries, lambda one: one["query"])


def report(name, queries, wording):
    from django.utils import timezone

    from memory.search import search_documents

    hits, milliseconds = 0, []
    for query in queries:
        started = time.perf_counter()
        found = search_documents(wording(query), at=timezone.now())
        milliseconds.append(1000 * (time.perf_counter() - started))
        hits += any(one.document in query["relevant"] for one in found)
    middle, high = statistics.median(milliseconds), statistics.quantiles(milliseconds, n=20)[-1]
    print(
        f"{name}: hit@5 {hits / len(queries):.3f} ({hits} of {len(queries)}), {middle:.0f} ms at p50, {high:.0f} at p95"
    )


def pad(size):
    """With passages made of the real ones' sentences, and vectors between the real ones'."""
    from django.conf import settings
    from django.db import connection

    from memory.models import Passage, Policy
    from memory.policies import import_policies

    chance, texts = random.Random(1), list(Passage.objects.values_list("text", flat=True))
    sentences = [one for text in texts for one in text.split(". ") if 20 < len(one) < 200]
    made = (
        Policy(key=f"pad-{number}", text=". ".join(chance.sample(sentences, 4)))
        for number in range(size - len(texts))
    )
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_get_indexdef('passage_vectors'::regclass)")
        (index,) = cursor.fetchone()
        cursor.execute("DROP INDEX passage_vectors")
        import_policies(made, origin="padding")
        cursor.execute(
            f"""
            UPDATE memory_passage made SET embedded_by = %s, embedding = a.embedding + b.embedding + c.embedding
            FROM memory_passage a, memory_passage b, memory_passage c
            WHERE made.embedding IS NULL AND {" AND ".join(f"{name}.id = 1 + abs(hashtext('{name}' || made.id)) %% {len(texts)}" for name in "abc")}
            """,
            [settings.EMBEDDING_MODEL],
        )
        cursor.execute("VACUUM FULL ANALYZE memory_passage")
        cursor.execute(f"SET maintenance_work_mem = '1GB'; {index}; ANALYZE")


if __name__ == "__main__":
    main()
