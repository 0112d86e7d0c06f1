from billing.account import Account
from billing.findings.base import Finding
from billing.findings.duplicate_charges import find_duplicate_charges
from billing.findings.orders import find_order_refunds


def detect_findings(account: Account) -> list[Finding]:
    duplicates = find_duplicate_charges(account)
    return duplicates + [
        finding
        for order in account.orders
        for finding in find_order_refunds(account, order, duplicates)
    ]
