from collections.abc import Sequence
from typing import ClassVar, Literal

from approvals.evidence import Line
from approvals.facts import Facts
from approvals.intents.base import Intent
from approvals.models import Action
from approvals.verdicts import Check, Tier
from billing.ledger.statements import update_record
from billing.models import Subscription
from billing.processors import Outcome, Result, processor
from core.errors import Refused
from core.formats import day


class CancelSubscription(Intent):
    # Before any refund: one made without its cancellation would be billed again.
    order: ClassVar[int] = 0

    kind: Literal["cancel_subscription"] = "cancel_subscription"
    subscription_id: str
    when: Literal["now", "period_end"]

    @property
    def target(self) -> str:
        return self.subscription_id

    @property
    def _status(self) -> Subscription.Status:
        return Subscription.Status.CANCELLED if self.when == "now" else Subscription.Status.ENDING

    @property
    def _timing(self) -> str:
        return "now" if self.when == "now" else "at the end of its period"

    def check(self, facts: Facts, others: Sequence[Intent]) -> Check:
        subscription = facts.require_account().subscription(self.subscription_id)
        is_scheduled = self.when == "period_end" and subscription.ends_with_period
        if subscription.status == Subscription.Status.CANCELLED or is_scheduled:
            raise Refused(f"Subscription {self.subscription_id} is already cancelled.")
        return Check(
            tier=Tier.AUTOMATIC,
            rule="Customers may cancel their own subscriptions.",
            subscription_pks=(subscription.pk,),
        )

    def describe(self) -> str:
        return f"cancel {self.subscription_id} {self._timing}"

    def evidence(self, facts: Facts, earlier: Sequence[Intent]) -> list[Line]:
        subscription = facts.require_account().subscription(self.subscription_id)
        period = f"period ends {day(subscription.period_end)}" if subscription.period_end else ""
        details = ", ".join(
            filter(None, [subscription.description, period, subscription.status.label.lower()])
        )
        return [("Cancel", f"Subscription {self.subscription_id} ({details}) {self._timing}")]

    def reserve(self, action: Action, facts: Facts, check: Check, *, automatic: bool) -> None:
        subscription = facts.require_account().subscription(self.subscription_id)
        action.subscription_id = subscription.pk
        action.subject = subscription.description or subscription.external_id

    def perform(self, action: Action) -> Outcome:
        assert action.subscription, "The action has not been reserved."
        return processor(action.subscription.processor).cancel_subscription(
            action.subscription, now=self.when == "now"
        )

    def record(self, action: Action, outcome: Outcome) -> Outcome:
        if outcome.result == Result.DONE:
            running = Subscription.objects.exclude(status=Subscription.Status.CANCELLED)
            if running.filter(pk=action.subscription_id or 0).update(cancel_at=None):
                update_record(Subscription, action.subscription_id, status=self._status)
        return outcome

    def instruction(self, action: Action) -> str:
        return f"Cancel subscription {self.subscription_id} {self._timing}"

    def receipt(self, action: Action) -> str:
        state = "is cancelled" if self.when == "now" else "ends with its current period"
        return f"Your subscription ({action.subject}) {state}, and will not renew."

    def memory(self, action: Action) -> tuple[str, str]:
        return f"Cancelled subscription {self.subscription_id} ({action.subject}).", ""
