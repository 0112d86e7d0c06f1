"""Code's extraction of claims. The patterns are English; the small model reads any language."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from approvals.reply_validation.amounts import AMOUNT_PATTERN, find_amounts
from approvals.reply_validation.claims import ClaimStatus, ClaimType, ObjectType, ReplyClaim
from approvals.reply_validation.dates import find_dates
from approvals.reply_validation.links import WORD_PATTERN

MAX_CLAUSE_LENGTH = 400

_ADVERBS = (
    r"(?:(?:now|just|already|also|therefore|since|then|\w+ly|gone ahead and|go ahead and) ){0,3}"
)
_WE_DID = rf"\b(?:i|we)(?:'ve| have)? {_ADVERBS}"
_WE_WILL = rf"\b(?:i|we)(?:'ll| will| shall|(?:'m| am|'re| are) going to) {_ADVERBS}(?:be )?"
_WE_ARE = rf"\b(?:i|we)(?:'m| am|'re| are) {_ADVERBS}"
_WAS = rf"(?:(?:\b(?:has|have)|'s|'ve) {_ADVERBS}been|\b(?:was|were)) {_ADVERBS}"
_IS = rf"(?:\b(?:is|are)|'s) {_ADVERBS}"
_WILL = rf"(?:\bwill|'ll) {_ADVERBS}"
_ON_ITS_WAY = rf"{_IS}on (?:its|their|the) way"
# Up to eight words of the same clause.
_GAP = r"(?:(?!(?:and|but|so|not|no|never)\b)\S*[^\s,;:] ){0,8}?"
_MONEY = r"(?:(?:the|your|a) )?(?:full )?(?:money|[$£€¥₹₩]\S+|\d\S* (?-i:[A-Z]{3}))"
_A_REFUND = r"(?:you )?(?:an?|the|your) (?:\S+ ){0,2}?refund\b"
_MONEY_BACK = rf"(?:you )?(?={_MONEY} (?:back|to your (?:\w+ )?(?:card|account|payment)))"
_A_REPLACEMENT = (
    r"(?:you |out |for )?(?:(?:an?|the|your) (?:free )?(?:replacement|exchange)|a new)\b"
)
_THE_ADDRESS = r"(?:the|your) (?:\w+ )?address"
_PASS_ON = r"(?:escalat|forward)(?:e|ed|ing)?\b|pass(?:ed|ing)? [^.!?\n]{0,40}\b(?:on|along|to)\b"
_GOODS = r"\b(?:order|parcel|package|shipment)s?\b"
_CANCELLABLE = r"\b(?:order|subscription|plan|membership)s?\b"

_PATTERN_SOURCES: dict[ClaimType, dict[ClaimStatus, list[str]]] = {
    ClaimType.REFUND: {
        ClaimStatus.COMPLETED: [
            rf"(?:{_WE_DID}|{_WAS})(?:refunded|reimbursed|(?:credited|paid|sent) back)\b",
            rf"{_WE_DID}(?:issued|processed|sent|made|given|arranged|approved) {_A_REFUND}",
            rf"{_WE_DID}(?:credited|returned|sent|put|paid|given) {_MONEY_BACK}",
            rf"{_WE_DID}reversed (?={_GAP}(?:charge|payment))",
            rf"(?:\b(?:it|that) ?|(?:\byour |(?={_MONEY})){_GAP}){_IS}refunded\b",
            rf"\brefund {_GAP}(?:{_WAS}|{_IS})(?:issued|processed|sent|made|paid|completed?)\b",
            rf"(?={_MONEY}){_GAP}{_WAS}(?:credited|returned|reversed)\b",
        ],
        ClaimStatus.IN_PROGRESS: [
            rf"\b(?:refund|money) {_GAP}(?:{_ON_ITS_WAY}|{_IS}being (?:processed|issued))",
            rf"(?={_MONEY}){_GAP}(?:{_ON_ITS_WAY}|(?:{_WILL}go|goes|{_IS}going) back)",
            rf"(?:{_WILL}be|{_IS}being) {_ADVERBS}(?:refunded|reimbursed|credited back)\b",
            rf"\byou ?{_WILL}(?:get|receive|see) (?:{_A_REFUND}|{_MONEY_BACK})",
        ],
        ClaimStatus.PROMISED: [
            rf"(?:{_WE_WILL}|{_WE_ARE})(?:refund|reimburs)(?:e|ing)?\b",
            rf"(?:{_WE_WILL}|{_WE_ARE})(?:issu|process|send|giv|arrang)(?:e|ing)? {_A_REFUND}",
            rf"(?:{_WE_WILL}|{_WE_ARE})(?:credit|return|send|pay)(?:ing)? {_MONEY_BACK}",
        ],
    },
    ClaimType.CANCELLATION: {
        ClaimStatus.COMPLETED: [
            rf"(?:{_WE_DID}|\b(?:has|have) {_ADVERBS}been {_ADVERBS})cancell?ed\b",
            rf"{_CANCELLABLE} {_GAP}(?:{_WAS}|{_IS})cancell?ed\b",
        ],
        ClaimStatus.PROMISED: [
            rf"(?:{_WE_WILL}|{_WE_ARE})cancel(?:l?ing)?\b",
            rf"{_CANCELLABLE} {_GAP}{_WILL}be cancell?ed\b",
        ],
    },
    ClaimType.RETURN: {
        ClaimStatus.COMPLETED: [
            rf"{_WE_DID}(?:started|opened|set up|arranged) (?:a|the|your) return\b",
            rf"\breturn {_WAS}(?:started|opened|set up|arranged)\b",
        ],
    },
    ClaimType.REPLACEMENT: {
        ClaimStatus.COMPLETED: [
            rf"{_WE_DID}(?:sent|ordered|arranged) {_A_REPLACEMENT}(?! (?:return|link|code|invoice))"
        ],
        ClaimStatus.IN_PROGRESS: [rf"\b(?:replacement|a new) {_GAP}{_ON_ITS_WAY}"],
        ClaimStatus.PROMISED: [
            rf"(?:{_WE_WILL}|{_WE_ARE})(?:send|ship)(?:p?ing)? (?:you |out )?(?:a|the) replacement"
        ],
    },
    ClaimType.ADDRESS_CHANGE: {
        ClaimStatus.COMPLETED: [
            rf"{_WE_DID}(?:changed|updated) {_THE_ADDRESS}",
            rf"\baddress {_GAP}has {_ADVERBS}been (?:changed|updated)\b",
        ],
        ClaimStatus.PROMISED: [rf"{_WE_WILL}(?:change|update) {_THE_ADDRESS}"],
    },
    ClaimType.ESCALATION: {
        ClaimStatus.COMPLETED: [
            rf"{_WE_DID}(?:{_PASS_ON})",
            rf"\b(?:has|have) {_ADVERBS}been (?:{_PASS_ON})",
        ],
        ClaimStatus.PROMISED: [
            rf"(?:{_WE_WILL}|{_WE_ARE})(?:{_PASS_ON})",
            rf"\b(?:colleague|our (?:\w+ )?team|manager) {_WILL}"
            r"(?:call|phone|contact|email|be in touch|get back|reach out)\b",
        ],
    },
    ClaimType.SHIPMENT: {
        ClaimStatus.COMPLETED: [
            rf"{_GOODS} {_GAP}(?:(?:{_WAS}|\b(?:has|have) {_ADVERBS})(?:shipped|dispatched)\b"
            rf"|{_IS}(?:in transit|out for delivery))"
        ],
    },
    ClaimType.DELIVERY: {
        ClaimStatus.COMPLETED: [rf"{_GOODS} {_GAP}{_WAS}delivered\b"],
        ClaimStatus.PROMISED: [rf"{_WILL}(?:arrive|be delivered)\b"],
    },
    ClaimType.RETURN_WINDOW: {
        ClaimStatus.COMPLETED: [
            r"\b(?:accepts? returns|(?:can|may) (?:be returned|return \w+(?: \w+)?)) "
            r"(?:for|within) (?:up to )?(?P<quantity>\d{1,3}) days",
            r"\b(?P<quantity>\d{1,3})[- ]day returns?\b",
        ],
    },
    ClaimType.DISCOUNT: {
        ClaimStatus.COMPLETED: [r"\b(?P<quantity>\d{1,3}) ?% (?:off|discount on) your next\b"],
    },
}
_PATTERNS = [
    (claim_type, status, re.compile(source, re.IGNORECASE))
    for claim_type, sources_by_status in _PATTERN_SOURCES.items()
    for status, sources in sources_by_status.items()
    for source in sources
]

_SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?])\s+|\n")
_CLAUSE_BOUNDARY = re.compile(
    r"[,;:](?!\d)|[()\u2013\u2014]| - |\b(?:and|but|so|because|since|which|while)\b", re.IGNORECASE
)
_CONJUNCTION = r"\b(?:if|once|when|whenever|until|unless|whether|as soon as|after|before)"
# Matches the text before a verb whose subject a conjunction or a negation governs.
_HYPOTHETICAL_SUBJECT = re.compile(
    rf"{_CONJUNCTION} (?:$|(?:it|they|you|the|your|an?|that|this|any|order)\b(?!.*\b(?:your|the) ))"
    r"|\b(?:if|whether|no(?! (?:problem|worries))|nothing|none|neither|not|cannot)\b|n't\b"
    r"|\b(?:would|should|could|may|might|must|to) $|\byou (?:say|said|mention|were told)",
    re.IGNORECASE,
)
_CONDITION = re.compile(
    rf"{_CONJUNCTION} (?:i|we|it|they|you|your|the|an?|that|this|there|order|\w+ed)\b"
    r"|\b(?:if|unless)\b|\b(?:otherwise|in that case|then|(?:up)?on receipt|provided)\b",
    re.IGNORECASE,
)
# "Half of the $300" and "your $300 order" name what was paid.
_PAID_AMOUNT_PREFIX = re.compile(
    r"(?<!refund )\b(?:of|from|on|against) (?:the|your) $", re.IGNORECASE
)
_PAID_AMOUNT_SUFFIX = re.compile(r" (?:order|is|was|remains|stays|will|has|you paid)\b")
_NEXT_AMOUNT_PREFIX = re.compile(r"[^(:;]*\b(?:and|plus) (?:a further |another |also |the )?")
_WHOLE_ORDER = re.compile(
    r"(?:refunded (?:your |the )?order(?: \S+)?"
    r"|^(?:your |the )?order \S* ?(?:has been|was|is) refunded)"
    r" in full|refunded (?:your|the) (?:whole|entire) order",
    re.IGNORECASE,
)
_DAY_OFFSETS = {"yesterday": -1, "today": 0, "tomorrow": 1}


def extract_claims(text: str, *, today: date) -> list[ReplyClaim]:
    sentences = _SENTENCE_BOUNDARY.split(text.replace("\u2019", "'"))
    claims = (claim for sentence in sentences for claim in _parse_sentence(sentence, today))
    return list(dict.fromkeys(claims))


def _parse_sentence(sentence: str, today: date) -> Iterator[ReplyClaim]:
    for claim_type, status, pattern in _PATTERNS:
        for match in pattern.finditer(sentence):
            prefix = _CLAUSE_BOUNDARY.split(sentence[: match.start()][-MAX_CLAUSE_LENGTH:])[-1]
            tail = sentence[match.end() :][:MAX_CLAUSE_LENGTH]
            suffix = _CLAUSE_BOUNDARY.split(tail)[0]
            head, clause = prefix + match[0], prefix + match[0] + suffix
            if _is_hypothetical(status, sentence, prefix, match[0]) or clause.endswith("?"):
                continue
            if _has_other_subject(claim_type, status, head):
                continue
            is_refund = claim_type == ClaimType.REFUND
            words = WORD_PATTERN.findall(AMOUNT_PATTERN.sub(" ", clause))
            quantity = match.groupdict().get("quantity")
            claim = ReplyClaim(
                text=clause.strip(),
                type=claim_type,
                status=_refine_status(status, match[0], clause),
                object_type=_parse_object_type(clause),
                object_ids=tuple(word for word in words if re.search(r"\d", word) and word[2:]),
                amounts=tuple(_find_refund_amounts(head, tail)) if is_refund else (),
                date=_parse_action_date(suffix, today),
                is_whole_payment=is_refund and bool(_WHOLE_ORDER.search(clause.strip())),
                quantities=(int(quantity),) if quantity else (),
            )
            # "It will arrive in two days" promises no date.
            if claim.date or (claim_type, status) != (ClaimType.DELIVERY, ClaimStatus.PROMISED):
                yield claim


def _is_hypothetical(status: ClaimStatus, sentence: str, prefix: str, matched_text: str) -> bool:
    if status != ClaimStatus.COMPLETED and _CONDITION.search(sentence):
        return True
    if re.match(r"(?:i|we)\b", matched_text, re.IGNORECASE):
        return bool(
            re.search(rf"(?:{_CONJUNCTION}|n't (?:say|confirm)(?: that)?) $", prefix, re.IGNORECASE)
        )
    is_present_tense = not re.search(r"\b(?:has|have|was|were|been|now)\b", matched_text)
    if is_present_tense and _CONDITION.search(sentence):
        return True
    subject = prefix if re.match(r"has|have|was|were|'", matched_text) else prefix + matched_text
    return bool(_HYPOTHETICAL_SUBJECT.search(subject) or re.search(rf"{_CONJUNCTION} $", prefix))


def _has_other_subject(claim_type: ClaimType, status: ClaimStatus, head: str) -> bool:
    """Return whether the verb is about something that `claim_type` does not cover."""
    if claim_type == ClaimType.ESCALATION:
        return bool(re.search(rf"{_GOODS} {_GAP}(?:has|have) ", head, re.IGNORECASE))
    is_about_money = bool(re.search(r"\b(?:refund|money)\b", head) or find_amounts(head))
    return (claim_type, status) == (ClaimType.DELIVERY, ClaimStatus.PROMISED) and is_about_money


def _refine_status(status: ClaimStatus, matched_text: str, clause: str) -> ClaimStatus:
    if status != ClaimStatus.COMPLETED or re.search(r"\b(?:already|earlier|previously)\b", clause):
        return status
    is_first_person = re.match(r"(?:i|we)\b", matched_text, re.IGNORECASE)
    if is_first_person and re.search(r"\b(?:just|now|gone ahead|another|further)\b", clause):
        return ClaimStatus.NEW
    return (
        ClaimStatus.RECENT if re.match(r"i(?:'ve| have)", matched_text, re.IGNORECASE) else status
    )


def _parse_object_type(clause: str) -> ObjectType:
    if not (noun := re.search(_CANCELLABLE, clause, re.IGNORECASE)):
        return ObjectType.UNSPECIFIED
    return ObjectType.ORDER if noun[0].lower().startswith("order") else ObjectType.SUBSCRIPTION


def _find_refund_amounts(head: str, tail: str) -> Iterator[str]:
    """Yield the amounts that a refund verb governs. `head` ends with the verb; `tail` follows."""
    position = 0
    for mention in find_amounts(tail):
        gap, rest = tail[position : mention.start], tail[mention.end :]
        if position:
            is_governed = _NEXT_AMOUNT_PREFIX.fullmatch(gap) and not _PAID_AMOUNT_SUFFIX.match(rest)
        else:
            is_governed = not (
                _CLAUSE_BOUNDARY.search(gap.rstrip(" :(,"))
                or _PAID_AMOUNT_PREFIX.search(head + gap)
                or rest.startswith(" order")
            )
        if not is_governed:
            break
        yield mention.text
        position = mention.end
    if not position and not re.search(r"\b(?:part\w*|half)\b", head + tail, re.IGNORECASE):
        for mention in find_amounts(head)[:1]:
            if not _PAID_AMOUNT_PREFIX.search(head[: mention.start]):
                yield mention.text


def _parse_action_date(suffix: str, today: date) -> str:
    """Return the date that directly follows the verb. A later one may belong to another noun."""
    suffix = AMOUNT_PATTERN.sub("", suffix).strip()
    if relative := re.match("|".join(_DAY_OFFSETS), suffix):
        return (today + timedelta(days=_DAY_OFFSETS[relative[0]])).isoformat()
    for mention in find_dates(suffix)[:1]:
        if re.fullmatch(r"on (?:\w+day )?(?:the )?", suffix[: mention.start]):
            return mention.text
    return ""
