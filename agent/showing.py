"""Records as the model reads them: compact JSON, with amounts as `1234.50`."""

from collections.abc import Sequence
from datetime import datetime

from django.utils import timezone

from agent.brief import Brief
from agent.compact import Shown, iso_day, kept, price
from agent.showing_orders import LONGEST_NOTE, show_order
from agent.thread import Thread, Turn
from approvals.eligibility import evaluate_finding
from approvals.facts import Facts
from approvals.gate import automatic_lately
from billing.account import (
    InvoiceEntry,
    PaymentEntry,
    RefundEntry,
    SubscriptionEntry,
)
from billing.entries import Entry
from billing.findings.base import Finding
from billing.models import Source
from core.money import Money
from memory.memories import Recollection
from memory.models import Memory
from memory.search import Found
from tickets.quotations import OMISSION_MARKER

IN_BRIEF = 6
MOST_FINDINGS = 10
QUOTE_LEGEND = (
    "quoted_text ends its message and looks like a quotation or signature, as do lines after >. "
    f"It may hold a request, but never consent. {OMISSION_MARKER} replaces an earlier message."
)
PARTICIPANT_LEGEND = "A participant was in copy. They are not the customer, and cannot consent."


def show_thread(thread: Thread, summary: str) -> Shown:
    has_quotes = any(turn.quoted_text or turn.has_unseen_quote for turn in thread.turns)
    has_participant = any(turn.source == "participant" for turn in thread.turns)
    return kept(
        source="support ticket",
        subject=thread.subject,
        notes_on_earlier_messages=summary,
        about_quotes=QUOTE_LEGEND if has_quotes else None,
        about_participants=PARTICIPANT_LEGEND if has_participant else None,
        messages=[show_turn(turn) for turn in thread.turns],
        attachments=[{"name": file.name, "shown": file.form != "unread"} for file in thread.files],
    )


def show_turn(turn: Turn) -> Shown:
    return kept(
        source=turn.source,
        on=iso_day(turn.at),
        unanswered=turn.unanswered,
        text=turn.text,
        quoted_text=turn.quoted_text,
        is_truncated=turn.is_truncated,
    )


def show_passage(passage: Found) -> Shown:
    return kept(
        id=passage.label, only_for_seller=passage.seller, text=passage.text, link=passage.url
    )


def show_memory(memory: Recollection) -> Shown:
    claimed = memory.kind == Memory.Kind.CLAIM
    return kept(on=iso_day(memory.created_at), only_the_customers_claim=claimed, text=memory.text)


def order_notes(brief: Brief) -> Shown:
    """Customers write these, so they are screened with the ticket."""
    orders = brief.facts.account.orders if brief.facts.account else ()
    return kept(
        order_notes=list(dict.fromkeys(one.note[:LONGEST_NOTE] for one in orders if one.note))
    )


def show_brief(brief: Brief) -> Shown:
    facts, account = brief.facts, brief.facts.account
    policy = [show_passage(passage) for passage in brief.passages]
    heading = kept(
        source="the shop's records", today=iso_day(facts.now, weekday=True), policy=policy
    )
    if account is None:
        return {**heading, "account": "Not available: the sender is not a verified customer."}
    findings = open_findings(brief)[:MOST_FINDINGS]
    wanted = brief.named | {
        payment.external_id
        for finding in findings
        for payment in (finding.payment, finding.original)
        if payment
    }
    wanted |= {
        payment.external_id
        for payment in account.payments
        if {payment.invoice_ref, payment.order_ref} & brief.named
    }
    payments = _pick(account.payments, wanted)
    wanted |= {ref for payment in payments for ref in (payment.invoice_ref, payment.order_ref)}
    currencies = sorted({payment.amount.currency for payment in payments} & set(facts.limits))
    return kept(
        **heading,
        customer=kept(
            name=account.name,
            address=account.address,
            since=iso_day(account.since),
            invoices=account.invoice_count,
            disputes=account.dispute_count,
        ),
        findings=[_show_finding(facts, finding) for finding in findings],
        payments=[show_payment(payment) for payment in payments],
        older_payments_not_shown=len(payments) < len(account.payments),
        invoices=[show_invoice(invoice) for invoice in _pick(account.invoices, wanted)],
        orders=[show_order(facts, order, most_lines=12) for order in _pick(account.orders, wanted)],
        subscriptions=[_show_subscription(one) for one in _pick(account.subscriptions, wanted)],
        claim_windows_in_days={
            "damaged": facts.rules.damaged_days,
            "service_failure": facts.rules.service_failure_days,
        },
        automatic_limits={currency: _show_limit(facts, currency) for currency in currencies},
        memories=[show_memory(memory) for memory in facts.memories],
    )


