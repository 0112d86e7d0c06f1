"""Detects a program that answers each of our mails and does not mark its own as automatic."""

import re
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from tickets.models import Message
from tickets.replying import MOST_UNATTENDED_MAILS_A_DAY, get_unattended_mails

# Up to this many unattended mails a day, nobody is suspected.
MAX_LOOP_MAIL_COUNT = 5
# The inbound messages that must fit a pattern, including the new one.
PATTERN_LENGTH = 3
MAX_ROBOT_DELAY = timedelta(minutes=2)
MIN_WORD_OVERLAP = 0.8


def is_suspected_loop(
    address: str, text: str, *, reply_address: str, starts_ticket: bool, is_verified_customer: bool
) -> bool:
    """Whether a new message from `address` continues a pattern that people do not follow.

    Either it repeats the same words, or it opens yet another ticket just after our last mail.
    `reply_address` differs from `address` for a participant.
    """
    sent_times = [sent_at for _, sent_at in get_unattended_mails(reply_address)]
    if len(sent_times) < MAX_LOOP_MAIL_COUNT:
        return False
    inbound = Message.objects.filter(
        ticket__contact=reply_address, address=address, direction=Message.Direction.IN
    )
    previous = list(inbound.reverse()[: PATTERN_LENGTH - 1])
    if len(previous) < PATTERN_LENGTH - 1:
        return False
    if all(_has_same_words(text, message.text) for message in previous):
        # A customer's autoresponder is set off by our answer to a request in other words.
        # Without such a request, it is the customer who repeats themselves.
        return not is_verified_customer or _has_other_request(inbound, text)
    if is_verified_customer or not starts_ticket or any(one.revision > 1 for one in previous):
        return False
    arrival_times = [timezone.now(), *(message.created_at for message in previous)]
    return all(_is_immediate(arrived_at, sent_times) for arrived_at in arrival_times)


def _has_other_request(inbound: QuerySet[Message], text: str) -> bool:
    recent = inbound.filter(created_at__gt=timezone.now() - timedelta(days=1)).reverse()
    recent_texts = recent.values_list("text", flat=True)[:MOST_UNATTENDED_MAILS_A_DAY]
    return not all(_has_same_words(text, recent_text) for recent_text in recent_texts)


def _has_same_words(first_text: str, second_text: str) -> bool:
    """Tokens with a digit are ignored: robots number their tickets."""
    first, second = (
        set(re.findall(r"\b[^\W\d]+\b", text[:2000].casefold()))
        for text in (first_text, second_text)
    )
    return len(first & second) >= MIN_WORD_OVERLAP * len(first | second)


def _is_immediate(arrived_at: datetime, sent_times: list[datetime]) -> bool:
    return any(sent_at <= arrived_at <= sent_at + MAX_ROBOT_DELAY for sent_at in sent_times)
