from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Query, Router

from approvals import deciding
from approvals.models import Proposal
from desk.api.access import Key, caller, once
from desk.api.schemas import (
    IDEMPOTENCY_KEY,
    PROBLEMS,
    DecisionIn,
    Paging,
    Problem,
    ProposalOut,
    Proposals,
)
from desk.describing import proposal_json
from desk.models import Scope

router = Router(tags=["Proposals"])


class ProposalFilter(Paging):
    status: Proposal.Status | None = None


@router.get("/proposals", auth=Key(Scope.PROPOSALS), response={200: Proposals, PROBLEMS: Problem})
def list_proposals(request: HttpRequest, wanted: Query[ProposalFilter]) -> Any:
    """Without a status, those that await a decision."""
    statuses = [wanted.status] if wanted.status else Proposal.UNDECIDED
    return wanted.page(_visible(request).filter(status__in=statuses), proposal_json)


@router.post(
    "/proposals/{int:proposal_id}/decision",
    auth=Key(Scope.DECIDE),
    response={200: ProposalOut, PROBLEMS: Problem},
)
def decide(
    request: HttpRequest, proposal_id: int, body: DecisionIn, key: str | None = IDEMPOTENCY_KEY
) -> Any:
    proposal, by = get_object_or_404(_visible(request), pk=proposal_id), caller(request).owner

    def act() -> int:
        if body.decision == "approve":
            return deciding.approve(proposal_id=proposal.pk, by=by).pk
        decline = deciding.reject if body.decision == "reject" else deciding.send_back
        return decline(proposal_id=proposal.pk, by=by, note=body.note).pk

    return proposal_json(_visible(request).get(pk=once(request, key, act)))


def _visible(request: HttpRequest) -> QuerySet[Proposal]:
    proposals, helpdesk = Proposal.objects.select_related("decided_by"), caller(request).integration
    return proposals.filter(ticket__channel=helpdesk) if helpdesk else proposals
