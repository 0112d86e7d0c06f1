"""Ties a claim to a record, a staged action or a cited passage, whoever extracted it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.utils import timezone

from approvals.intents import ExchangeItems, StartReturn
from approvals.reply_validation.allowed_values import find_quantities, get_allowed_dates
from approvals.reply_validation.amounts import add_mentions, list_subset_sums, parse_amount
from approvals.reply_validation.claims import ClaimStatus, ClaimType, ObjectType, ReplyClaim
from approvals.reply_validation.context import ValidationContext
from approvals.reply_validation.dates import PartialDate, find_dates, to_partial_date
from approvals.reply_validation.events import Event, EventState, get_record_ids, list_events
from approvals.windows import return_deadline
from billing.entries import OrderEntry, find
from billing.models import Return
from core.text import one_line

# Ten business days, which is how long a refund may take to arrive.
MAX_RECENT_REFUND_AGE = timedelta(days=14)
MIN_QUOTE_LENGTH = 12
SECOND_DEADLINE_ERROR = "The receipt states the return deadline, so the reply must not state one."

_SUPPORTING_STATES = {
    ClaimStatus.NEW: {EventState.STAGED},
    ClaimStatus.RECENT: {EventState.STAGED, EventState.COMPLETED},
    ClaimStatus.COMPLETED: {EventState.STAGED, EventState.COMPLETED},
    ClaimStatus.IN_PROGRESS: set(EventState),
    ClaimStatus.ESTIMATED: set(EventState),
    ClaimStatus.PROMISED: {EventState.STAGED, EventState.PENDING, EventState.EXPECTED},
    ClaimStatus.CONDITIONAL: {EventState.STAGED, EventState.PENDING, EventState.EXPECTED},
}
_PAST_STATUSES = {ClaimStatus.NEW, ClaimStatus.RECENT, ClaimStatus.COMPLETED}
_ITEM_CLAIM_TYPES = {ClaimType.RETURN, ClaimType.REPLACEMENT}
_EVENT_DESCRIPTIONS = {
    ClaimType.REFUND: "a refund is made",
    ClaimType.CANCELLATION: "something is cancelled",
    ClaimType.RETURN: "a return is started",
    ClaimType.REPLACEMENT: "a replacement is arranged",
    ClaimType.ADDRESS_CHANGE: "an address is changed",
    ClaimType.ESCALATION: "this is passed on",
    ClaimType.SHIPMENT: "an order has shipped",
    ClaimType.DELIVERY: "an order is delivered",
}
_TRACKING_PATTERNS = {
    ClaimType.SHIPMENT: re.compile(r"shipped|dispatched|transit|deliver", re.IGNORECASE),
    ClaimType.DELIVERY: re.compile(r"delivered", re.IGNORECASE),
}


@dataclass
class ClaimVerifier:
    reply: str
    context: ValidationContext

    def get_claim_error(self, claim: ReplyClaim) -> str | None:
        """Return why `claim` is unsupported, or None if it is supported."""
        quoted = f"“{one_line(claim.text, 160)}”"
        if claim.type == ClaimType.RETURN_DEADLINE:
            if self.orders_with_staged_return:
                return SECOND_DEADLINE_ERROR
            if _matches_date(claim.date, self._list_return_deadlines()):
                return None
            return f"No record has this return deadline: {quoted}"
        if claim.type not in _EVENT_DESCRIPTIONS:
            return None if self._is_in_policy(claim) else f"No cited source supports {quoted}."
        if self._matches_events(claim) or self._is_in_other_source(claim):
            return None
        return (
            f"The reply says that {_EVENT_DESCRIPTIONS[claim.type]} ({quoted}), but no staged "
            "action or record has that object, amount, date and status."
        )

    @cached_property
    def orders_with_staged_return(self) -> list[OrderEntry]:
        account = self.context.facts.account
        return [
            order
            for intent in self.context.intents
            if isinstance(intent, StartReturn | ExchangeItems)
            and (order := find(account.orders if account else (), intent.order_id))
            and intent.comes_back(order)
        ]

    @cached_property
    def _events(self) -> list[Event]:
        return list_events(self.context)

    def _matches_events(self, claim: ReplyClaim) -> bool:
        account = self.context.facts.account
        named_ids = {object_id.lstrip("#").casefold() for object_id in claim.object_ids}
        object_ids = {
            record_id
            for record_id in (get_record_ids(account) if account and named_ids else ())
            if record_id.lstrip("#").casefold() in named_ids
        }
        events = [
            event
            for event in self._events
            if event.type == claim.type
            and event.state in _SUPPORTING_STATES[claim.status]
            and self._matches_object(claim, object_ids, event)
            and self._matches_time(claim, event, is_identified=bool(object_ids or claim.amounts))
            and (event.is_whole_payment or not claim.is_whole_payment)
        ]
        if claim.type == ClaimType.REFUND:
            return bool(events) and _matches_amounts(claim, events)
        # "Orders A and B are cancelled" needs both.
        needs_each = claim.type == ClaimType.CANCELLATION
        return bool(events) and all(
            any(object_id in event.object_ids or not event.object_ids for event in events)
            for object_id in (object_ids if needs_each else ())
        )

    def _matches_object(self, claim: ReplyClaim, object_ids: set[str], event: Event) -> bool:
        if len({claim.object_type, event.object_type} - {ObjectType.UNSPECIFIED}) > 1:
            return False
        if object_ids:
            return not event.object_ids or bool(object_ids & event.object_ids)
        return not event.is_ambiguous or any(
            re.search(rf"(?<![A-Za-z\d]){re.escape(object_id)}(?!\d)", self.reply, re.IGNORECASE)
            for object_id in event.object_ids
        )

    def _matches_time(self, claim: ReplyClaim, event: Event, *, is_identified: bool) -> bool:
        # In "the refund will arrive on Friday", the date is not that of the refund.
        is_event_date = claim.status in _PAST_STATUSES or claim.type == ClaimType.DELIVERY
        if claim.date and is_event_date and event.timestamp:
            return _matches_date(claim.date, [event.timestamp])
        if claim.status == ClaimStatus.RECENT and claim.type in _ITEM_CLAIM_TYPES:
            # A recorded one may be for another item of the order.
            return event.state == EventState.STAGED
        if (event.type, event.state) != (ClaimType.REFUND, EventState.COMPLETED):
            return True
        if is_identified and claim.status == ClaimStatus.COMPLETED:
            return True
        oldest = self.context.facts.now - MAX_RECENT_REFUND_AGE
        return event.timestamp is not None and event.timestamp >= oldest

    def _is_in_other_source(self, claim: ReplyClaim) -> bool:
        context = self.context
        if claim.type in _TRACKING_PATTERNS:
            data_texts = [source.text for source in context.sources if source.is_data]
            texts = [*context.page_texts, *data_texts]
            if claim.status in _PAST_STATUSES:
                return any(map(_TRACKING_PATTERNS[claim.type].search, texts))
            if claim.date:
                dates = {
                    value for text in texts for row in find_dates(text) for value in row.values
                }
                if claim.status == ClaimStatus.ESTIMATED:
                    dates |= set(map(to_partial_date, get_allowed_dates(context)))
                return _matches_partial_date(claim.date, dates)
        if claim.status in _PAST_STATUSES:
            return False
        # A passage supports what the shop would do, but never a promise of a specific refund.
        is_general = claim.status == ClaimStatus.CONDITIONAL or not claim.amounts
        may_quote = claim.status == ClaimStatus.CONDITIONAL or claim.type in _TRACKING_PATTERNS
        is_verbatim = bool(self._find_quoted_texts(claim.text))
        return is_verbatim or (is_general and may_quote and self._is_in_policy(claim))

    def _is_in_policy(self, claim: ReplyClaim) -> bool:
        if claim.policy_quote:
            texts = self._find_quoted_texts(claim.policy_quote)
        elif claim.quantities and claim.type == ClaimType.RETURN_WINDOW:
            texts = self.context.policy_texts
        elif claim.quantities and claim.type == ClaimType.DISCOUNT:
            texts = re.findall(r"\d+ ?%", "\n".join(self.context.policy_texts))
        else:
            return False
        return any(set(claim.quantities) <= find_quantities(text) for text in texts)

    def _find_quoted_texts(self, quote: str) -> list[str]:
        if len(quote := _normalize_text(quote)) < MIN_QUOTE_LENGTH:
            return []
        return [text for text in self.context.policy_texts if quote in _normalize_text(text)]

    def _list_return_deadlines(self) -> list[datetime]:
        facts = self.context.facts
        deadlines: list[datetime] = []
        for order in facts.account.orders if facts.account else ():
            deadlines += filter(None, (return_deadline(facts, order, item) for item in order.items))
            deadlines += [
                entry.due_at
                for entry in order.return_entries
                if entry.kind != Return.Kind.REPLACEMENT
            ]
        return deadlines


def _matches_amounts(claim: ReplyClaim, events: list[Event]) -> bool:
    """Each amount must be a sum of the refunds, or the amounts must be the parts of such a sum."""
    mentions = [mention for text in claim.amounts if (mention := parse_amount(text))]
    if len(mentions) != len(claim.amounts):
        return False
    sums = list_subset_sums(event.amount for event in events if event.amount)
    total = add_mentions(mentions)
    return bool(total and any(map(total.matches_money, sums))) or all(
        any(map(mention.matches_money, sums)) for mention in mentions
    )


def _matches_date(text: str, timestamps: Iterable[datetime]) -> bool:
    dates = {to_partial_date(timezone.localdate(timestamp)) for timestamp in timestamps}
    return _matches_partial_date(text, dates)


def _matches_partial_date(text: str, dates: set[PartialDate]) -> bool:
    return any(mention.matches_any(dates) for mention in find_dates(text))


def _normalize_text(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
