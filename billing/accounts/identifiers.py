"""Compares ids that exports and spreadsheets spell in different ways."""

import re
from functools import lru_cache

_PREFIX = re.compile(r"[a-z]+(?=[_-]|\d+$)")
# Ids from one sequence differ in length by at most this many characters.
MAX_LENGTH_DIFFERENCE = 2


@lru_cache(maxsize=4096)
def normalize_id(external_id: str) -> str:
    """Remove letter case, a leading `#` or `'`, and leading zeros: `#004711` becomes `4711`."""
    return re.sub(r"(?<![a-z\d])0+(?=\d)", "", external_id.casefold().lstrip("#'"))


def is_same_id(first_id: str, second_id: str) -> bool:
    """Whether both ids are non-empty and equal after normalization."""
    return bool(first_id and second_id) and normalize_id(first_id) == normalize_id(second_id)


def are_distinct_ids(first_id: str, second_id: str) -> bool:
    """Whether both ids are non-empty and unequal after normalization."""
    return bool(first_id and second_id) and not is_same_id(first_id, second_id)


def extract_ids(text: str) -> set[str]:
    """The normalized words of `text` that contain a digit, and so may be ids."""
    words = re.findall(r"[\w-]+", text)
    return {normalize_id(word) for word in words if any(map(str.isdigit, word))}


def have_same_format(first_id: str, second_id: str) -> bool:
    """Two ids of different formats, such as `ch_1` and `pi_9`, may identify one record."""
    first_id, second_id = normalize_id(first_id), normalize_id(second_id)
    return (
        _get_prefix(first_id) == _get_prefix(second_id)
        and abs(len(first_id) - len(second_id)) <= MAX_LENGTH_DIFFERENCE
    )


def _get_prefix(normalized_id: str) -> str:
    match = _PREFIX.match(normalized_id)
    return match[0] if match else ""
