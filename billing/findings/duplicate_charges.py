"""Finds captures that should not have been made: overpayments, and repeats of one charge."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import timedelta

from billing.account import Account, PaymentEntry
from billing.accounts.deduplication import SAME_DAY_WINDOW, may_be_copies
from billing.accounts.identifiers import are_distinct_ids
from billing.accounts.settlement import Settlement
from billing.findings.base import Finding, list_unmet
from billing.models import Payment, Reason
from core.formats import span
from core.money import Money

MIN_GAP = timedelta(seconds=1)
# The longest gap that proves a repeat, where the source does and does not report idempotency keys.
MAX_REPEAT_GAP = timedelta(minutes=10)
MAX_KEYLESS_REPEAT_GAP = timedelta(minutes=2)
# The longest gap that proves a second payment in full. An order may grow after it is placed, and an
# invoice may be a standing one that is paid daily.
MAX_ORDER_GAP = timedelta(hours=1)
MAX_INVOICE_GAP = timedelta(hours=12)
# The longest gap at which a repeat is reported at all.
MAX_POSSIBLE_GAP = SAME_DAY_WINDOW
MAX_CANDIDATE_COUNT = 20


def find_duplicate_charges(account: Account) -> list[Finding]:
    """Each capture is in at most one finding, and the first of a group is in none."""
    captures = [payment for payment in account.payments if payment.net_paid]
    findings: list[Finding] = []
    for find in (_find_overpaid_invoices, _find_overpaid_orders, _find_repeated_charges):
        findings += find(account, captures)
        found_pks = {finding.payment.pk for finding in findings}
        captures = [payment for payment in captures if payment.pk not in found_pks]
    return findings


def _group_captures(
    captures: list[PaymentEntry], get_key: Callable[[PaymentEntry], object]
) -> list[list[PaymentEntry]]:
    """Groups of two or more captures from one source, in one currency, that share a key."""
    groups = defaultdict(list)
    for payment in captures:
        if key := get_key(payment):
            groups[payment.source, payment.amount.currency, key].append(payment)
    return [group for group in groups.values() if len(group) > 1]


def _find_overpaid_invoices(account: Account, captures: list[PaymentEntry]) -> Iterator[Finding]:
    for group in _group_captures(captures, lambda payment: payment.invoice_ref):
        if invoice := account.invoice_of(group[0]):
            name = f"invoice {invoice.label}"
            yield from _find_excess(account, group, invoice.amount, name, MAX_INVOICE_GAP)


def _find_overpaid_orders(account: Account, captures: list[PaymentEntry]) -> Iterator[Finding]:
    for group in _group_captures(captures, lambda payment: payment.order_ref):
        order = account.order_of(group[0])
        if order and len({payment.subscription_ref for payment in group}) == 1:
            has_one_invoice = len({payment.invoice_ref for payment in group}) == 1
            max_gap = MAX_ORDER_GAP if has_one_invoice else MAX_REPEAT_GAP
            name = f"order {order.external_id}"
            yield from _find_excess(account, group, order.amount, name, max_gap)


def _find_excess(
    account: Account, group: list[PaymentEntry], due: Money, name: str, max_full_gap: timedelta
) -> Iterator[Finding]:
    """What `group` paid beyond `due`, taken from the latest captures.

    An excess may also be an add-on or a recurring payment, so only a repeat proves it.
    """
    if due.currency != group[0].amount.currency or due.minor <= 0:
        return
    paid = Money(sum(payment.net_paid.minor for payment in group), due.currency)
    summary = f"{len(group)} captures paid {paid} for {name}, which is for {due}"
    excess = paid - due
    for index in range(len(group) - 1, 0, -1):
        later = group[index]
        if (amount := min(excess, later.left)).minor > 0:
            equals = (
                earlier for earlier in reversed(group[:index]) if earlier.amount == later.amount
            )
            first = next(equals, group[0])
            max_gap = max_full_gap if later.amount == due else MAX_REPEAT_GAP
            uncertainties = list_unmet(
                (
                    first.amount == later.amount,
                    "it repeats no earlier capture, and may be an add-on",
                ),
                (
                    later.captured_at - first.captured_at <= max_gap,
                    "they lie far enough apart to be an add-on or a recurring payment",
                ),
                (
                    not _have_distinct_references(first, later),
                    "they are for different orders or subscriptions",
                ),
                (
                    _is_order_overpaid(account, later, amount),
                    "their order is not overpaid by as much",
                ),
            )
            uncertainties += _find_pair_uncertainties(account, first, later)
            yield Finding(
                Reason.DUPLICATE, later, amount, summary, uncertainties, original=group[0]
            )
        excess -= later.net_paid


def _is_order_overpaid(account: Account, payment: PaymentEntry, amount: Money) -> bool:
    """An invoice may be reused for each instalment of a larger order."""
    order = account.order_of(payment)
    if order is None or order.amount.currency != amount.currency:
        return True
    paid = sum(other.net_paid.minor for other in account.payments_for(order))
    return paid - order.amount.minor >= amount.minor


def _find_repeated_charges(account: Account, captures: list[PaymentEntry]) -> Iterator[Finding]:
    for group in _group_captures(captures, lambda payment: payment.amount):
        candidates: list[PaymentEntry] = []
        for later in group:
            candidates = [
                first
                for first in candidates[-MAX_CANDIDATE_COUNT:]
                if later.captured_at - first.captured_at <= MAX_POSSIBLE_GAP
            ]
            finding = _find_repeat(account, candidates, later)
            if finding:
                yield finding
            # A capture that may be a purchase of its own may also have been charged twice.
            if not (finding and finding.is_proven):
                candidates.append(later)


def _find_repeat(
    account: Account, candidates: list[PaymentEntry], later: PaymentEntry
) -> Finding | None:
    """The finding for the candidate that `later` most probably repeats."""
    matches = [
        (first, _find_repeat_uncertainties(account, first, later))
        for first in candidates
        if later.left > first.unattributed_refunds and not _are_separate(account, first, later)
    ]
    if not matches:
        return None
    first, uncertainties = min(matches, key=lambda match: len(match[1]))
    summary = f"two captures of {later.amount}"
    if first.has_time and later.has_time:
        summary += f", {span((later.captured_at - first.captured_at).total_seconds())} apart"
    uncertainties += _find_pair_uncertainties(account, first, later)
    amount = later.left - first.unattributed_refunds
    return Finding(Reason.DUPLICATE, later, amount, summary, uncertainties, original=first)


def _have_distinct_references(first: PaymentEntry, later: PaymentEntry) -> bool:
    return are_distinct_ids(first.order_ref, later.order_ref) or are_distinct_ids(
        first.subscription_ref, later.subscription_ref
    )


def _are_separate(account: Account, first: PaymentEntry, later: PaymentEntry) -> bool:
    """Whether the records show two purchases, or one paid in parts."""
    # Whether captures overpay a known invoice or order has been decided by its amount.
    return _have_distinct_references(first, later) or bool(
        (first.invoice_ref == later.invoice_ref and account.invoice_of(first))
        or (first.order_ref == later.order_ref and account.order_of(first))
    )


def _find_repeat_uncertainties(
    account: Account, first: PaymentEntry, later: PaymentEntry
) -> tuple[str, ...]:
    """The facts that show that two equal captures were for one purchase."""
    pair = (first, later)
    invoices = [account.invoice_of(payment) for payment in pair]
    descriptions = {
        (payment.description, invoice.description if invoice else "")
        for payment, invoice in zip(pair, invoices, strict=True)
    }
    has_keys = all(payment.idempotency_key is not None for payment in pair)
    max_gap = MAX_REPEAT_GAP if has_keys else MAX_KEYLESS_REPEAT_GAP
    return list_unmet(
        (
            later.captured_at - first.captured_at <= max_gap,
            f"they lie more than {span(max_gap.total_seconds())} apart"
            + ("" if has_keys else ", with no idempotency keys on file"),
        ),
        (
            not any(payment.is_key_expired for payment in pair),
            "the source no longer reports their idempotency keys",
        ),
        (
            (first.idempotency_key or "") == (later.idempotency_key or ""),
            "their idempotency keys differ",
        ),
        (not any(payment.refunded for payment in pair), "one of them has been partly refunded"),
        (
            (first.order_ref, first.subscription_ref) == (later.order_ref, later.subscription_ref),
            "only one of them names an order or subscription",
        ),
        (
            not first.order_ref
            and not (first.invoice_ref and first.invoice_ref == later.invoice_ref),
            "they may be instalments of an invoice or order that is not on file",
        ),
        (
            all(invoice.amount == first.amount for invoice in invoices if invoice),
            "they may be instalments, since an invoice is for another amount",
        ),
        (len(descriptions) == 1, "their descriptions differ"),
        (descriptions != {("", "")}, "neither says what it was for"),
    )


def _find_pair_uncertainties(
    account: Account, first: PaymentEntry, later: PaymentEntry
) -> tuple[str, ...]:
    """The facts that show that two rows are two captures by one buyer, neither made good."""
    has_times = first.has_time and later.has_time
    neighbors = [
        payment
        for payment in account.payments
        if payment.amount == later.amount
        and abs(payment.captured_at - later.captured_at) <= MAX_POSSIBLE_GAP
        and not _have_distinct_references(payment, later)
        and payment.status == Payment.Status.CAPTURED
    ]
    # A refund on an order may have been for its goods.
    reversed_pks = {
        payment.pk
        for payment in neighbors
        if not (payment.net_paid or payment.order_ref or may_be_copies(payment, later))
        and abs(payment.captured_at - first.captured_at) <= MAX_REPEAT_GAP
    }
    settlement = Settlement(account, [first, later, *neighbors], reversed_pks)
    return (
        *list_unmet(
            (has_times, "the records give dates but no times"),
            (
                not has_times or later.captured_at - first.captured_at >= MIN_GAP,
                "no time lies between them, so they may be one charge listed twice",
            ),
            (
                not any(may_be_copies(payment, later) for payment in settlement.payments),
                "one charge may be listed twice, under ids of different formats or sources",
            ),
            (
                first.customer_id == later.customer_id,
                "they were made on different customer records",
            ),
            (
                _sum_unmatched_purchases(account, later) <= later.amount.minor,
                "other orders, invoices or subscriptions of that time may account for both",
            ),
        ),
        *settlement.find_uncertainties(),
    )


def _sum_unmatched_purchases(account: Account, payment: PaymentEntry) -> int:
    """What `payment` and its twin may have paid for, if they name nothing that is on file."""
    if account.invoice_of(payment) or account.order_of(payment) or payment.subscription_ref:
        return 0
    named_ids = {ref for other in account.payments for ref in (other.order_ref, other.invoice_ref)}
    orders = [(order, order.placed_at) for order in account.orders]
    invoices = [(invoice, invoice.issued_at) for invoice in account.invoices]
    subscription_count = sum(
        abs(subscription.period_start - payment.captured_at) <= MAX_POSSIBLE_GAP
        for subscription in account.subscriptions
        if subscription.period_start
    )
    totals = [
        sum(
            document.amount.minor
            for document, created_at in documents
            if document.external_id not in named_ids
            and abs(created_at - payment.captured_at) <= MAX_POSSIBLE_GAP
        )
        for documents in (orders, invoices)
    ]
    return max(*totals, subscription_count * payment.amount.minor)
