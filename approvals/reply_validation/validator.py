"""Code's checks of a reply. They use no model, and run on every draft and edit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto

from django.utils import timezone

from approvals.reply_validation.allowed_values import (
    get_allowed_dates,
    get_record_amounts,
    iter_record_values,
)
from approvals.reply_validation.amounts import (
    AMOUNT_PATTERN,
    SPELLED_AMOUNT_PATTERN,
    add_mentions,
    find_amounts,
    list_subset_sums,
)
from approvals.reply_validation.claims import ClaimStatus, ClaimType, ReplyClaim
from approvals.reply_validation.context import ValidationContext
from approvals.reply_validation.dates import find_dates, to_partial_date
from approvals.reply_validation.extraction import extract_claims
from approvals.reply_validation.links import (
    LINK_PATTERN,
    WORD_PATTERN,
    find_identifiers,
    find_links,
)
from approvals.reply_validation.verifier import SECOND_DEADLINE_ERROR, ClaimVerifier
from approvals.windows import return_deadline
from billing.entries import find
from core.money import Money
from memory.models import Memory

MAX_REPLY_LENGTH = 10_000


class ViolationType(Enum):
    FORMAT = auto()
    LINK = auto()
    IDENTIFIER = auto()
    AMOUNT = auto()
    DATE = auto()
    REFUND_CLAIM = auto()
    OTHER_CLAIM = auto()


@dataclass(frozen=True)
class Violation:
    type: ViolationType
    message: str


def validate_reply(reply: str, context: ValidationContext) -> list[Violation]:
    """Return everything in `reply` that `context` does not support."""
    if len(reply) > MAX_REPLY_LENGTH:
        message = f"The reply is longer than {MAX_REPLY_LENGTH:,} characters."
        return [Violation(ViolationType.FORMAT, message)]
    facts, verifier = context.facts, ClaimVerifier(reply, context)
    record_texts = [value for value in iter_record_values(facts) if isinstance(value, str)]
    trusted_text = "\n".join([*record_texts, *(source.text for source in context.sources)])
    memory_texts = [memory.text for memory in facts.memories]
    quotable_text = "\n".join([context.quotable_text, *memory_texts, trusted_text])
    prose = LINK_PATTERN.sub(" ", reply)
    claims = extract_claims(prose, today=timezone.localdate(facts.now))
    errors_by_type = {
        ViolationType.FORMAT: _check_format(reply),
        ViolationType.LINK: _check_links(reply, trusted_text),
        ViolationType.AMOUNT: _check_amounts(prose, claims, context),
        ViolationType.IDENTIFIER: _check_identifiers(prose, quotable_text),
        ViolationType.DATE: _check_dates(prose, quotable_text, verifier),
    }
    violations = [
        Violation(violation_type, message)
        for violation_type, errors in errors_by_type.items()
        for message in errors
    ]
    violations += [
        Violation(_get_violation_type(claim), error)
        for claim in claims
        if (error := verifier.get_claim_error(claim))
    ]
    return list(dict.fromkeys(violations))


def _get_violation_type(claim: ReplyClaim) -> ViolationType:
    is_specific = claim.amounts or claim.status != ClaimStatus.PROMISED
    is_refund = claim.type == ClaimType.REFUND and is_specific
    return ViolationType.REFUND_CLAIM if is_refund else ViolationType.OTHER_CLAIM


def _check_format(reply: str) -> Iterator[str]:
    if re.search(r"\{\{|\{%", reply):
        yield "The reply holds a template tag."


def _check_links(reply: str, trusted_text: str) -> Iterator[str]:
    if links := find_links(reply):
        known_links = set(find_links(trusted_text))
        for link in links:
            if link not in known_links:
                yield f"The link {link} is not in the records."


def _check_identifiers(prose: str, quotable_text: str) -> Iterator[str]:
    if identifiers := find_identifiers(AMOUNT_PATTERN.sub(" ", prose)):
        known_words = set(WORD_PATTERN.findall(quotable_text.casefold()))
        for identifier in identifiers:
            if identifier.casefold() not in known_words:
                yield f"{identifier} is not in the records."


def _check_dates(prose: str, quotable_text: str, verifier: ClaimVerifier) -> Iterator[str]:
    if not (mentions := find_dates(prose)):
        return
    facts = verifier.context.facts
    known_dates = set(map(to_partial_date, get_allowed_dates(verifier.context)))
    known_dates |= {value for mention in find_dates(quotable_text) for value in mention.values}
    window_ends = {
        to_partial_date(timezone.localdate(deadline))
        for order in verifier.orders_with_staged_return
        for item in order.items
        if (deadline := return_deadline(facts, order, item))
    } - {to_partial_date(timezone.localdate(facts.now))}
    for mention in mentions:
        if mention.matches_any(window_ends):
            yield f"{SECOND_DEADLINE_ERROR} Leave out {mention.text}."
        elif not mention.matches_any(known_dates):
            yield f"The date {mention.text} is not in the records."


def _check_amounts(
    prose: str, claims: list[ReplyClaim], context: ValidationContext
) -> Iterator[str]:
    texts = [row.text for row in context.facts.memories if row.kind != Memory.Kind.CLAIM]
    texts += [source.text for source in context.sources]
    for spelled_amount in SPELLED_AMOUNT_PATTERN.findall(prose):
        if not any(spelled_amount in text for text in texts):
            yield f"Write {spelled_amount} in digits."
    if not (mentions := find_amounts(prose)):
        return
    refunds = [refund.amount for refund in context.staged_refunds]
    known_amounts = {
        *list_subset_sums(refunds),
        *_iter_remaining_amounts(context),
        *get_record_amounts(context.facts),
    }
    quoted_mentions = [mention for text in texts for mention in find_amounts(text)]
    data_text = " ".join(source.text for source in context.sources if source.is_data)
    data_values = set(map(Decimal, re.findall(r"(?<![\w.-])\d+(?:\.\d+)?(?![\w-])", data_text)))
    for mention in mentions:
        if not (
            any(map(mention.matches_money, known_amounts))
            or any(map(mention.matches_mention, quoted_mentions))
            or mention.values & data_values
        ):
            yield f"The amount {mention.text} is not in the records."
    # Naming the charge while refunding less reads as a promise of the whole, in any language.
    claim_totals = (add_mentions(find_amounts("; ".join(claim.amounts))) for claim in claims)
    mentions += filter(None, claim_totals)
    for index, refund in enumerate(refunds):
        others = [
            row for row in refunds[:index] + refunds[index + 1 :] if row.currency == refund.currency
        ]
        totals = {refund, *(refund + subtotal for subtotal in list_subset_sums(others))}
        if not any(mention.matches_money(total) for mention in mentions for total in totals):
            yield f"The reply names amounts, but not the {refund} that is being refunded."


def _iter_remaining_amounts(context: ValidationContext) -> Iterator[Money]:
    """Yield what is left of each payment after its staged refunds."""
    account, refunds = context.facts.account, context.staged_refunds
    for payment_id in {refund.payment_id for refund in refunds}:
        if payment := find(account.payments if account else (), payment_id):
            minor = sum(row.amount.minor for row in refunds if row.payment_id == payment_id)
            yield Money(payment.left.minor - minor, payment.amount.currency)
