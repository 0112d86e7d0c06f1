"""Renewals that a customer may take back by cancelling, where a lead's rule allows it."""

from datetime import datetime, timedelta

from billing.account import Account, PaymentEntry, SubscriptionEntry
from billing.accounts.settlement import Settlement, describe_import_problems
from billing.findings.base import Finding
from billing.models import Payment, Reason
from core.formats import day
from core.money import Money

DAY = timedelta(days=1)


def find_renewals(
    account: Account, others: list[Finding], *, at: datetime, prorated: bool
) -> list[Finding]:
    duplicates = {finding.payment.pk for finding in others if finding.original}
    findings = []
    for subscription in account.subscriptions:
        charges = [
            payment
            for payment in account.payments
            if payment.subscription_ref == subscription.external_id
            and payment.status == Payment.Status.CAPTURED
            and payment.pk not in duplicates
        ]
        if charges and (
            finding := _renewal(account, subscription, charges, at=at, prorated=prorated)
        ):
            findings.append(finding)
    return findings


def _renewal(
    account: Account,
    subscription: SubscriptionEntry,
    charges: list[PaymentEntry],
    *,
    at: datetime,
    prorated: bool,
) -> Finding | None:
    start, end = subscription.period_start, subscription.period_end
    if not (start and end and start < end):
        return None
    # The period's first charge renews it; later ones are upgrades and extras.
    charge = next((one for one in charges if start - DAY <= one.captured_at < end), None)
    began = min(filter(None, [subscription.started_at, charges[0].captured_at]))
    if charge is None or began >= start - DAY:
        return None
    share = charge.amount
    summary = f"subscription {subscription.external_id} renewed on {day(charge.captured_at)}"
    if prorated:
        days = max(round((end - start) / DAY), 1)
        unused = min(max((end - at) // DAY, 0), days)
        share = Money(charge.amount.minor * unused // days, charge.amount.currency)
        summary += f", and {unused} of its {days} days are unused"
    amount = share - charge.refunded
    if amount.minor <= 0:
        return None
    uncertainties = (
        *describe_import_problems("subscription", [subscription]),
        *Settlement(account, [charge]).find_uncertainties(),
    )
    return Finding(Reason.CANCELLED, charge, amount, summary, uncertainties, renewal=True)
