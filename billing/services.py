"""Our own refunds in the ledger. Only the executor calls these."""

from collections.abc import Sequence
from uuid import UUID

from django.db import connection

from billing.models import Refund, RefundAllocation, Source
from billing.processors import Outcome, Result
from core.money import Money

STATES = {Result.DONE: Refund.State.SUCCEEDED, Result.FAILED: Refund.State.FAILED}


def reserve_refund(
    *,
    key: UUID,
    payment_pk: int,
    amount: Money,
    reason: str,
    allocation_keys: Sequence[str],
    part_index: int,
    automatic: bool,
    on_word: bool,
    borne_by: str,
) -> Refund:
    """From here on the amount counts as refunded, until it is known to have failed."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT nextval('billing_refund_reference')")
        (number,) = cursor.fetchone()
    refund = Refund.objects.create(
        source=Source.INTERLOCK,
        external_id=f"RF-{number}",
        key=key,
        payment_id=payment_pk,
        minor=amount.minor,
        currency=amount.currency,
        state=Refund.State.PENDING,
        reason=reason,
        automatic=automatic,
        on_word=on_word,
        borne_by=borne_by,
    )
    # A failed refund keeps its keys until they are needed, since it may yet be reported as made.
    RefundAllocation.objects.filter(
        key__in=allocation_keys, refund__state=Refund.State.FAILED
    ).delete()
    RefundAllocation.objects.bulk_create(
        RefundAllocation(refund=refund, key=allocation_key, part_index=part_index)
        for allocation_key in allocation_keys
    )
    return refund


def record_outcome(refund: Refund, outcome: Outcome) -> None:
    """A webhook may have overtaken this answer, so a state only ever moves forward."""
    refund.refresh_from_db(
        fields=["state", "processor_ref"],
        from_queryset=Refund.objects.select_for_update(no_key=True),
    )
    if refund.state != Refund.State.FAILED:
        refund.state = STATES.get(outcome.result, refund.state)
    refund.processor_ref = outcome.reference or refund.processor_ref
    refund.save(update_fields=["state", "processor_ref"])
