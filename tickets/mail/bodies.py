"""Extracts the text of a parsed mail's body."""

import re
from collections import Counter
from dataclasses import dataclass
from email.message import EmailMessage
from itertools import pairwise
from typing import Any

from core.documents import decoded, html_as_text

_WORD = re.compile(r"[^\W_]+")
# Plain text and HTML converted to Markdown write these differently.
_LINK_TARGET = re.compile(r"\]\([^()\s]{1,2000}\)|<(?:https?|mailto|tel):[^<>\s]{1,2000}>")


@dataclass(frozen=True)
class Body:
    text: str = ""
    # Paragraphs that only the alternatives other than `text` have, such as a plain-text stub.
    alternative_text: str = ""


def extract_body(part: EmailMessage) -> Body:
    """Return the whole text of `part` and its descendants, in order."""
    if not part.is_multipart():
        return Body(_extract_text(part)) if is_body(part) else Body()
    children = get_children(part)
    if part.get_content_type() == "multipart/alternative":
        children.sort(key=lambda child: child.get_content_subtype() != "plain")
        return _merge_alternatives([extract_body(child) for child in children])
    bodies = [extract_body(child) for child in children]
    if part.get_content_type() == "message/rfc822":
        subjects = "".join(f"\nSubject: {child.get('Subject', '')}" for child in children)
        bodies.insert(0, Body(f"---------- Forwarded message ----------{subjects}"))
    return Body(
        "\n\n".join(body.text for body in bodies if body.text),
        "\n\n".join(body.alternative_text for body in bodies if body.alternative_text),
    )


def is_body(part: EmailMessage) -> bool:
    return part.get_content_type() in {"text/plain", "text/html"} and not part.is_attachment()


def get_children(part: EmailMessage) -> list[EmailMessage]:
    children: Any = part.get_payload()
    return list(children)


def get_content(part: EmailMessage) -> bytes:
    content: Any = part.get_payload(decode=True)
    return bytes(content or b"")


def decode_content(part: EmailMessage) -> str:
    return decoded(get_content(part), declared=part.get_content_charset() or "utf-8")


def _extract_text(part: EmailMessage) -> str:
    text = decode_content(part)
    if part.get_content_subtype() == "html":
        text = html_as_text(text)
    return text if text.strip() else ""


def _merge_alternatives(bodies: list[Body]) -> Body:
    """Prefer the first body, unless a later one says something that it lacks."""
    selected = Body()
    for body in bodies:
        if not selected.text or _list_missing_paragraphs(body.text, selected.text):
            missing_paragraphs = _list_missing_paragraphs(selected.text, body.text)
            texts = [selected.alternative_text, body.alternative_text, *missing_paragraphs]
            selected = Body(body.text, "\n\n".join(filter(None, texts)))
    return selected


def _list_missing_paragraphs(text: str, other_text: str) -> list[str]:
    """Return the paragraphs of `text` that have words or word pairs beyond `other_text`'s."""
    available, missing_paragraphs = _count_ngrams(other_text), []
    for paragraph in text.split("\n\n"):
        required = _count_ngrams(paragraph)
        if any(available[ngram] < count for ngram, count in required.items()):
            missing_paragraphs.append(paragraph)
        else:
            available.subtract(required)
    return missing_paragraphs


def _count_ngrams(text: str) -> Counter[str | tuple[str, str]]:
    words = _WORD.findall(_LINK_TARGET.sub(" ", text).casefold())
    return Counter([*words, *pairwise(words)])
