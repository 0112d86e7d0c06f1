"""Plain rules that serve when there is no API key. They use the model's tools and always wait."""

import re
from typing import Any

from agent.brief import Brief
from agent.calls import run_calls
from agent.compact import as_json, price
from agent.conclusions import Conclusion, conclude, stopped
from agent.context import Context
from agent.models import Lap
from agent.showing import names_finding, open_findings
from agent.stops import Stop
from agent.tools import local_tools
from agent.triage import plain_triage
from billing.account import Account, PaymentEntry
from billing.findings.base import Finding
from billing.findings.orders import get_purchase_payments
from billing.models import Parcel, Reason, Refund
from billing.prices import prices_of
from core.formats import day
from core.money import Money

type Call = tuple[str, dict[str, Any]]
# A refund, and the sentence that tells of it.
type Remedy = tuple[Call, str]

ALWAYS_WAITS = "It was drafted by playbook rules, which always wait for a person."

_ABOUT_A_CHARGE = re.compile(
    r"\b(twice|double|duplicat|two |2x|second|extra|same|again|charg|bill|debit|paid|pay|invoice"
    r"|took|taken|card|statement)",
    re.IGNORECASE,
)
_ABOUT_A_REFUND = re.compile(r"\b(refund|money back|reimburs)", re.IGNORECASE)
_ABOUT_AN_ORDER = re.compile(r"\b(order|parcel|package|deliver|ship|track|arriv)", re.IGNORECASE)
_ABOUT_DAMAGE = re.compile(r"\b(damag|broken|crack|smash|shatter|dented|torn)", re.IGNORECASE)
_ASKS_FOR_NEWS = re.compile(
    r"\b(where|when|status|yet|still|waiting|track|update|news|hasn.t|haven.t|has not|have not)\b",
    re.IGNORECASE,
)
_CALLS_IT_OFF = re.compile(
    r"\b(never ?mind|my mistake|disregard|do not refund|don.t refund)", re.IGNORECASE
)


def follow_playbooks(context: Context) -> Conclusion:
    try:
        plain_triage(context)
    except Stop as stop:
        return stopped(context, stop)
    calls: list[dict[str, Any]] = [
        {"type": "tool_use", "id": f"rule_{number}", "name": name, "input": arguments}
        for number, (name, arguments) in enumerate(_choose(context.brief), 1)
    ]
    results = run_calls(context, local_tools(), calls)
    if not context.ended:
        context.summary = f"A playbook rule did not go through: {results[-1]['content']}"
    context.tape.add(
        Lap(purpose=Lap.Purpose.RULES, content=as_json(calls), results=as_json(results))
    )
    context.cautions.append(ALWAYS_WAITS)
    return conclude(context)


def _choose(brief: Brief) -> list[Call]:
    account = brief.facts.account
    if account is None:
        return _hand_off("The sender is not a verified customer, so no playbook rule applies.")
    if brief.thread.has_staff_note:
        return _hand_off("Playbook rules cannot follow a note. That takes an API key.")
    if _CALLS_IT_OFF.search(brief.asked):
        return _hand_off("The customer seems to have changed their mind.")
    remedies = [
        *_damaged_item(brief, account),
        *_lost_parcel(brief),
        *_duplicate_charge(brief, account),
    ]
    if remedies:
        calls, sentences = zip(*remedies, strict=True)
        return [*calls, _reply(account, *sentences, "We are sorry for the trouble.")]
    return (
        _refund_status(brief, account)
        or _order_status(brief, account)
        or _hand_off("No playbook rule fits this message.")
    )


def _damaged_item(brief: Brief, account: Account) -> list[Remedy]:
    if not (_ABOUT_DAMAGE.search(brief.asked) and _ABOUT_A_REFUND.search(brief.asked)):
        return []
    words = set(re.findall(r"\w{4,}", brief.asked.casefold()))
    meant = [
        (order, item)
        for order in account.orders
        for item in order.item_entries
        if order.arrival(item) and words & set(re.findall(r"\w+", item.name.casefold()))
    ]
    if len(meant) != 1 or not (
        payments := get_purchase_payments(account, meant[0][0], brief.facts.findings)
    ):
        return []
    ((order, item),) = meant
    amount = prices_of(order).of(item.units[-1:])
    said = f"We have refunded {amount} for the {item.name} of order {order.external_id}."
    return [(_refund(payments[0], amount, Reason.DAMAGED, item.external_id), said)]


