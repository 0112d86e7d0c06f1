"""Recognises messages that request nothing: thanks, reactions, signatures and quote headers."""

import re

from tickets.mail.quoting import DEVICE_SIGNATURE, HISTORY_RULE, split_inline_quotes
from tickets.models import Ticket
from tickets.quotations import OMISSION_MARKER, load_text_index

MAX_COURTESY_LENGTH = 400
MAX_SIGNATURE_LINE_COUNT = 6
MAX_NAME_WORD_COUNT = 6
MAX_HEADER_WORD_COUNT = 12
MAX_LOWERCASE_WORD_COUNT = 4

_THANKS_WORDS = {"thanks", "thank", "thx", "cheers", "danke", "dank", "merci", "gracias", "grazie"}
_FILLER_WORDS = {
    *("you", "so", "very", "much", "a", "lot", "many", "again", "for", "your", "the", "help"),
    *("great", "perfect", "ok", "okay", "re", "vielen", "beaucoup", "muchas"),
}
# An allowlist: a negative reaction is a complaint.
_REACTION = re.compile(
    r"[👍🙏👌🙂😊😀😃😄🎉👏🙌💖❤♥✅][👍🙏👌🙂😊😀😃😄🎉👏🙌💖❤♥✅\ufe0f\U0001f3fb-\U0001f3ff ]*"
    r"(\s*\n[^\n]{1,60} reacted via \[?Gmail\]?\s*([<(]https://\S+)?)?"
)
_CLOSING = re.compile(
    r"((best|kind|warm) )?(regards|wishes)|best|sincerely|(viele|mit freundlichen) grü(ß|ss)en?"
    r"|cordialement|saludos",
    re.IGNORECASE,
)
_CONTACT_DETAIL = re.compile(
    r"[\w.+-]{1,64}@[\w.-]+|(https?://|www\.)[\w.-]+/?|\+\d[\d ()./-]{6,20}|\(?\d{2,5}\)?"
    r"([ .-]\d{2,8}){2,4}|\b(tel|phone|mobile|fax|e-?mail|mailto|web)\b",
    re.IGNORECASE,
)
_REQUEST_WORD = re.compile(
    r"\?|\b(please|refund|cancel|return|charge|money|wrong|broken|damage|missing|urgent|stop"
    r"|bitte|stornier|rembours|annul|reembols)|\b(i|me|my|no|not|but|never|still|ps)\b",
    re.IGNORECASE,
)
_NAME_PARTICLES = {"of", "and", "at", "de", "van", "von", "der", "la"}
_ATTRIBUTION = re.compile(
    r"^(?:On|Am|Le|El|Op|Il) (?=[^\n]{0,40}\d)(?:[^\n]{1,160}\n)??[^\n]{0,160}?"
    r"\b(?:wrote|a écrit ?|escribió|ha scritto|(?:schrieb|schreef)[^\n:]{0,120}(?:\n[^\n:]{0,80})?)"
    r":$",
    re.MULTILINE,
)
_ATTRIBUTION_VERB = re.compile(r"\b(wrote|écrit|escribió|scritto|schrieb|schreef)\b")
_HEADER = re.compile(
    r"\**(from|to|cc|reply-to|sent|date|von|an|gesendet|datum|de|à|para|envoyé|enviado) ?:\**",
    re.IGNORECASE,
)
_EMPTY_SUBJECT = re.compile(r"\W*(subject|betreff|objet|asunto)(\W+(re|aw))*\W*", re.IGNORECASE)


def is_thanks(text: str) -> bool:
    """Whether `text` consists of a word of thanks and filler words only."""
    words = set(re.findall(r"\w+", text.casefold()))
    return bool(words & _THANKS_WORDS) and words <= _THANKS_WORDS | _FILLER_WORDS


def is_courtesy_reply(ticket: Ticket, text: str, quoted_text: str) -> bool:
    """`is_courtesy_only` for a message that is not yet stored on `ticket`."""
    own_text, inline_quotes = split_inline_quotes(text)
    if not is_courtesy_only(own_text, ""):
        return False
    quotes = f"{inline_quotes}\n\n{quoted_text}".strip()
    return not (quotes and has_content(load_text_index(ticket).omit_known_text(quotes)))


def is_courtesy_only(text: str, unseen_quoted_text: str) -> bool:
    """Whether a message is thanks or a positive reaction, with at most a short signature."""
    text = text.strip()
    if len(text) > MAX_COURTESY_LENGTH or has_content(unseen_quoted_text):
        return False
    if _REACTION.fullmatch(text):
        return True
    first_line, _, remainder = text.partition("\n")
    return "?" not in text and (
        is_thanks(text) or (is_thanks(first_line) and not has_content(remainder))
    )


def has_content(unseen_quoted_text: str) -> bool:
    """Whether the text has more than attribution lines, quoted headers and a short signature.

    Anything unrecognised counts as content: the cost is one model call, not a lost request.
    """
    text = "\n".join(line.lstrip("> \t").rstrip() for line in unseen_quoted_text.splitlines())
    text = _ATTRIBUTION.sub(lambda match: "" if _is_header_value(match[0]) else match[0], text)
    lines = [
        line
        for line in map(str.strip, text.replace(OMISSION_MARKER, "").splitlines())
        if line.strip("-_*=\\ ") and not _is_client_generated(line)
    ]
    return len(lines) > MAX_SIGNATURE_LINE_COUNT or not all(map(_is_signature_line, lines))


def _is_client_generated(line: str) -> bool:
    if header := _HEADER.match(line):
        return _is_header_value(line[header.end() :])
    patterns = (HISTORY_RULE, DEVICE_SIGNATURE, _EMPTY_SUBJECT)
    return len(line) < 100 and any(pattern.fullmatch(line) for pattern in patterns)


def _is_header_value(value: str) -> bool:
    """Whether `value` consists of names, addresses and a date."""
    # Some names, and the months of some languages, are in lowercase.
    max_lowercase_count = MAX_LOWERCASE_WORD_COUNT if re.search(r"@|\d:\d\d", value) else 0
    value = _ATTRIBUTION_VERB.sub("", _CONTACT_DETAIL.sub("", value))
    words = [word for word in re.findall(r"\w{3,}", value) if not word[0].isdigit()]
    return (
        len(words) <= MAX_HEADER_WORD_COUNT
        and all(map(str.isalpha, words))
        and sum(not word[0].isupper() for word in words) <= max_lowercase_count
        and not _REQUEST_WORD.search(value)
    )


def _is_signature_line(line: str) -> bool:
    """Whether `line` is a closing, or capitalised words (a name or a title) and contact details."""
    if _CLOSING.fullmatch(line.rstrip(",.!")) or is_thanks(line):
        return "?" not in line
    name = _CONTACT_DETAIL.sub("", line)
    words = [word for word in re.findall(r"\w+", name) if word not in _NAME_PARTICLES]
    return (
        len(words) <= MAX_NAME_WORD_COUNT
        and all(word.isalpha() and word[0].isupper() for word in words)
        and not any(word.isupper() and len(word) > 3 for word in words)
        and not re.search(r"[^\w\s.,&|:'\u2019()<>\[\]*/-]", name)
        and not _REQUEST_WORD.search(name)
    )
