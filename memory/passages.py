"""Cuts a document into passages that the embedding model can read whole."""

import re
import textwrap
from collections.abc import Iterator

# About 200 tokens of English, and the model is meant for 256.
LONGEST = 900
_TAG = re.compile(r"\{\{.{0,500}?\}\}|\{%.{0,500}?%\}|<!--.{0,5000}?-->", re.DOTALL)
# A link that a customer could not follow keeps only its words.
_DEAD_LINK = re.compile(r"\[([^\[\]]*)\]\((?!https?://[^(){}]+\)|mailto:[^(){}]+\))[^()]*\)")


def passages_of(title: str, text: str) -> Iterator[str]:
    """Each starts with the document's title and its section's heading."""
    title, text = _TAG.sub("", title).strip(), _TAG.sub("", _DEAD_LINK.sub(r"\1", text))
    lead, *sections = re.split(r"^#{1,6} +(.+)$", text, flags=re.MULTILINE)
    found = False
    for heading, body in zip(["", *sections[::2]], [lead, *sections[1::2]], strict=True):
        label = " > ".join(dict.fromkeys(filter(None, [title, heading.strip()[:150]])))
        for piece in _packed(body.strip().removeprefix(f"{title}\n")):
            found = True
            yield f"{label}\n{piece}".strip()
    if not found:
        yield from _packed("\n".join(sections[::2]))


def _packed(body: str) -> Iterator[str]:
    piece = ""
    for sentence in _sentences(body):
        if len(piece) + len(sentence) > LONGEST:
            yield piece.strip()
            piece = ""
        piece += sentence
    if piece.strip():
        yield piece.strip()


def _sentences(body: str) -> Iterator[str]:
    for line in body.splitlines():
        line = " ".join(line.split())
        if 0 < len(line) < LONGEST // 2:
            yield f"{line}\n"
        elif line:
            parts = re.split(r"(?<=[.!?]) ", line)
            yield from (f"{one} " for part in parts for one in textwrap.wrap(part, LONGEST - 1))
