"""The input that a reply is validated against."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from approvals.annex import Source
from approvals.facts import Facts
from approvals.intents import AnyIntent, IssueRefund
from billing.processors import Processor, processor


@dataclass(frozen=True)
class ValidationContext:
    facts: Facts
    intents: Sequence[AnyIntent] = ()
    sources: Sequence[Source] = ()
    # Text whose ids and dates the reply may repeat. It supports no amount, link or claim.
    quotable_text: str = ""
    # Fetched pages. They support shipment and delivery claims only.
    page_texts: Sequence[str] = ()

    @property
    def staged_refunds(self) -> list[IssueRefund]:
        return [intent for intent in self.intents if isinstance(intent, IssueRefund)]

    @cached_property
    def policy_texts(self) -> list[str]:
        """The cited sources, followed by the terms that code enforces or prints on receipts."""
        rules, account = self.facts.rules, self.facts.account
        windows = {
            "Items can be returned": rules.return_days,
            "A return must reach the shop": rules.send_back_days,
            "Damage can be reported": rules.damaged_days,
            "A service failure can be reported": rules.service_failure_days,
        }
        for seller in account.sellers if account else ():
            windows[f"Items sold by {seller.name} can be returned"] = seller.return_days
        processor_names = {payment.processor for payment in account.payments} if account else set()
        texts = [
            *(source.text for source in self.sources),
            *(f"{subject} within {days} days." for subject, days in windows.items() if days),
            rules.return_instructions,
            *(f"A refund: {_get_arrival_text(name)}" for name in sorted(processor_names)),
        ]
        return [text for text in texts if text]


def _get_arrival_text(processor_name: str) -> str:
    try:
        return processor(processor_name).arrival
    except KeyError:
        return Processor.arrival
