"""The part of a ticket's thread that a run reads. It has the same size however long the thread."""

from datetime import datetime
from typing import Literal

from agent.attachments import FileEntry, load_files
from agent.models import Run
from agent.quotations import ModelText, load_model_texts
from core.compiled import compiled
from core.values import Value
from tickets.mail.quoting import split_inline_quotes
from tickets.models import Message, Ticket
from tickets.models.tickets import thread_of

MOST_NEW_TURNS = 20
LONGEST_NEW_TURN = 20_000
MOST_OLD_TURNS = 8
LONGEST_OLD_TURN = 1500
# Turns that are folded into the summary at one go.
MOST_AGED_TURNS = 10
MOST_LOADED = MOST_NEW_TURNS + MOST_OLD_TURNS + MOST_AGED_TURNS + 1

type Speaker = Literal["customer", "participant", "shop", "staff_note"]

SPEAKERS: dict[str, Speaker] = {"in": "customer", "out": "shop", "note": "staff_note"}


class Turn(Value):
    pk: int
    source: Speaker
    at: datetime
    text: str
    unanswered: bool
    # The folded text, without what earlier messages of the ticket hold.
    quoted_text: str = ""
    has_inline_quote: bool = False
    # Whether the quotations, inline or folded, say anything that the ticket lacks.
    has_unseen_quote: bool = False
    is_truncated: bool = False

    @property
    def is_inbound(self) -> bool:
        return self.source in ("customer", "participant")

    @property
    def own_text(self) -> str:
        return split_inline_quotes(self.text)[0] if self.has_inline_quote else self.text

    @property
    def full_text(self) -> str:
        """`text`, and the folded text if it is more than a signature and an attribution line."""
        return f"{self.text}\n{self.quoted_text}".strip() if self.has_unseen_quote else self.text


class Thread(Value):
    subject: str
    turns: tuple[Turn, ...]
    files: tuple[FileEntry, ...] = ()
    verified: bool
    # Some unanswered text did not fit. Only in briefs that 0.1.0 stored, which still replay.
    cut_short: bool = False
    has_too_many_turns: bool = False
    # Of the turns before `aged`, which are themselves waiting to be folded into it.
    summary: str = ""
    aged: tuple[Turn, ...] = ()
    has_gap: bool = False

    @property
    def new(self) -> list[Turn]:
        """The inbound turns that await an answer."""
        return [turn for turn in self.turns if turn.unanswered and turn.is_inbound]

    @property
    def asked(self) -> str:
        return "\n".join([self.subject, *(turn.full_text for turn in self.new)])

    @property
    def has_unseen_quote(self) -> bool:
        return any(turn.has_unseen_quote for turn in self.new)

    @property
    def has_staff_note(self) -> bool:
        return any(turn.source == "staff_note" and turn.unanswered for turn in self.turns)


_latest = compiled(lambda *ticket: thread_of(*ticket).reverse()[:MOST_LOADED])


def load_thread(ticket: Ticket) -> Thread:
    latest = _latest(ticket.pk, ticket.sealed_through, ticket.answered_revision)
    new = [message for message in latest if ticket.awaits(message)]
    if len(latest) == MOST_LOADED:
        new = list(ticket.unanswered().reverse()[: MOST_NEW_TURNS + 1])
    verified = _is_verified(new, latest)
    # Earlier replies may hold account data. A staff note is read only while it is unanswered,
    # because only then does the draft wait for approval.
    old = [
        message
        for message in latest
        if verified and message not in new and message.direction != Message.Direction.NOTE
    ]
    shown = new[:MOST_NEW_TURNS] + old[:MOST_OLD_TURNS]
    summary, through = _last_summary(ticket) if len(old) > MOST_OLD_TURNS else ("", 0)
    aged = [message for message in old[MOST_OLD_TURNS:] if message.pk > through]
    texts = load_model_texts(ticket, shown + aged[:MOST_AGED_TURNS])
    return Thread(
        subject=ticket.subject,
        turns=_build_turns(shown, new, texts),
        files=load_files([one for one in shown if one.direction == Message.Direction.IN]),
        verified=verified,
        has_too_many_turns=len(new) > MOST_NEW_TURNS,
        summary=summary,
        aged=_build_turns(aged[:MOST_AGED_TURNS], new, texts),
        has_gap=len(aged) > MOST_AGED_TURNS,
    )


def _is_verified(unanswered: list[Message], latest: list[Message]) -> bool:
    """Whether a run that answers the `unanswered` messages may read the customer's account."""
    if not 0 < len(unanswered) <= MOST_NEW_TURNS:
        return False
    if inbound := [message for message in unanswered if message.direction == Message.Direction.IN]:
        return all(message.verified for message in inbound)
    # Only staff notes are unanswered, as when an approver sends back the refund of a return.
    return any(message.direction == Message.Direction.IN and message.verified for message in latest)


def _last_summary(ticket: Ticket) -> tuple[str, int]:
    since = Run.objects.filter(ticket=ticket, summarised_through__gt=ticket.sealed_through)
    return since.values_list("summary", "summarised_through").last() or ("", 0)


def _build_turns(
    messages: list[Message], new: list[Message], texts: dict[int, ModelText]
) -> tuple[Turn, ...]:
    return tuple(
        _build_turn(message, texts[message.pk], is_unanswered=message in new)
        for message in sorted(messages, key=lambda message: message.pk)
    )


def _build_turn(message: Message, model_text: ModelText, *, is_unanswered: bool) -> Turn:
    max_length = LONGEST_NEW_TURN if is_unanswered else LONGEST_OLD_TURN
    text = model_text.text[:max_length]
    return Turn(
        pk=message.pk,
        source="participant" if message.is_from_participant else SPEAKERS[message.direction],
        at=message.created_at,
        text=text,
        quoted_text=model_text.quoted_text[: max_length - len(text)],
        has_inline_quote=bool(split_inline_quotes(text)[1]),
        has_unseen_quote=model_text.has_unseen_quote,
        is_truncated=len(model_text.text) + len(model_text.quoted_text) > max_length,
        unanswered=is_unanswered,
    )
