"""A sample of automatic refunds is shown to a person afterwards."""

import random

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals.models import Proposal, Review, Rules
from core.audit import record
from core.errors import Refused
from core.models import User


def sample_for_review(proposal: Proposal) -> None:
    if random.random() * 100 < Rules.current().review_percent:
        Review.objects.create(proposal=proposal)


def open_reviews() -> QuerySet[Review]:
    return (
        Review.objects.filter(agreed=None)
        .select_related("proposal__ticket", "proposal__customer")
        .order_by("pk")
    )


@transaction.atomic
def review(*, review_id: int, agreed: bool, by: User) -> None:
    if not Review.objects.filter(pk=review_id, agreed=None).update(
        agreed=agreed, by=by, at=timezone.now()
    ):
        raise Refused("Someone has already reviewed this.")
    record("refund.reviewed", Review(pk=review_id), by=by, agreed=agreed)
