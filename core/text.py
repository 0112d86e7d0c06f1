"""Outside text, made fit to store."""

import re
from typing import Any

from core.cards import mask_cards

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean(text: str) -> str:
    """Drop NUL and lone surrogates, which Postgres and the Anthropic SDK both refuse."""
    return _UNSTORABLE.sub("", text)


def cleaned(value: Any) -> Any:
    """The same for every string in a JSON value."""
    if isinstance(value, dict):
        return {clean(key): cleaned(item) for key, item in value.items()}
    if isinstance(value, list):
        return [cleaned(item) for item in value]
    return clean(value) if isinstance(value, str) else value


def storable(text: str) -> str:
    """For whatever a person wrote."""
    return mask_cards(clean(text))


def printable(text: str) -> str:
    """Without the characters that steer a terminal, or that XML refuses."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def one_line(text: str, limit: int = 255) -> str:
    return " ".join(clean(text).split())[:limit]
