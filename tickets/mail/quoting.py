"""Locates quotations and signatures in a message. Nothing here discards text."""

import re
from itertools import groupby

HISTORY_RULE = re.compile(
    r"-{2,} ?(original message|ursprüngliche nachricht) ?-{2,}", re.IGNORECASE
)
DEVICE_SIGNATURE = re.compile(
    r"(sent from my|get outlook for|von meinem|envoyé de mon) \[?"
    r"(iphone|ipad|ios|android|mac|windows|(samsung )?galaxy|pixel|blackberry|mobile|phone)"
    r"( (smart)?phone| device| gesendet)?"
    r"(\.|\]? ?[<(]https://aka\.ms/\w+[>)])?",
    re.IGNORECASE,
)
MAX_SIGNATURE_LINE_COUNT = 10

_FORWARD = re.compile(r"- ?forwarded message ?-|begin forwarded message:", re.IGNORECASE)
_FORWARD_SUBJECT = re.compile(r"\s*(fwd?|wg|tr|rv)\s*:", re.IGNORECASE)
_HISTORY_FROM = re.compile(r"\**(from|von|de|van|da) ?:\** ", re.IGNORECASE)
_HISTORY_DATE = re.compile(
    r"\**(sent|date|gesendet|envoyé|enviado|verzonden|inviato) ?:", re.IGNORECASE
)
_ATTRIBUTION = re.compile(r"(wrote|schrieb.*|a écrit ?|escribió|schreef.*|ha scritto):$")
_ATTRIBUTION_START = re.compile(r"(On|Am|Le|El|Op|Il) .*\d")
_ANSWERS_BELOW = re.compile(r"\b(below|inline|in-line|in red|in bold)\b", re.IGNORECASE)


def split_quoted_text(text: str, *, subject: str) -> tuple[str, str]:
    """Split `text` before the quoted history and signature that end it.

    A forward is not split, and quotations that are followed by an answer stay in the first part.
    """
    lines = _normalize_whitespace(text).splitlines()
    index = len(lines) if _FORWARD_SUBJECT.match(subject) else _find_fold_index(lines)
    own_text, quoted_text = "\n".join(lines[:index]).strip(), "\n".join(lines[index:]).strip()
    return (own_text, quoted_text) if own_text else (quoted_text, "")


def split_blocks(text: str) -> list[tuple[bool, str]]:
    """Return (is_quoted, block) pairs whose blocks, joined by newlines, equal `text`."""
    lines = text.split("\n")
    history_index = _find_unmarked_history(lines)
    flags = [line.startswith(">") or index >= history_index for index, line in enumerate(lines)]
    for index, line in enumerate(lines):
        if line.startswith(">") and index and not flags[index - 1]:
            start = _find_attribution(lines, index)
            flags[start:index] = [True] * (index - start)
    return [
        (is_quoted, "\n".join(line for _, line in group))
        for is_quoted, group in groupby(zip(flags, lines, strict=True), key=lambda pair: pair[0])
    ]


def split_inline_quotes(text: str) -> tuple[str, str]:
    """Return the sender's own words, and the quotations among them."""
    blocks = split_blocks(text)
    own_text = "\n".join(block for is_quoted, block in blocks if not is_quoted)
    return own_text.strip(), "\n\n".join(block for is_quoted, block in blocks if is_quoted)


def _normalize_whitespace(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.splitlines())).strip()


def _find_fold_index(lines: list[str]) -> int:
    end = _find_unmarked_history(lines)
    if end < len(lines):
        above = "\n".join(lines[:end]).rstrip("\n _-")
        # The sender points at what follows, so it is part of the request.
        if _FORWARD.search(lines[end]) or above.endswith(":") or _ANSWERS_BELOW.search(above):
            return len(lines)
        end = len(above.splitlines())
    # Clients put the signature either below or above the quotation.
    return _find_signature(lines, _find_final_quotation(lines, _find_signature(lines, end)))


def _find_unmarked_history(lines: list[str]) -> int:
    """Return the index of a forward marker or an Outlook-style header block, or `len(lines)`."""
    for index, line in enumerate(lines):
        is_header_block = _HISTORY_FROM.match(line) and any(
            map(_HISTORY_DATE.match, lines[index + 1 : index + 4])
        )
        is_forward = not line.startswith(">") and _FORWARD.search(line)
        if is_header_block or is_forward or HISTORY_RULE.match(line.strip()):
            return index
    return len(lines)


def _find_final_quotation(lines: list[str], end: int) -> int:
    """Return the index of the `>` block that ends `lines[:end]`, or `end`."""
    start = end
    while start and (not lines[start - 1] or lines[start - 1].startswith(">")):
        start -= 1
    return _find_attribution(lines, start) if any(lines[start:end]) else end


def _find_attribution(lines: list[str], end: int) -> int:
    """Return the index of the "On <date>, <name> wrote:" that ends `lines[:end]`, or `end`."""
    last = end - 1 if end and not lines[end - 1] else end
    for start in (last - 1, last - 2):  # It may be wrapped onto a second line.
        candidate = " ".join(lines[start:last])[:500] if start >= 0 else ""
        if _ATTRIBUTION_START.match(candidate) and _ATTRIBUTION.search(candidate):
            return start
    return end


def _find_signature(lines: list[str], end: int) -> int:
    """Return the index of the signature that ends `lines[:end]`, or `end`."""
    while end and (not lines[end - 1] or DEVICE_SIGNATURE.fullmatch(lines[end - 1])):
        end -= 1
    tail = range(max(end - MAX_SIGNATURE_LINE_COUNT, 0), end)
    delimiters = [index for index in tail if lines[index] == "--"]
    # Two delimiters enclose a list.
    return delimiters[0] if len(delimiters) == 1 else end
