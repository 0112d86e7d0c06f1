"""Removes from customers' messages the quotations that their ticket already holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from tickets.courtesies import has_content
from tickets.mail.quoting import split_blocks, split_inline_quotes
from tickets.models import Message, Ticket
from tickets.quotations import TextIndex, get_quotable_messages

# An inline quotation up to this length is kept, to show what the next line answers.
MAX_CONTEXT_QUOTE_LENGTH = 300


@dataclass(frozen=True)
class ModelText:
    text: str
    quoted_text: str = ""
    has_unseen_quote: bool = False


def load_model_texts(ticket: Ticket, messages: Sequence[Message]) -> dict[int, ModelText]:
    """Return, by message id, what the model reads of `messages`, which are all that it may read."""
    texts = {message.pk: ModelText(message.text) for message in messages}
    quoting_messages = {
        message.pk: message
        for message in messages
        if message.direction == Message.Direction.IN
        and (message.quoted_text or split_inline_quotes(message.text)[1])
    }
    if not quoting_messages:
        return texts
    earlier_index, hidden_index = TextIndex([ticket.subject]), TextIndex()
    for pk, text, quoted_text in get_quotable_messages(ticket).filter(
        pk__lte=max(quoting_messages)
    ):
        if pk in quoting_messages:
            texts[pk] = _omit_known_quotes(quoting_messages[pk], earlier_index, hidden_index)
        earlier_index.add_text(f"{text}\n{quoted_text}")
        if pk not in texts:
            hidden_index.add_text(f"{text}\n{quoted_text}")
    return texts


def _omit_known_quotes(
    message: Message, earlier_index: TextIndex, hidden_index: TextIndex
) -> ModelText:
    quoted_text = earlier_index.omit_known_text(message.quoted_text)
    blocks, unseen_quotes = [], [quoted_text]
    for is_quoted, block in split_blocks(message.text):
        if not is_quoted:
            blocks.append(block)
            continue
        unseen_quotes.append(earlier_index.omit_known_text(block))
        # Unmarked history is left in `text` only if it is forwarded or answered in place.
        is_context = len(block) <= MAX_CONTEXT_QUOTE_LENGTH or "\n>" not in f"\n{block}"
        blocks.append(hidden_index.omit_known_text(block) if is_context else unseen_quotes[-1])
    return ModelText("\n".join(blocks), quoted_text, has_content("\n\n".join(unseen_quotes)))
