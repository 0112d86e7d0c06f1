"""Refunds and cancellations at Stripe."""

from collections.abc import Callable
from typing import Any

import stripe

from billing.account import InvoiceEntry, PaymentEntry
from billing.models import Payment, Reason, Refund, Subscription
from billing.processors import Outcome, Processor, Result
from billing.stripe import refetch
from billing.stripe.amounts import to_stripe
from billing.stripe.api import calling, explain
from billing.stripe.store import ACTION_KEY, REFUND_STATES, Object
from core.errors import Refused
from core.money import Money

RESULTS = {Refund.State.SUCCEEDED: Result.DONE, Refund.State.FAILED: Result.FAILED}
# Without these, the platform pays the refund and the seller keeps the transfer.
CONNECT_PARAMS: dict[str, dict[str, bool]] = {
    Payment.ConnectType.DESTINATION: {"reverse_transfer": True},
    Payment.ConnectType.DESTINATION_WITH_FEE: {
        "reverse_transfer": True,
        "refund_application_fee": True,
    },
}


class Stripe(Processor):
    def refetch_payment(self, payment: Payment) -> None:
        refetch.refetch_payment(payment)

    def refetch_subscription(self, subscription: Subscription) -> None:
        refetch.refetch_subscription(subscription.external_id)

    def refund(self, refund: Refund) -> Outcome:
        try:
            amount = to_stripe(refund.amount)
        except Refused as error:
            return Outcome(Result.FAILED, detail=str(error))
        allocation_keys = " ".join(refund.allocations.values_list("key", flat=True))
        params: Any = {
            **_payment_named(refund),
            **CONNECT_PARAMS.get(refund.payment.connect_type, {}),
            "amount": amount,
            # Never "fraudulent", which also blocks the customer's card and address.
            "reason": "duplicate" if refund.reason == Reason.DUPLICATE else "requested_by_customer",
            "metadata": {ACTION_KEY: str(refund.key), "interlock_pays_for": allocation_keys[:500]},
        }
        with calling() as api:
            return _attempt(
                lambda: _outcome(
                    api.refunds.create(params, {"idempotency_key": str(refund.key)}).to_dict()
                )
            )

    def find_refund(self, refund: Refund) -> Outcome | None:
        params: Any = {**_payment_named(refund), "limit": 100}
        with calling() as api:
            made = refetch.every(api.refunds.list(params))
        for candidate in made:
            if (candidate.get("metadata") or {}).get(ACTION_KEY) == str(refund.key):
                return _outcome(candidate)
        return None

    def describe_invoice_correction(
        self, invoice: InvoiceEntry, *, payment: PaymentEntry, amount: Money, original_label: str
    ) -> str:
        if not invoice.external_id.startswith(
            "in_"
        ):  # The shop's own invoice, paid through Stripe.
            return super().describe_invoice_correction(
                invoice, payment=payment, amount=amount, original_label=original_label
            )
        # Stripe cannot void a paid invoice, and an unlinked credit note would pay a second time.
        return (
            f"Issue a credit note for {amount} on invoice {invoice.label}, which duplicates "
            f"{original_label}. Link it to the existing refund of {payment.external_id}: "
            "do not refund it again or credit the customer's balance"
        )

    def cancel_subscription(self, subscription: Subscription, *, now: bool) -> Outcome:
        def cancel() -> Outcome:
            if now:
                api.subscriptions.cancel(subscription.external_id)
            else:
                api.subscriptions.update(subscription.external_id, {"cancel_at_period_end": True})
            return Outcome(Result.DONE)

        with calling() as api:
            if api.subscriptions.retrieve(subscription.external_id).status == "canceled":
                return Outcome(Result.DONE)
            return _attempt(cancel)


def _payment_named(refund: Refund) -> dict[str, str]:
    external_id = refund.payment.external_id
    return {"payment_intent" if external_id.startswith("pi_") else "charge": external_id}


def _attempt(write: Callable[[], Outcome]) -> Outcome:
    try:
        return write()
    except stripe.RateLimitError, stripe.AuthenticationError:
        raise  # Turned away at the door, so it can be tried later.
    except (stripe.InvalidRequestError, stripe.CardError, stripe.PermissionError) as error:
        return Outcome(Result.FAILED, detail=explain(error))
    except stripe.StripeError as error:
        return Outcome(Result.UNKNOWN, detail=explain(error))


def _outcome(refund: Object) -> Outcome:
    state = REFUND_STATES.get(refund["status"], Refund.State.PENDING)
    why = refund.get("failure_reason") or refund.get("pending_reason") or "no reason given"
    detail = f"Stripe reports it as {refund['status']} ({why})."
    return Outcome(RESULTS.get(state, Result.PENDING), refund["id"], detail)