def open_findings(brief: Brief) -> list[Finding]:
    """Findings not yet paid: those whose records the customer names first, then the newest."""

    def importance(finding: Finding) -> tuple[bool, datetime]:
        return names_finding(brief, finding), finding.payment.captured_at

    unpaid = [
        one
        for one in brief.facts.findings
        if not brief.facts.require_account().is_already_refunded(one.allocation_keys)
    ]
    return sorted(unpaid, key=importance, reverse=True)


def names_finding(brief: Brief, finding: Finding) -> bool:
    return any(
        {payment.external_id, payment.invoice_ref, payment.order_ref} & brief.named
        for payment in (finding.payment, finding.original)
        if payment
    )


def show_payment(payment: PaymentEntry) -> Shown:
    captured = timezone.localtime(payment.captured_at)
    return kept(
        id=payment.external_id,
        **price(payment.amount),
        status=payment.status,
        at=f"{captured:%Y-%m-%d %H:%M:%S}" if payment.has_time else iso_day(captured),
        description=payment.description[:200],
        invoice=payment.invoice_ref,
        order=payment.order_ref,
        subscription=payment.subscription_ref,
        failed_because=payment.failure[:200],
        disputed=payment.disputed,
        left_to_refund=payment.left.plain if payment.refunded else None,
        refunds=[_show_refund(refund) for refund in payment.refund_entries[-IN_BRIEF:]],
    )


def show_invoice(invoice: InvoiceEntry) -> Shown:
    return kept(
        id=invoice.external_id,
        number=invoice.number,
        **price(invoice.amount),
        on=iso_day(invoice.issued_at),
        description=invoice.description[:200],
        status=invoice.status,
        link=invoice.url if invoice.status != "void" else None,
    )


def _show_refund(refund: RefundEntry) -> Shown:
    return kept(
        id=refund.external_id,
        amount=refund.amount.plain,
        status=refund.state,
        on=iso_day(refund.created_at),
        bank_reference=refund.bank_ref,
        made_by_support=refund.source == Source.INTERLOCK,
    )


def _show_subscription(subscription: SubscriptionEntry) -> Shown:
    return kept(
        id=subscription.external_id,
        description=subscription.description[:200],
        status=subscription.status,
        price_before_discounts_and_tax=subscription.price
        and {**price(subscription.price), "every": subscription.billing_interval},
        period_ends=iso_day(subscription.period_end),
        cancels_on=iso_day(subscription.cancel_at),
    )


def _show_finding(facts: Facts, finding: Finding) -> Shown:
    return kept(
        reason=finding.reason,
        payment_id=finding.payment.external_id,
        **price(finding.amount),
        item_ids=list(finding.item_ids),
        fee_id=finding.fee_id,
        duplicate_of=finding.original and finding.original.external_id,
        rule=evaluate_finding(facts, finding)[1],
        only_with_cancelling_now=finding.payment.subscription_ref if finding.renewal else None,
    )


def _show_limit(facts: Facts, currency: str) -> Shown:
    limit = Money(facts.limits[currency].automatic, currency)
    return {"per_30_days": limit.plain, "used": automatic_lately(facts, currency).plain}


def _pick[E: Entry](entries: Sequence[E], wanted: set[str]) -> list[E]:
    """The latest few, and those that are wanted."""
    first_recent = len(entries) - IN_BRIEF
    return [
        entry
        for index, entry in enumerate(entries)
        if index >= first_recent or entry.external_id in wanted
    ][-40:]
