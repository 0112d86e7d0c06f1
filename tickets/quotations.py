"""Finds the parts of quoted text that repeat a ticket's earlier messages."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import batched

from django.db.models import QuerySet

from tickets.models import Message, Ticket

OMISSION_MARKER = "[…]"
# Bounds the depth of the trie, which keeps matching linear in the length of the text.
MAX_SEGMENT_WORD_COUNT = 40
# A shorter match inside a new paragraph, such as an order id in a list, is part of the new text.
MIN_OMITTED_WORD_COUNT = 6

# A CJK character, a word or a symbol. Mail clients change whitespace and punctuation.
_TOKEN = re.compile(
    r"(?P<markup>[<(]mailto:[^\s>)]{1,254}|(?i:\b(?:re|aw):))"
    r"|[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+|[^\x00-\xbf\u2000-\u206f\ufeff\w\s]"
)
_SENTENCE_BREAK = re.compile(r"\n|[.!?:][^\w\s]{0,3}\s|[\u3002\uff01\uff1f]")
_PARAGRAPH_BREAK = re.compile(r"\n[> \t]*\n|:\W{0,3}\n|^\W{0,3}:")


@dataclass
class _TrieNode:
    children: dict[str, _TrieNode] = field(default_factory=dict)
    is_terminal: bool = False


class _Tokens:
    """The words of a text, with the separator that precedes each."""

    def __init__(self, text: str) -> None:
        matches = [match for match in _TOKEN.finditer(text) if not match["markup"]]
        self.words = [match[0].casefold() for match in matches]
        self.starts = [match.start() for match in matches] + [len(text)]
        self.ends = [0] + [match.end() for match in matches]
        self.separators = [
            text[end:start] for end, start in zip(self.ends, self.starts, strict=True)
        ]

    def has_break_before(self, index: int, pattern: re.Pattern[str] = _SENTENCE_BREAK) -> bool:
        return index in (0, len(self.words)) or bool(pattern.search(self.separators[index]))


class TextIndex:
    """A set of sentences that matches them however a mail client has wrapped or marked them."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._root = _TrieNode()
        for text in texts:
            self.add_text(text)

    def add_text(self, text: str) -> None:
        tokens, start = _Tokens(text), 0
        for end in range(1, len(tokens.words) + 1):
            if tokens.has_break_before(end):
                for segment in batched(
                    tokens.words[start:end], MAX_SEGMENT_WORD_COUNT, strict=False
                ):
                    node = self._root
                    for word in segment:
                        node = node.children.setdefault(word, _TrieNode())
                    node.is_terminal = True
                start = end

    def omit_known_text(self, text: str) -> str:
        """Replace each run of indexed sentences in `text` with `OMISSION_MARKER`."""
        tokens = _Tokens(text)
        parts, offset = [], 0
        for start, end in self._find_runs(tokens):
            is_paragraph = all(
                tokens.has_break_before(index, _PARAGRAPH_BREAK) for index in (start, end)
            )
            if is_paragraph or end - start >= MIN_OMITTED_WORD_COUNT:
                parts += [text[offset : tokens.starts[start]], OMISSION_MARKER]
                trailing_punctuation = re.match(r"\S*", tokens.separators[end])
                offset = tokens.ends[end] + (
                    trailing_punctuation.end() if trailing_punctuation else 0
                )
        return "".join([*parts, text[offset:]])

    def _find_runs(self, tokens: _Tokens) -> list[tuple[int, int]]:
        """Return the word ranges that indexed sentences cover, from one break to another."""
        # For each word index that a chain of sentences reaches: the earliest start of such a chain.
        chain_starts: dict[int, int] = {}
        runs: list[tuple[int, int]] = []
        for index in range(len(tokens.words) + 1):
            if tokens.has_break_before(index):
                start = chain_starts.setdefault(index, index)
                while runs and runs[-1][1] >= start and start < index:
                    start = min(start, runs.pop()[0])
                if start < index:
                    runs.append((start, index))
            if index not in chain_starts:
                continue
            node = self._root
            for end, word in enumerate(
                tokens.words[index : index + MAX_SEGMENT_WORD_COUNT], index + 1
            ):
                if word not in node.children:
                    break
                node = node.children[word]
                if node.is_terminal:
                    chain_starts[end] = min(chain_starts.get(end, end), chain_starts[index])
        return runs


def get_quotable_messages(ticket: Ticket) -> QuerySet[Message, tuple[int, str, str]]:
    """Return (pk, text, quoted_text), sealed messages included, so that no quote reveals one."""
    messages = Message.objects.filter(ticket=ticket).exclude(direction=Message.Direction.NOTE)
    return messages.values_list("pk", "text", "quoted_text")


def load_text_index(ticket: Ticket) -> TextIndex:
    rows = get_quotable_messages(ticket) if ticket.pk else ()
    return TextIndex([ticket.subject, *(f"{text}\n{quoted_text}" for _, text, quoted_text in rows)])
