"""All that the gate may look at, as one value."""

from collections.abc import Collection
from datetime import datetime
from functools import cached_property
from uuid import UUID

from django.db.models import QuerySet, Sum
from django.utils import timezone

from approvals.models import Limit, Rules
from approvals.renewals import find_renewals
from billing.account import Account
from billing.entries import ProductEntry
from billing.findings.base import Finding
from billing.findings.detection import detect_findings
from billing.identity import customer_with_id
from billing.loading import load_account
from billing.models import Refund, Source
from billing.processors import get_exempt_processors
from billing.shops import get_exempt_shops
from core.compiled import compiled, first
from core.errors import Refused
from core.formats import midnight
from core.models import Levers
from core.values import Value
from memory.memories import Recollection
from tickets.models import Ticket


class LimitFacts(Value):
    pk: int
    automatic: int
    on_word: int
    approval: int
    daily: int
    keep_it: int


class RuleFacts(Value):
    pk: int
    duplicate_days: int | None
    lost_parcel_days: int | None
    cancelled_days: int | None
    damaged_days: int | None
    service_failure_days: int | None
    return_days: int | None
    excluded_categories: str
    return_instructions: str
    send_back_days: int
    state_days: int
    needs_yes: bool
    renewal_days: int
    renewal_prorated: bool
    runs_per_hour: int


class LeverFacts(Value):
    pk: int
    agent_off: bool
    limit_zero: bool
    pinned_model: str
    daily_dollars: int | None
    # Absent from runs stored by 0.1.0, which was always live.
    live: bool = True


class Facts(Value):
    now: datetime
    asked_at: datetime
    # None for a sender who is unknown or unverified.
    account: Account | None
    memories: tuple[Recollection, ...] = ()
    # Loaded only to judge an exchange again.
    products: tuple[ProductEntry, ...] = ()
    limits: dict[str, LimitFacts]
    rules: RuleFacts
    levers: LeverFacts
    automatic_today: dict[str, int]
    flagged: bool = False
    # Those that need no approval before going live.
    exempt_processors: tuple[str, ...] = ()
    exempt_shops: tuple[str, ...] = ()

    def require_account(self) -> Account:
        if self.account is None:
            raise Refused("The sender is not a verified customer.")
        return self.account

    @cached_property
    def findings(self) -> list[Finding]:
        if self.account is None:
            return []
        found = detect_findings(self.account)
        if self.rules.renewal_days:
            found += find_renewals(
                self.account, found, at=self.asked_at, prorated=self.rules.renewal_prorated
            )
        return found


_limits = compiled(Limit.in_force)


@compiled
def _automatic_since(since: datetime) -> QuerySet[Refund, tuple[str, int]]:
    ours = Refund.objects.filter(source=Source.INTERLOCK, automatic=True, created_at__gte=since)
    return ours.exclude(state=Refund.State.FAILED).values_list("currency").annotate(Sum("minor"))


def load_facts(
    ticket: Ticket,
    *,
    asked_at: datetime,
    verified: bool = True,
    named: Collection[str] = (),
    without: Collection[UUID] = (),
    customer_id: int | None = None,
) -> Facts:
    """Load the account of `customer_id`, by default the ticket's, if the sender is `verified`."""
    now = timezone.now()
    customer = first(customer_with_id(customer_id or ticket.customer_id)) if verified else None
    account = None
    if customer:
        account = load_account(
            customer, named=named, without=without, verified_address=ticket.verifiable_address
        )
    return Facts(
        now=now,
        asked_at=asked_at,
        account=account,
        limits={limit.currency: LimitFacts.model_validate(limit) for limit in _limits()},
        rules=RuleFacts.model_validate(Rules.current()),
        levers=LeverFacts.model_validate(Levers.current()),
        automatic_today=dict(_automatic_since(midnight(now))),
        flagged=ticket.flagged,
        exempt_processors=get_exempt_processors(),
        exempt_shops=get_exempt_shops(),
    )
