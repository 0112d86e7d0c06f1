"""Several sources may report one payment or refund. Each is counted once."""

from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta

from billing.account import PaymentEntry, RefundEntry
from billing.accounts.identifiers import (
    are_distinct_ids,
    have_same_format,
    is_same_id,
    normalize_id,
)
from billing.entries import Entry
from billing.models import Refund, Source

# Allows for a file whose timestamps are dates only, or in another time zone.
SAME_DAY_WINDOW = timedelta(hours=36)
SAME_INSTANT_WINDOW = timedelta(minutes=2)
# An export may date a payment by its settlement or payout.
POSSIBLE_COPY_WINDOW = timedelta(days=7)


def merge_duplicate_records(payments: list[PaymentEntry]) -> tuple[PaymentEntry, ...]:
    """Merge rows that describe one payment, preserving the order of `payments`."""
    payments = _merge_respelled_rows(payments)
    copies = _match_copies(payments, _has_same_payment_id, _is_similar_payment)
    merged_pks = {copy.pk for copy in copies.values()}
    return tuple(
        _remove_refund_copies(
            _merge_payments(payment, copies[payment.pk]) if payment.pk in copies else payment
        )
        for payment in payments
        if payment.pk not in merged_pks
    )


def may_be_copies(first: PaymentEntry, second: PaymentEntry) -> bool:
    """Whether two rows that were not merged could still describe one payment."""
    return (
        first.amount == second.amount
        and first.pk != second.pk
        and Source.FILE in {first.source, second.source}
        and abs(first.captured_at - second.captured_at) <= POSSIBLE_COPY_WINDOW
        and not are_distinct_ids(first.order_ref, second.order_ref)
        and (
            first.source != second.source
            or not have_same_format(first.external_id, second.external_id)
        )
    )


def _merge_respelled_rows(payments: list[PaymentEntry]) -> list[PaymentEntry]:
    """Merge file rows such as `004711` and `4711` into the one that was imported first."""
    rows_by_identity = defaultdict(list)
    for payment in payments:
        identity = (payment.source, normalize_id(payment.external_id), payment.amount)
        rows_by_identity[identity if payment.source == Source.FILE else payment.pk].append(payment)
    merged = []
    for rows in rows_by_identity.values():
        original, *copies = sorted(rows, key=lambda payment: payment.pk)
        for copy in copies:
            # Nothing tells which of two rows is the newer statement.
            conflicts = {*original.conflicting_columns, *copy.conflicting_columns}
            conflicts |= {"status"} if original.status != copy.status else set()
            ignored = {*original.ignored_outcome_columns, *copy.ignored_outcome_columns}
            original = _merge_payments(original, copy).model_copy(
                update={
                    "conflicting_columns": tuple(sorted(conflicts)),
                    "ignored_outcome_columns": tuple(sorted(ignored)),
                }
            )
        merged.append(original)
    return merged


def _match_copies[E: Entry](entries: list[E], *predicates: Callable[[E, E], bool]) -> dict[int, E]:
    """Map the pk of each non-file entry to at most one file row, trying `predicates` in order."""
    originals = [entry for entry in entries if entry.source != Source.FILE]
    file_rows = [entry for entry in entries if entry.source == Source.FILE]
    copies: dict[int, E] = {}
    for is_copy in predicates:
        for original in originals:
            if original.pk in copies:
                continue
            if copy := next((row for row in file_rows if is_copy(original, row)), None):
                copies[original.pk] = copy
                file_rows.remove(copy)
    return copies


def _has_same_payment_id(original: PaymentEntry, copy: PaymentEntry) -> bool:
    """A payment intent's id also matches its declined attempts, so the status must agree."""
    return is_same_id(copy.external_id, original.external_id) or (
        original.status == copy.status and is_same_id(copy.external_id, original.intent_ref)
    )


def _is_similar_payment(original: PaymentEntry, copy: PaymentEntry) -> bool:
    # A file may have its own ids for the invoices that Stripe reports.
    names_another_invoice = are_distinct_ids(original.invoice_ref, copy.invoice_ref)
    return (
        (original.amount, original.status) == (copy.amount, copy.status)
        and not are_distinct_ids(original.order_ref, copy.order_ref)
        and abs(original.captured_at - copy.captured_at)
        <= (SAME_INSTANT_WINDOW if names_another_invoice else SAME_DAY_WINDOW)
    )


def _merge_payments(original: PaymentEntry, copy: PaymentEntry) -> PaymentEntry:
    return original.model_copy(
        update={
            "invoice_ref": original.invoice_ref or copy.invoice_ref,
            "order_ref": original.order_ref or copy.order_ref,
            "subscription_ref": original.subscription_ref or copy.subscription_ref,
            "disputed": original.disputed or copy.disputed,
            "refunded_elsewhere": max(original.refunded_elsewhere, copy.refunded_elsewhere),
            "refund_entries": original.refund_entries + copy.refund_entries,
        }
    )


def _remove_refund_copies(payment: PaymentEntry) -> PaymentEntry:
    refunds = list(payment.refund_entries)
    copies = _match_copies(refunds, _has_same_refund_id, _is_similar_refund).values()
    if not copies:
        return payment
    distinct_refunds = tuple(refund for refund in refunds if refund not in copies)
    return payment.model_copy(update={"refund_entries": distinct_refunds})


def _has_same_refund_id(original: RefundEntry, copy: RefundEntry) -> bool:
    return copy.external_id in {original.external_id, original.processor_ref}


def _is_similar_refund(original: RefundEntry, copy: RefundEntry) -> bool:
    if original.state != Refund.State.SUCCEEDED or original.amount != copy.amount:
        return False
    # An undated, earlier or much later row could be another refund, and so counts as one.
    return bool(
        copy.created_at
        and original.created_at
        and -SAME_DAY_WINDOW <= copy.created_at - original.created_at <= POSSIBLE_COPY_WINDOW
    )