def _lost_parcel(brief: Brief) -> list[Remedy]:
    lost = [one for one in open_findings(brief) if one.reason == Reason.LOST_PARCEL]
    # Someone who names another order is not asking about this one.
    meant = [one for one in lost if names_finding(brief, one) or not brief.named]
    return [
        (
            _refund(one.payment, one.amount, one.reason),
            f"Our records show that {one.summary}, so we have refunded {one.amount} for order "
            f"{one.payment.order_ref}.",
        )
        for one in meant[:1]
        if _ABOUT_AN_ORDER.search(brief.asked)
    ]


def _refund(payment: PaymentEntry, amount: Money, reason: Reason, *item_ids: str) -> Call:
    asked = {"payment_id": payment.external_id, **price(amount), "reason": reason.value}
    return "issue_refund", asked | ({"item_ids": item_ids} if item_ids else {})


def _duplicate_charge(brief: Brief, account: Account) -> list[Remedy]:
    findings = [finding for finding in open_findings(brief) if finding.reason == Reason.DUPLICATE]
    if not findings or not _ABOUT_A_CHARGE.search(brief.asked):
        return []
    if not names_finding(brief, findings[0]):
        findings = [finding for finding in findings if finding.is_proven] or findings
    return [
        (
            _refund(one.payment, one.amount, one.reason),
            f"Our records show that {_repeated(account, one)}, so we have refunded {one.amount}.",
        )
        for one in findings[:5]
        if (one.original or one.payment) == (findings[0].original or findings[0].payment)
    ]


def _repeated(account: Account, finding: Finding) -> str:
    if finding.original is None:
        return finding.summary
    first, later = account.label(finding.original), account.label(finding.payment)
    return f"{first} was paid more than once" if first == later else f"{later} repeated {first}"


def _refund_status(brief: Brief, account: Account) -> list[Call]:
    refunded = [(one, payment) for payment in account.payments for one in payment.refund_entries]
    if not (
        refunded and _ABOUT_A_REFUND.search(brief.asked) and _ASKS_FOR_NEWS.search(brief.asked)
    ):
        return []
    refund, payment = max(refunded, key=lambda pair: pair[0].created_at or pair[1].captured_at)
    if not refund.counts:
        return _hand_off(f"The customer asks after refund {refund.external_id}, which failed.")
    is_pending = refund.state == Refund.State.PENDING
    state = "is on its way" if is_pending else "was made"
    when = f" on {day(refund.created_at)}" if refund.created_at and not is_pending else ""
    news = f"Your refund of {refund.amount} for {account.label(payment)} {state}{when}."
    reference = f"Its reference is {refund.bank_ref or refund.external_id}."
    return [_reply(account, news, reference, "Banks can take 5 to 10 business days to show it.")]


def _order_status(brief: Brief, account: Account) -> list[Call]:
    if not (_ABOUT_AN_ORDER.search(brief.asked) and _ASKS_FOR_NEWS.search(brief.asked)):
        return []
    orders = [order for order in account.orders if order.external_id in brief.named]
    if not orders and not brief.named:
        orders = list(account.orders[-1:])
    if len(orders) != 1:
        return []
    (order,) = orders
    if any(parcel.status == Parcel.Status.LOST for parcel in order.parcel_entries):
        return _hand_off(f"A parcel of order {order.external_id} is marked lost.")
    parcels = [
        f"Parcel {one.external_id} was marked {one.status.label.lower()} on {day(one.updated_at)}."
        for one in order.parcel_entries
    ]
    news = f"Your order {order.external_id} of {day(order.placed_at)} is {order.status.value}."
    return [_reply(account, news, *parcels)]


def _reply(account: Account, *sentences: str) -> Call:
    greeting = f"Hello {account.name}," if account.name else "Hello,"
    return "send_reply", {"text": f"{greeting}\n\n{' '.join(sentences)}"}


def _hand_off(summary: str) -> list[Call]:
    return [("hand_off", {"summary": summary})]
