"""Saving policies: each change is a new version, with passages of its own."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, time
from itertools import batched

from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from core.errors import Refused
from core.models import User
from core.versions import lock_versions, save_version
from memory.models import Passage, Policy
from memory.passages import passages_of

CONTENT = ("title", "text", "url", "seller", "effective_on", "removed", "origin")


@transaction.atomic
def save_policy(policy: Policy, *, by: User | None) -> None:
    save_version(policy, by=by)
    _index([policy])


@transaction.atomic
def import_policies(
    policies: Iterable[Policy], *, origin: str, seen: set[str] | None = None
) -> Counter[str]:
    """What `origin` gave before and no longer does is removed, except for ids already `seen`."""
    lock_versions(Policy)
    counts: Counter[str] = Counter()
    seen = set() if seen is None else seen
    for batch in batched(policies, 500, strict=False):
        # Against the last import, so that an edit in the admin holds until the source changes.
        earlier = Policy.objects.filter(key__in=[one.key for one in batch]).exclude(origin="")
        before = {one.key: _content(one) for one in earlier.order_by("key", "-pk").distinct("key")}
        for policy in batch:
            if policy.key in seen:
                raise Refused(f"Two documents have the id {policy.key}. Rename one.")
            seen.add(policy.key)
            policy.origin = origin
        changed = [one for one in batch if before.get(one.key) != _content(one)]
        _index(Policy.objects.bulk_create(changed))
        counts.update({"new or changed": len(changed), "unchanged": len(batch) - len(changed)})
    counts["removed"] = remove_policies(origin, but=seen)
    return counts


@transaction.atomic
def remove_policies(origin: str, *, but: Iterable[str] = ()) -> int:
    lock_versions(Policy)
    imported = Policy.objects.exclude(origin="").order_by("key", "-pk").distinct("key")
    theirs = Policy.objects.filter(pk__in=imported.values("pk"), origin=origin, removed=False)
    kept = set(but)
    gone = [
        Policy(key=key, title=title, origin=origin, removed=True)
        for key, title in theirs.values_list("key", "title")
        if key not in kept
    ]
    _index(Policy.objects.bulk_create(gone))
    return len(gone)


def _content(policy: Policy) -> list[object]:
    return [getattr(policy, name) for name in CONTENT]


def _index(policies: list[Policy]) -> None:
    now, passages = timezone.now(), []
    for start in {_start(policy, now) for policy in policies}:
        starting = [policy for policy in policies if _start(policy, now) == start]
        earlier = Policy.objects.filter(key__in=[policy.key for policy in starting])
        Passage.objects.filter(
            Q(valid_until=None) | Q(valid_until__gt=start),
            policy__in=list(earlier.values_list("pk", flat=True)),
        ).update(valid_until=start)
        passages += [
            (policy.pk, policy.seller, start, text)
            for policy in starting
            if not policy.removed
            for text in passages_of(policy.title, policy.text)
        ]
    if passages:
        with connection.cursor() as cursor:
            cursor.execute(_STORE, [list(column) for column in zip(*passages, strict=True)])


def _start(policy: Policy, now: datetime) -> datetime:
    if policy.effective_on is None:
        return now
    return max(now, timezone.make_aware(datetime.combine(policy.effective_on, time())))


# Supplements are left out of the counts: thousands of like ones would make their words look common.
_STORE = """
WITH stored AS (
    INSERT INTO memory_passage (policy_id, seller, valid_from, text, embedded_by, terms, length)
    SELECT given.*, '', COALESCE(terms, '{}'), COALESCE(length, 0)
    FROM unnest(%s::bigint[], %s::text[], %s::timestamptz[], %s::text[])
        AS given (policy_id, seller, valid_from, text),
    LATERAL (
        SELECT jsonb_object_agg(lexeme, cardinality(positions)) AS terms,
            SUM(cardinality(positions)) AS length
        FROM unnest(to_tsvector('english', text))
    ) counted
    RETURNING seller, terms
)
INSERT INTO memory_term
SELECT stem, COUNT(*) FROM stored, jsonb_object_keys(terms || '{"": 1}') AS stem
WHERE seller = '' GROUP BY stem
ON CONFLICT (stem) DO UPDATE SET passages = memory_term.passages + excluded.passages
"""
