"""The periods in which customers that are now separate were one account."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from billing.identity import account_holders
from billing.models import Customer
from core.models import AuditEntry

MERGED, UNMERGED = "customer.merged", "customer.unmerged"


@dataclass(frozen=True)
class UndoneMerge:
    customer_pks: frozenset[int]
    started_at: datetime
    ended_at: datetime


def list_undone_merges(customer_pks: Collection[int]) -> list[UndoneMerge]:
    """Return the undone merges that joined any of `customer_pks` with a customer outside them."""
    kept_pks: dict[int, int] = {}
    start_times: dict[int, datetime] = {}
    merges = []
    for entry in AuditEntry.objects.filter(action__in=[MERGED, UNMERGED]).order_by("pk"):
        pk = int(entry.subject.partition(":")[2])
        if entry.action == MERGED:
            for merged_pk in [pk, *(key for key in kept_pks if kept_pks[key] == pk)]:
                kept_pks[merged_pk] = entry.data["into"]
            start_times[pk] = entry.at
        elif kept_pk := kept_pks.pop(pk, None):
            member_pks = {pk, kept_pk, *(key for key in kept_pks if kept_pks[key] == kept_pk)}
            members = Customer.objects.filter(pk__in=member_pks)
            holder_pks = {holder.pk for member in members for holder in account_holders(member)}
            merges.append(UndoneMerge(frozenset(holder_pks), start_times.pop(pk), entry.at))
    own_pks = set(customer_pks)
    return [
        merge for merge in merges if merge.customer_pks & own_pks and merge.customer_pks - own_pks
    ]
