"""Links and identifiers in text."""

import re

# CJK punctuation ends a link: those scripts put no space after one.
_LINK_CHARACTER = r"[^\s<>\"\]\u3000-\u303f\uff00-\uff65]"
LINK_PATTERN = re.compile(
    rf"(?:\b[a-z]{{2,10}}://|\bwww\.){_LINK_CHARACTER}+"
    r"|\b[\w.+-]{1,64}@[\w-]+\.[\w.-]+"
    rf"|\b[\w-]{{1,63}}\.(?:com|net|org|io|co|app|dev|info|biz|xyz|ly|me|ru|example)\b{_LINK_CHARACTER}*",
    re.IGNORECASE,
)
WORD_PATTERN = re.compile(r"[^\W_]+(?:[-_/][^\W_]+)*")
_IDENTIFIER_PATTERN = re.compile(r"[A-Za-z][\w/-]*\d[\w/-]*|\d{5,}[\w/-]*", re.ASCII)


def find_links(text: str) -> list[str]:
    return [link.rstrip(".,;:!?)'*") for link in LINK_PATTERN.findall(text)]


def find_identifiers(text: str) -> list[str]:
    words = WORD_PATTERN.findall(text)
    return [word for word in words if len(word) > 3 and _IDENTIFIER_PATTERN.fullmatch(word)]
