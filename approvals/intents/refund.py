from collections.abc import Sequence
from typing import ClassVar, Literal, Self

from django.utils.text import capfirst

from approvals.eligibility import (
    DISCRETIONARY_RULES,
    Eligibility,
    can_refund_finding,
    evaluate_eligibility,
)
from approvals.evidence import Line, refund_evidence
from approvals.facts import Facts
from approvals.intents.base import Intent
from approvals.intents.cancel import CancelSubscription
from approvals.intents.orders import CancelOrder
from approvals.models import Action
from approvals.preconditions import build_refund_preconditions
from approvals.verdicts import Check, Tier
from billing.account import Account, PaymentEntry
from billing.accounts.settlement import Settlement, sum_compensation
from billing.allocations import AllocationType
from billing.entries import OrderEntry, find
from billing.findings.base import Finding, build_payment_key
from billing.liability import format_liable_parties
from billing.models import Payment, Reason, Refund, Source, Subscription
from billing.prices import prices_of
from billing.processors import Outcome, Processor, Result, processor
from billing.services import record_outcome, reserve_refund
from core.errors import Refused
from core.money import Money

CONNECT_WARNING = (
    "Stripe Connect shared this payment with another account. The refund comes from your balance, "
    "and reverses no transfer or application fee."
)


class IssueRefund(Intent):
    order: ClassVar[int] = 9

    kind: Literal["refund"] = "refund"
    payment_id: str
    amount: Money
    reason: Reason
    # For part of an order. With neither, it is for the payment as a whole.
    item_ids: tuple[str, ...] = ()
    fee_id: str = ""

    @classmethod
    def of(cls, finding: Finding) -> Self:
        return cls(
            payment_id=finding.payment.external_id,
            amount=finding.amount,
            reason=finding.reason,
            item_ids=finding.item_ids,
            fee_id=finding.fee_id,
        )

    def resolve_line_items(self, facts: Facts, staged: Sequence[Intent] = ()) -> Self:
        """Name the items or the fee that the refund is for, if it names none and one fits."""
        account = facts.require_account()
        payment = find(account.payments, self.payment_id)
        if self.item_ids or self.fee_id or payment is None:
            return self
        findings = [
            finding
            for finding in facts.findings
            if finding.reason == self.reason
            and can_refund_finding(payment, finding)
            and not account.is_already_refunded(finding.allocation_keys)
        ]
        candidates = [
            self.model_copy(update={"item_ids": finding.item_ids, "fee_id": finding.fee_id})
            for finding in sorted(findings, key=lambda finding: finding.amount != self.amount)
        ]
        order = account.order_of(payment)
        if order and self.reason in {Reason.SERVICE_FAILURE, Reason.GOODWILL}:
            prices = prices_of(order)
            candidates += [
                self.model_copy(update={"fee_id": fee.external_id})
                for fee in order.fee_entries
                if prices.of_fee(fee) == self.amount
                and not account.is_already_refunded([fee.allocation_key])
            ]
        return min(candidates, key=lambda refund: refund in staged, default=self)

    @property
    def target(self) -> str:
        return self.payment_id

    @property
    def slot(self) -> tuple[str, ...]:
        reason = "" if self._settles_purchase else self.reason
        return (*super().slot, reason, self.fee_id, *sorted(self.item_ids))

    @property
    def _settles_purchase(self) -> bool:
        """Whether it gives back the price of a purchase, items or a fee."""
        if self.fee_id:
            return True
        if self.reason == Reason.SERVICE_FAILURE:
            return bool(self.item_ids)
        return self.reason != Reason.DUPLICATE and self.reason not in DISCRETIONARY_RULES

    def get_affected_lines(self, facts: Facts, earlier: Sequence[Intent]) -> set[tuple[str, str]]:
        account = facts.account
        payment = find(account.payments if account else (), self.payment_id)
        if not (account and payment and payment.order_ref and self._settles_purchase):
            return set()
        if self._find_other_parts(account, earlier):
            return set()
        line_ids = [f"fee {self.fee_id}"] if self.fee_id else self.item_ids or [""]
        return {(payment.order_ref, line_id) for line_id in line_ids}

    def check(self, facts: Facts, others: Sequence[Intent]) -> Check:
        account = facts.require_account()
        payment = account.payment(self.payment_id)
        order = account.order_of(payment)
        is_cancelling = any(
            isinstance(other, CancelOrder) and other.order_id == payment.order_ref
            for other in others
        )
        eligibility = self._evaluate(facts, is_cancelling=is_cancelling)
        other_parts = self._find_other_parts(account, others)
        self._validate_amount(account, eligibility, others, other_parts)
        original = eligibility.finding.original if eligibility.finding else None
        settlement = Settlement(account, [payment, original] if original else [payment])
        tier, rule = self._get_ruling(facts, settlement, eligibility, others)
        # Parts that name no line have a key for each payment, and so share none.
        key_sharing_parts = other_parts if self.item_ids or self.fee_id else []
        return Check(
            tier=tier,
            rule=rule,
            amount=self.amount,
            on_word=eligibility.is_unverified_claim,
            part_index=sum(part.payment_id < self.payment_id for part in key_sharing_parts),
            order_pks=(order.pk,) if order and not original else (),
            preconditions=build_refund_preconditions(settlement),
            payment_pks=tuple(sorted(related.pk for related in settlement.payments)),
        )

    def _evaluate(self, facts: Facts, *, is_cancelling: bool = True) -> Eligibility:
        return evaluate_eligibility(
            facts,
            facts.require_account().payment(self.payment_id),
            self.reason,
            item_ids=self.item_ids,
            fee_id=self.fee_id,
            is_cancelling=is_cancelling,
        )

    def _find_order_refunds(self, account: Account, others: Sequence[Intent]) -> list[IssueRefund]:
        """The refunds among `others` that are for this one's order."""
        order = account.order_of(account.payment(self.payment_id))
        payment_ids = (
            {payment.external_id for payment in account.payments_for(order)} if order else ()
        )
        return [
            other
            for other in others
            if isinstance(other, IssueRefund) and other.payment_id in payment_ids
        ]

    def _find_other_parts(self, account: Account, others: Sequence[Intent]) -> list[IssueRefund]:
        """The refunds of the order's other payments that are for the same thing."""
        if self.reason == Reason.DUPLICATE and not self.fee_id:
            return []
        return [
            other
            for other in self._find_order_refunds(account, others)
            if other.payment_id != self.payment_id
            and (other.reason, other.fee_id) == (self.reason, self.fee_id)
            and sorted(other.item_ids) == sorted(self.item_ids)
        ]

    def _validate_amount(
        self,
        account: Account,
        eligibility: Eligibility,
        others: Sequence[Intent],
        other_parts: list[IssueRefund],
    ) -> None:
        payment, keys = account.payment(self.payment_id), eligibility.allocation_keys
        if self.amount.currency != payment.amount.currency:
            raise Refused(f"Payment {self.payment_id} was made in {payment.amount.currency}.")
        if self.amount.minor <= 0:
            raise Refused("A refund must be for more than nothing.")
        left = self._left_after(payment, others)
        if self.amount > left:
            raise Refused(f"Only {left} of payment {self.payment_id} is left to refund.")
        is_staged = any(
            other.slot == self.slot
            or (isinstance(other, IssueRefund) and self._has_same_payment_key(other, payment))
            for other in others
        )
        if is_staged or account.is_already_refunded(keys):
            subject = AllocationType.from_key(keys[0]) if keys else self.reason
            raise Refused(f"The {subject} behind payment {self.payment_id} is refunded only once.")
        max_amount = eligibility.max_amount
        if max_amount is None:
            return
        if max_amount.currency != self.amount.currency:
            raise Refused(f"The order of payment {self.payment_id} is in {max_amount.currency}.")
        if sum(part.amount.minor for part in (self, *other_parts)) > max_amount.minor:
            raise Refused(f"The records support no more than {max_amount}.")

    def _has_same_payment_key(self, other: IssueRefund, payment: PaymentEntry) -> bool:
        """Without an order, a service failure settles the purchase as other reasons do."""
        return (
            not payment.order_ref
            and other.payment_id == self.payment_id
            and not {self.reason, other.reason} & DISCRETIONARY_RULES.keys()
            and build_payment_key(payment, self.reason) == build_payment_key(payment, other.reason)
        )

    def _left_after(self, payment: PaymentEntry, others: Sequence[Intent]) -> Money:
        staged_total = sum(
            other.amount.minor
            for other in others
            if isinstance(other, IssueRefund) and other.payment_id == self.payment_id
        )
        return Money(max(payment.left.minor - staged_total, 0), self.amount.currency)

    def _get_ruling(
        self,
        facts: Facts,
        settlement: Settlement,
        eligibility: Eligibility,
        others: Sequence[Intent],
    ) -> tuple[Tier, str]:
        account, payment = settlement.account, settlement.subjects[0]
        if disputed := next((related for related in settlement.payments if related.disputed), None):
            return Tier.PERSON, f"Payment {disputed.external_id} is disputed."
        if eligibility.finding and eligibility.finding.renewal:
            subscription = account.subscription(payment.subscription_ref)
            ends_now = CancelSubscription(subscription_id=subscription.external_id, when="now")
            if subscription.status != Subscription.Status.CANCELLED and ends_now not in others:
                return (
                    Tier.PERSON,
                    "A renewal is refunded only with cancelling its subscription now.",
                )
        if eligibility.tier != Tier.AUTOMATIC:
            return eligibility.tier, eligibility.rule
        if payment.connect_type == Payment.ConnectType.IRREVERSIBLE:
            return Tier.APPROVAL, CONNECT_WARNING
        if not all(refund.counts for refund in payment.refund_entries):
            return Tier.APPROVAL, f"An earlier refund of payment {self.payment_id} failed."
        is_other_payment = eligibility.finding and eligibility.finding.payment.pk != payment.pk
        if is_other_payment and (uncertainties := settlement.find_uncertainties()):
            return Tier.APPROVAL, f"What is owed is uncertain: {'; '.join(uncertainties)}."
        if (order := account.order_of(payment)) and self._exceeds_order(account, order, others):
            rule = f"More than the {order.amount} of order {order.external_id} would be made good."
            return Tier.APPROVAL, rule
        return eligibility.tier, eligibility.rule

    def _exceeds_order(self, account: Account, order: OrderEntry, others: Sequence[Intent]) -> bool:
        """An order's payments may add up to more than its total, as a standing order's do."""
        if self.reason == Reason.DUPLICATE and not self.fee_id:
            return False
        staged_total = sum(
            refund.amount.minor
            for refund in (self, *self._find_order_refunds(account, others))
            if refund.reason != Reason.DUPLICATE or refund.fee_id
        )
        return staged_total + sum_compensation(account, order).minor > order.amount.minor

    def describe(self) -> str:
        return f"refund {self.amount}"

    def evidence(self, facts: Facts, earlier: Sequence[Intent]) -> list[Line]:
        account, eligibility = facts.require_account(), self._evaluate(facts)
        payment = account.payment(self.payment_id)
        left = self._left_after(payment, [*earlier, self])
        *lines, (label, refund) = refund_evidence(
            facts, payment, self.amount, self.reason, eligibility, left
        )
        if payment.connect_type == Payment.ConnectType.IRREVERSIBLE:
            lines.append(("Connect", CONNECT_WARNING))
        if self.item_ids or self.fee_id:
            refund = f"{capfirst(self._subject(account))}: {refund}"
        bearer = self._bearer(account, eligibility)
        return [*lines, (label, f"{refund}. Borne by {bearer}" if bearer else refund)]

    def details(self, facts: Facts) -> str:
        return f"Refund {self.amount} for {self._subject(facts.require_account())}"

    def _subject(self, account: Account) -> str:
        payment = account.payment(self.payment_id)
        if not (order := account.order_of(payment)) or not order.item_entries:
            return account.label(payment)
        parts = [order.item(item_id).name for item_id in dict.fromkeys(self.item_ids)]
        parts += [
            f"the {'repeated fee' if self.reason == Reason.DUPLICATE else 'fee'} “{fee.name}”"
            for fee in order.fee_entries
            if fee.external_id == self.fee_id
        ]
        return " of ".join(filter(None, [", ".join(parts), account.label(payment)]))

    def _bearer(self, account: Account, eligibility: Eligibility) -> str:
        order = account.order_of(account.payment(self.payment_id))
        return format_liable_parties(account, order, self.amount, eligibility.allocation_keys)

    def reserve(self, action: Action, facts: Facts, check: Check, *, automatic: bool) -> None:
        account = facts.require_account()
        payment = account.payment(self.payment_id)
        eligibility = self._evaluate(facts)
        finding, action.subject = eligibility.finding, self._subject(account)
        if self.reason == Reason.RETURN and check.on_word and check.tier != Tier.PERSON:
            action.instructions = "You need not send it back."
        if finding and finding.original:
            original = account.label(finding.original)
            if original == action.subject:
                action.subject = f"the second charge for {original}"
            else:
                if invoice := account.invoice_of(payment):
                    issuer = "stripe" if invoice.source == Source.STRIPE else payment.processor
                    action.follow_up = processor(issuer).describe_invoice_correction(
                        invoice, payment=payment, amount=self.amount, original_label=original
                    )
                action.subject += f", a duplicate of {original}"
        action.refund = reserve_refund(
            key=action.pk,
            payment_pk=payment.pk,
            amount=self.amount,
            reason=self.reason,
            allocation_keys=eligibility.allocation_keys,
            part_index=check.part_index,
            automatic=automatic,
            on_word=check.on_word,
            borne_by=self._bearer(account, eligibility),
        )

    def perform(self, action: Action) -> Outcome:
        return _processor(action).refund(_refund(action))

    def look_up(self, action: Action) -> Outcome | None:
        return _processor(action).find_refund(_refund(action))

    def record(self, action: Action, outcome: Outcome) -> Outcome:
        refund = _refund(action)
        record_outcome(refund, outcome)
        if refund.state == Refund.State.FAILED and outcome.result != Result.FAILED:
            return Outcome(Result.FAILED, detail="The processor reports that it failed.")
        return outcome

    def instruction(self, action: Action) -> str:
        reference = _refund(action).external_id
        return f"Refund {self.amount} of payment {self.payment_id}, with reference {reference}"

    def receipt(self, action: Action) -> str:
        refund = _refund(action)
        reference = refund.external_id + (refund.processor_ref and f" ({refund.processor_ref})")
        made = f"Refund {reference}: {self.amount} for {action.subject}."
        return f"{made} {_processor(action).arrival} {action.instructions}".strip()

    def memory(self, action: Action) -> tuple[str, str]:
        text = f"Refunded {self.amount} for {action.subject} ({self.reason.label})."
        return text, self.reason


def _refund(action: Action) -> Refund:
    assert action.refund, "The action has not been reserved."
    return action.refund


def _processor(action: Action) -> Processor:
    return processor(_refund(action).payment.processor)
