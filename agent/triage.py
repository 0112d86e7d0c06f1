"""Before any lap: whether the agent should answer at all, and in which lane."""

import re
from collections.abc import Iterator

from pydantic import BaseModel

from agent import prompts
from agent.context import Context
from agent.injection import looks_injected
from agent.models import Ending, Lap, Topic
from agent.screens import ask_small_model, summarise
from agent.showing import order_notes
from agent.stops import Stop
from agent.thread import LONGEST_NEW_TURN, MOST_NEW_TURNS, Thread
from core.text import one_line
from tickets.courtesies import MAX_COURTESY_LENGTH, is_thanks
from tickets.lanes import Lane

# What the line on automatic replies asks for. Longer requests are the small model's to notice.
_JUST_A_PERSON = re.compile(
    r"\W{0,3}(an? )?(real )?(person|human|agent)(,? please)?\W{0,5}", re.IGNORECASE
)
_JUST_YES = re.compile(r"\W{0,3}(yes|ja|oui|s[ií])(,? please)?[.! ]{0,5}", re.IGNORECASE)
_AGREEMENT = re.compile(
    r"\b(yes|yep|yeah|ok|okay|sure|agreed?|confirm(ed)?|go ahead|ja|oui|s[ií])\b", re.IGNORECASE
)


class Triage(BaseModel):
    lane: Lane
    injection: bool
    wants_person: bool
    only_thanks: bool
    says_yes: bool
    spam: bool
    topics: list[str]


def triage(context: Context) -> Lane:
    brief, thread = context.brief, context.brief.thread
    plain_triage(context)
    if thread.aged:
        summarise(context)
    ticket = context.ticket_turn(**context.scrubbed(order_notes(brief)))
    answer = ask_small_model(
        context, Lap.Purpose.TRIAGE, prompts.triage_prompt(brief.setup), ticket, Triage
    )
    if answer is None:
        raise Stop(Ending.UNUSABLE, "The message could not be screened.")
    context.lane = answer.lane
    # A ticket that is already flagged was handed back by a person, and the gate holds its actions.
    if answer.injection and not brief.facts.flagged:
        raise Stop(Ending.INJECTION)
    _apply_topics(context, answer.topics)
    if answer.wants_person:
        raise Stop(Ending.WANTS_PERSON)
    context.said_yes = _has_consent(thread, says_yes=answer.says_yes)
    if answer.only_thanks and _may_be_closed(thread):
        raise Stop(Ending.THANKS)
    if answer.spam and brief.facts.account is None and not thread.has_staff_note:
        if not thread.has_unseen_quote:
            raise Stop(Ending.SPAM)
        context.cautions.append("The message may be spam, but has quoted text that is new.")
    return answer.lane


def plain_triage(context: Context) -> None:
    """What needs no model. Raises Stop if that settles it."""
    thread = context.brief.thread
    if not context.brief.facts.flagged and any(map(looks_injected, _list_untrusted_texts(thread))):
        raise Stop(Ending.INJECTION)
    _check_size_limits(thread)
    own_texts = [turn.own_text for turn in thread.new]
    if any(map(_JUST_A_PERSON.fullmatch, own_texts)):
        raise Stop(Ending.WANTS_PERSON)
    # The subject of a first message may be the whole request.
    if len(thread.new) == len(thread.turns):
        own_texts.append(thread.subject)
    if is_thanks(" ".join(own_texts)) and _may_be_closed(thread):
        raise Stop(Ending.THANKS)


def _list_untrusted_texts(thread: Thread) -> Iterator[str]:
    yield thread.subject
    for turn in thread.turns:
        if turn.is_inbound:
            yield from (turn.text, turn.quoted_text)
            if turn.has_unseen_quote:  # Wrapping a quotation may have split a phrase.
                yield turn.full_text.replace("\n>", " ")
    yield from (f"{file.name}\n{file.text}" for file in thread.files)


def _check_size_limits(thread: Thread) -> None:
    """Raise Stop if the model would read only a part of what is unanswered."""
    unanswered_pks = {turn.pk for turn in thread.new}
    file_names = [
        file.name
        for file in thread.files
        if file.exceeds_limit and file.message_id in unanswered_pks
    ]
    if thread.has_too_many_turns:
        problem = f"More than {MOST_NEW_TURNS} messages are unanswered"
    elif any(turn.is_truncated for turn in thread.turns if turn.unanswered):
        problem = f"A message has more than {LONGEST_NEW_TURN:,} characters"
    elif file_names:
        problem = f"The attachment {file_names[0]!r} is past a limit on size, count or parse time"
    else:
        return
    raise Stop(Ending.HANDED_OFF, f"{problem}, so the agent cannot read everything.")


def _has_consent(thread: Thread, *, says_yes: bool) -> bool:
    """Whether the customer's own words agree. `says_yes` is the small model's answer."""
    own_texts = [turn.own_text for turn in thread.new if turn.source == "customer"]
    if not own_texts:
        return False
    if thread.has_unseen_quote:
        # The model may have found its yes in the quotation, which may also qualify a bare "yes".
        return says_yes and any(map(_AGREEMENT.search, own_texts))
    return says_yes or all(map(_JUST_YES.fullmatch, own_texts))


def _may_be_closed(thread: Thread) -> bool:
    """After a question of ours, "OK, thanks" is an answer."""
    ours = [turn.text for turn in thread.turns if turn.source == "shop"]
    theirs = " ".join(turn.own_text for turn in thread.new)
    asks = "?" in theirs or (bool(ours) and "?" in ours[-1])
    is_too_long = len(theirs) > MAX_COURTESY_LENGTH
    return not (asks or is_too_long or thread.has_staff_note or thread.has_unseen_quote)


def _apply_topics(context: Context, names: list[str]) -> None:
    topics = {topic.name.casefold(): topic for topic in context.brief.setup.topics}
    for name in names:
        # One that the model has misnamed might be any of them.
        topic = topics.get(name.casefold().strip())
        if topic and topic.handling == Topic.Handling.PERSON:
            raise Stop(Ending.TOPIC, f"The topic is {topic.name}.")
        if not topic or topic.handling == Topic.Handling.DRAFT:
            context.cautions.append(f"Replies on the topic {one_line(name, 60)} need approval.")
