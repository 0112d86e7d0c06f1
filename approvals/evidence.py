"""The lines that an approver reads about a refund, written from the records."""

from enum import StrEnum

from django.utils.text import capfirst

from approvals.eligibility import Eligibility
from approvals.facts import Facts
from approvals.verdicts import Tier
from billing.account import Account, PaymentEntry
from billing.models import Reason
from core.formats import count, day, span
from core.money import Money

type Line = tuple[str, str]


class SharedLabel(StrEnum):
    """Labels of lines that several refunds of one proposal may share, and that are shown once."""

    CHARGE = "Charge"
    ACCOUNT = "Account"
    HISTORY = "History"
    UNPROVEN = "Unproven"


def refund_evidence(
    facts: Facts,
    payment: PaymentEntry,
    amount: Money,
    reason: Reason,
    eligibility: Eligibility,
    left: Money,
) -> list[Line]:
    account, finding = facts.require_account(), eligibility.finding
    if finding and finding.original:
        records = _duplicate(account, finding.original, payment)
    else:
        records = [
            (SharedLabel.CHARGE, f"{_charge(account, payment)}, captured {payment.when}"),
            ("Records", capfirst(finding.summary) if finding else _describe_claim(eligibility)),
            (SharedLabel.ACCOUNT, standing(account)),
        ]
    refund = f"{amount} of payment {payment.external_id} for {reason.label}"
    return [
        *records,
        *describe_uncertainties(eligibility.uncertainties),
        (SharedLabel.HISTORY, _history(facts, reason)),
        ("Refund", f"{refund}, leaving {left}"),
    ]


def describe_uncertainties(uncertainties: tuple[str, ...]) -> list[Line]:
    return [(SharedLabel.UNPROVEN, capfirst("; ".join(uncertainties)))] if uncertainties else []


def standing(account: Account) -> str:
    since = f"Customer since {day(account.since)}" if account.since else "New customer"
    invoices, disputes = (
        count(account.invoice_count, "invoice"),
        count(account.dispute_count, "dispute"),
    )
    return f"{since}, {invoices}, {disputes}"


def _describe_claim(eligibility: Eligibility) -> str:
    is_uncertain = eligibility.tier == Tier.APPROVAL and eligibility.uncertainties
    return "It rests on the customer's word" if is_uncertain else eligibility.rule


def _duplicate(account: Account, first: PaymentEntry, later: PaymentEntry) -> list[Line]:
    if account.label(first) == account.label(later):
        charges = f"{_charge(account, first)}, and again {later.amount}"
    elif _details(account, first) == _details(account, later):
        both = f"{capfirst(account.label(first))} and {account.label(later)}"
        charges = f"{both}, each {_details(account, first)}"
    else:
        charges = (
            f"{_charge(account, first)} and {account.label(later)} ({_details(account, later)})"
        )
    if first.has_time and later.has_time:
        gap = f"{span((later.captured_at - first.captured_at).total_seconds())} apart"
    else:
        gap = "with no time of day on file"
    return [
        ("Charges", charges),
        ("Captured", f"{first.when} and {later.when}, {gap}"),
        ("Key", _keys(first.idempotency_key, later.idempotency_key)),
    ]


def _charge(account: Account, payment: PaymentEntry) -> str:
    return f"{capfirst(account.label(payment))} ({_details(account, payment)})"


def _details(account: Account, payment: PaymentEntry) -> str:
    invoice = account.invoice_of(payment)
    description = (invoice.description if invoice else "") or payment.description
    return f"{payment.amount} for “{description[:80]}”" if description else str(payment.amount)


def _keys(first: str | None, later: str | None) -> str:
    if first is None or later is None:
        return "The source does not report an idempotency key for both"
    if first == later:
        return "Both have the same idempotency key" if first else "No idempotency key on either"
    return "Their idempotency keys differ"


def _history(facts: Facts, reason: Reason) -> str:
    if alike := [memory for memory in facts.memories if memory.reason == reason]:
        return f"{day(alike[-1].created_at)}: {alike[-1].text}"
    account = facts.require_account()
    if refunded := [payment for payment in account.payments if payment.refunded]:
        latest = f"{refunded[-1].refunded} of {account.label(refunded[-1])}"
        return f"{count(len(refunded), 'payment')} refunded before, most recently {latest}"
    return "No earlier refunds"
