"""Lets a page ask for confirmation before an action withdraws a proposal for good."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import transaction

from approvals.models import Proposal
from core.errors import Refused

_dropped_proposals: ContextVar[list[Proposal]] = ContextVar("dropped_proposals")


class UnconfirmedWithdrawalError(Refused):
    def __init__(self, proposals: list[Proposal]) -> None:
        super().__init__("Nothing was done yet. This withdraws what is waiting for a decision:")
        self.proposals = proposals


def report_dropped_proposal(proposal: Proposal) -> None:
    """`proposal` was withdrawn, and nothing will draft it again."""
    _dropped_proposals.get([]).append(proposal)


@contextmanager
def require_confirmed_withdrawals(confirmed_pks: Collection[int]) -> Iterator[None]:
    """Roll the block back and raise if it drops a proposal that is not in `confirmed_pks`."""
    proposals: list[Proposal] = []
    with _dropped_proposals.set(proposals), transaction.atomic():
        yield
        if any(proposal.pk not in confirmed_pks for proposal in proposals):
            raise UnconfirmedWithdrawalError(proposals)
