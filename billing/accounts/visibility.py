"""Removes the payments of hidden holders (see `billing.identity`) from a sender's account."""

from dataclasses import dataclass

from billing.account import PaymentEntry, RefundEntry
from billing.accounts.deduplication import may_be_copies, merge_duplicate_records
from billing.accounts.identifiers import is_same_id


@dataclass(frozen=True)
class VisiblePayments:
    payments: tuple[PaymentEntry, ...]
    hidden_refunds: tuple[RefundEntry, ...] = ()
    # Whether a hidden payment may affect what is owed for a visible one.
    has_hidden_relations: bool = False


def select_visible_payments(
    visible_rows: list[PaymentEntry], hidden_rows: list[PaymentEntry]
) -> VisiblePayments:
    """Merge copies first, so that no refund is missed. A charge is visible if a copy has its id."""
    if not hidden_rows:
        return VisiblePayments(merge_duplicate_records(visible_rows))
    rows = sorted([*visible_rows, *hidden_rows], key=lambda row: (row.captured_at, row.pk))
    hidden_pks = {
        hidden_row.pk
        for hidden_row in hidden_rows
        if not any(_has_same_id(hidden_row, row) for row in visible_rows)
    }
    payments = merge_duplicate_records(rows)
    visible = tuple(payment for payment in payments if payment.pk not in hidden_pks)
    hidden = [payment for payment in payments if payment.pk in hidden_pks]
    return VisiblePayments(
        payments=visible,
        hidden_refunds=tuple(refund for payment in hidden for refund in payment.refund_entries),
        has_hidden_relations=any(
            _are_related(first, second) for first in hidden for second in visible
        ),
    )


def _has_same_id(charge: PaymentEntry, row: PaymentEntry) -> bool:
    return is_same_id(row.external_id, charge.external_id) or is_same_id(
        row.external_id, charge.intent_ref
    )


def _are_related(first: PaymentEntry, second: PaymentEntry) -> bool:
    return is_same_id(first.order_ref, second.order_ref) or may_be_copies(first, second)
