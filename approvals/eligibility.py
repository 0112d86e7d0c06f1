"""Whether the records support a refund for its reason. The conversation plays no part."""

from collections.abc import Sequence
from dataclasses import dataclass

from approvals.facts import Facts
from approvals.verdicts import Tier
from approvals.windows import get_return_error, get_stale_status_error, get_window_error
from billing.account import PaymentEntry
from billing.accounts.settlement import Settlement, find_possible_replacements
from billing.entries import OrderEntry
from billing.findings.base import Finding, build_payment_key, list_unmet
from billing.findings.duplicate_charges import MAX_POSSIBLE_GAP
from billing.findings.orders import find_order_refunds
from billing.models import Order, Reason
from billing.prices import DO_NOT_ADD_UP, prices_of
from billing.units import get_available_units, get_resolved_units, is_refunded_as_whole
from core.errors import Refused
from core.money import Money

# Reasons that no record can prove, and that rest on the customer's word.
CLAIM_REASONS = (Reason.DAMAGED, Reason.SERVICE_FAILURE)
DISCRETIONARY_RULES = {
    Reason.FRAUD: (Tier.PERSON, "Fraud is always a person's decision."),
    Reason.GOODWILL: (Tier.APPROVAL, "Goodwill always needs approval."),
}


@dataclass(frozen=True)
class Eligibility:
    tier: Tier
    rule: str
    allocation_keys: tuple[str, ...]
    # For all parts together, if the refund spans payments.
    max_amount: Money | None = None
    is_unverified_claim: bool = False
    finding: Finding | None = None
    uncertainties: tuple[str, ...] = ()


def evaluate_eligibility(
    facts: Facts,
    payment: PaymentEntry,
    reason: Reason,
    *,
    item_ids: Sequence[str] = (),
    fee_id: str = "",
    is_cancelling: bool = False,
) -> Eligibility:
    """`is_cancelling` means that the same proposal cancels the payment's order."""
    account = facts.require_account()
    order = account.order_of(payment)
    if item_ids and fee_id:
        raise Refused("Give item_ids or fee_id, not both. A fee is refunded by a call of its own.")
    if (item_ids or fee_id) and order is None:
        raise Refused(f"Payment {payment.external_id} is not for an order.")
    if reason in DISCRETIONARY_RULES:
        fee_keys = (order.get_fee(fee_id).allocation_key,) if order and fee_id else ()
        return Eligibility(*DISCRETIONARY_RULES[reason], fee_keys)
    _reject_duplicate_capture(facts, payment, reason, fee_id)
    findings = [
        finding
        for finding in (
            *facts.findings,
            *(find_cancellation_refunds(facts, order) if is_cancelling else ()),
        )
        if (finding.reason, finding.item_ids, finding.fee_id)
        == (reason, tuple(sorted(item_ids)), fee_id)
        and can_refund_finding(payment, finding)
    ]
    if findings:
        finding = min(findings, key=lambda match: account.is_already_refunded(match.keys))
        total = sum(part.amount.minor for part in findings if part.keys == finding.keys)
        tier, rule, uncertainties = evaluate_finding(facts, finding)
        keys = finding.keys or (build_payment_key(payment, reason),)
        max_amount = Money(total, finding.amount.currency)
        return Eligibility(tier, rule, keys, max_amount, False, finding, uncertainties)
    return _evaluate_claim(facts, payment, order, reason, item_ids, fee_id)


def _reject_duplicate_capture(
    facts: Facts, payment: PaymentEntry, reason: Reason, fee_id: str
) -> None:
    """A duplicate is owed back whole, so another refund from it would leave the customer short."""
    if reason == Reason.DUPLICATE and not fee_id:
        return
    for finding in facts.findings:
        if (
            finding.original
            and finding.is_proven
            and (finding.payment.pk, finding.amount) == (payment.pk, payment.left)
        ):
            raise Refused(
                f"Payment {payment.external_id} is a duplicate. "
                f"Refund the purchase from payment {finding.original.external_id}."
            )


def can_refund_finding(payment: PaymentEntry, finding: Finding) -> bool:
    """What is owed on an order may go back to any of its payments."""
    if finding.original or finding.renewal:
        return payment.pk == finding.payment.pk
    return (payment.order_ref, payment.amount.currency) == (
        finding.payment.order_ref,
        finding.amount.currency,
    )


def evaluate_finding(facts: Facts, finding: Finding) -> tuple[Tier, str, tuple[str, ...]]:
    """Apply the shop's rules to `finding`. Returns the tier, the rule and the uncertainties."""
    stale_error = get_stale_status_error(facts, finding.state_at)
    uncertainties = (*finding.uncertainties, *filter(None, [stale_error]))
    window_name = "renewal" if finding.renewal else finding.reason.value
    # A return's window was applied when it was started.
    if window_name != Reason.RETURN and (
        error := get_window_error(facts, window_name, since=finding.payment.captured_at)
    ):
        return Tier.PERSON, error, uncertainties
    if uncertainties:
        rule = f"The {finding.reason.label} is only possible: {'; '.join(uncertainties)}."
        return Tier.APPROVAL, rule, uncertainties
    return Tier.AUTOMATIC, f"The records prove it: {finding.summary}.", ()


