"""Evaluates an Authentication-Results header (RFC 8601). An ambiguous one passes nobody."""

import re
from functools import cache

from publicsuffixlist import PublicSuffixList

from tickets.mail.presets import NO_SERVER_ID
from tickets.mail.reading import MAX_HEADER_CHARACTERS

# Servers repeat the envelope sender, whose quoted local part can hold any text. So a quoted string
# is one token, also inside a comment, and must end where a value or a local part ends.
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)+"(?=[\s;@)]|$)|[^\s"\\();]+|.', re.DOTALL)
_load_public_suffixes = cache(PublicSuffixList)


def is_vouched_for(address: str, header: str, server_id: str) -> bool:
    """Whether `header` bears `server_id` and has DMARC or DKIM pass for the domain of `address`."""
    clauses = _parse_clauses(header)
    if not (address and server_id and clauses):
        return False
    first_word = clauses[0][0]
    if server_id == NO_SERVER_ID:
        is_ours = first_word.startswith(("spf=", "dkim=")) or first_word == "mx.microsoft.com"
    else:
        is_ours = first_word == server_id.lower()
    dmarc_results = [words[0] for words in clauses if words[0].startswith("dmarc=")]
    if not is_ours or len(dmarc_results) > 1 or "dmarc=fail" in dmarc_results:
        return False
    return any(_is_aligned_pass(words, address) for words in clauses)


def _is_aligned_pass(words: list[str], address: str) -> bool:
    domain = address.rpartition("@")[2]
    if words[0] == "dkim=pass":
        return bool({f"header.d={domain}", f"header.i=@{domain}", f"header.i={address}"} & {*words})
    if words[0] != "dmarc=pass":
        return False
    if f"header.from={domain}" in words:
        return True
    # For a subdomain, Gmail names the parent domain whose policy it applied.
    parents = [domain[dot.end() :] for dot in re.finditer(r"\.", domain)]
    return any(
        f"header.from={parent}" in words and _load_public_suffixes().is_private(parent)
        for parent in parents
    )


def _parse_clauses(header: str) -> list[list[str]]:
    """Return each result as words, without comments and quotes, or none if it is malformed."""
    if len(header) >= MAX_HEADER_CHARACTERS:
        return []  # It was truncated, perhaps within a domain.
    clauses, comment_depth = [[""]], 0
    for token in _TOKEN.findall(header.lower()):
        words = clauses[-1]
        if token in {'"', "\\"} or (token == ")" and not comment_depth):
            return []
        if token in {"(", ")"}:
            comment_depth += 1 if token == "(" else -1
            words.append("")
        elif comment_depth:
            continue
        elif token == ";":
            clauses.append([""])
        elif token.isspace():
            words.append("")
        elif not token.startswith('"'):
            words[-1] += token
        elif words[-1].endswith("="):
            words[-1] += token[1:-1]
        else:
            return []
    if comment_depth:
        return []
    return [words for clause in clauses if (words := [word for word in clause if word])]