def find_cancellation_refunds(facts: Facts, order: OrderEntry | None) -> list[Finding]:
    """The findings that there will be once the shop has confirmed the cancellation of `order`."""
    if order is None or order.status != Order.Status.PENDING:
        return []
    cancelled = order.model_copy(update={"status": Order.Status.CANCELLED, "seen_at": facts.now})
    findings = find_order_refunds(facts.require_account(), cancelled, facts.findings)
    return [finding for finding in findings if finding.reason == Reason.CANCELLED]


def is_returnless_refund(facts: Facts, value: Money) -> bool:
    limit = facts.limits.get(value.currency)
    return bool(limit and value.minor < limit.keep_it)


def _evaluate_claim(
    facts: Facts,
    payment: PaymentEntry,
    order: OrderEntry | None,
    reason: Reason,
    item_ids: Sequence[str],
    fee_id: str,
) -> Eligibility:
    """A refund that no finding supports."""
    account = facts.require_account()
    keys, value = _resolve_subject(facts, payment, order, reason, item_ids, fee_id)
    rule = f"The claim of {reason.label} rests on the customer's word."
    if reason in CLAIM_REASONS:
        error = _get_claim_error(facts, payment, order, reason, item_ids)
    elif (
        reason == Reason.RETURN
        and order
        and item_ids
        and value
        and is_returnless_refund(facts, value)
    ):
        errors = (get_return_error(facts, order, order.item(item_id)) for item_id in item_ids)
        error, rule = next(filter(None, errors), None), f"{value} is too little to have sent back."
    else:
        return Eligibility(Tier.PERSON, _describe_unsupported(facts, payment, reason), keys, value)
    uncertainties = (
        *list_unmet(
            (bool(order) or not payment.order_ref, f"order {payment.order_ref} is not on file"),
            (not (order and value) or prices_of(order).adds_up, DO_NOT_ADD_UP),
        ),
        *(find_possible_replacements(account, order) if order else ()),
        *Settlement(account, [payment]).find_uncertainties(),
    )
    tier = Tier.PERSON if error else Tier.APPROVAL if uncertainties else Tier.AUTOMATIC
    if uncertainties:
        rule = f"What is owed is uncertain: {'; '.join(uncertainties)}."
    return Eligibility(tier, error or rule, keys, value, True, None, uncertainties)


def _resolve_subject(
    facts: Facts,
    payment: PaymentEntry,
    order: OrderEntry | None,
    reason: Reason,
    item_ids: Sequence[str],
    fee_id: str,
) -> tuple[tuple[str, ...], Money | None]:
    """The allocation keys of what is refunded and, for items or a fee, its price."""
    account, payment_key = facts.require_account(), build_payment_key(payment, reason)
    if order is None or (reason == Reason.DUPLICATE and not (item_ids or fee_id)):
        return (payment_key,), None
    if item_ids:
        units = get_available_units(account, order, item_ids)
        return units, prices_of(order).of(units)
    if is_refunded_as_whole(account, order):
        raise Refused(f"Order {order.external_id} is refunded only once. More would be goodwill.")
    if fee_id:
        fee = order.get_fee(fee_id)
        return (fee.allocation_key,), prices_of(order).of_fee(fee)
    if reason != Reason.SERVICE_FAILURE and get_resolved_units(account, order):
        raise Refused("Part of this order has been refunded, returned or replaced. Name the items.")
    return (payment_key,), None


def _get_claim_error(
    facts: Facts,
    payment: PaymentEntry,
    order: OrderEntry | None,
    reason: Reason,
    item_ids: Sequence[str],
) -> str | None:
    """Damage needs a delivery, and a service failure needs a service that has begun."""
    if reason == Reason.SERVICE_FAILURE:
        if order and order.status in {Order.Status.PENDING, Order.Status.CANCELLED}:
            return f"Order {order.external_id} is {order.status.value}, so no service has failed."
        return get_window_error(facts, reason.value, since=payment.captured_at)
    items = ([order.item(item_id) for item_id in item_ids] or [order.whole]) if order else []
    arrivals = [arrival for item in items if order and (arrival := order.arrival(item))]
    if not arrivals or len(arrivals) < len(items):
        return "The records show no delivery that could be damaged."
    return get_window_error(facts, reason.value, since=min(arrivals))


def _describe_unsupported(facts: Facts, payment: PaymentEntry, reason: Reason) -> str:
    return f"No rule or record supports this refund ({reason.label})." + "".join(
        f" Payment {other.external_id}, of the same amount, has {other.refunded} refunded."
        for other in facts.require_account().payments
        if reason == Reason.DUPLICATE
        and other.amount == payment.amount
        and other.refunded
        and abs(other.captured_at - payment.captured_at) <= MAX_POSSIBLE_GAP
    )
