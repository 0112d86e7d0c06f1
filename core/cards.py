"""Card numbers are masked before any text is stored.

One number in ten passes the Luhn check, so issuer, length, grouping and context decide too.
"""

import re
from collections.abc import Callable, Iterator

from core.deadlines import check_deadline

CONTEXT_LENGTH = 60

# Each returns those of the given numbers that identify its records. Apps register them on startup.
record_id_finders: list[Callable[[set[str]], set[str]]] = []

_SEPARATOR = r"(?:[ .\u00a0\u202f\u2013-]|&nbsp;| - |  )"
_START = re.compile(r"(?<![0-9A-Za-z/=_])[2-68][0-9]{3}")
_LAYOUTS = [
    re.compile(rf"{layout}(?![0-9A-Za-z])")
    for layout in (
        r"[0-9]{12,19}",
        rf"[0-9]{{4}}(?:{_SEPARATOR}[0-9]{{4}}){{3}}",
        rf"[0-9]{{4}}(?:{_SEPARATOR}[0-9]{{4}}){{3}}{_SEPARATOR}[0-9]{{3}}",
        rf"[0-9]{{4}}{_SEPARATOR}[0-9]{{6}}{_SEPARATOR}[0-9]{{4,5}}",
    )
]
_COMMON_CARD = re.compile(
    r"""(?=.{16}$) (?: 4                                       # Visa
                     | 5[1-5] | 222[1-9] | 22[3-9] | 2[3-6] | 27[01] | 2720  # Mastercard
                     | 6011 | 64[4-9] | 65                     # Discover
                     | 352[89] | 35[3-8]                       # JCB
                     | 62 | 220[0-4] )                         # UnionPay, Mir
      | (?=.{15}$) 3[47]                                       # American Express
    """,
    re.VERBOSE,
)
# These ranges overlap those of order ids, barcodes and tracking numbers.
_RARE_CARD = re.compile(
    r"""(?=.{13}$|.{19}$) 4                                    # Visa
      | (?=.{14,19}$) (?: 30[0-5] | 3095 | 3[5689] )           # Diners Club, JCB
      | 5[06-8] | 6                                            # Maestro, UnionPay
      | (?=.{16}$) 8[12]                                       # RuPay
    """,
    re.VERBOSE,
)
_CARD_WORD = re.compile(
    r"\b(?:cards?|cc|visa|master ?card|amex|american express|discover|diners|jcb|maestro|unionpay"
    r"|rupay|debit|cv[vc]2?|exp|expir\w+|\w*karte\w*|carte|carta|tarjeta|cartão|\w*kaart\w*)\b"
    r"|(?<![0-9/])(?:0[1-9]|1[0-2])/[0-9]{2}(?![0-9/])",  # An expiry date.
    re.IGNORECASE,
)
_LABEL_SUFFIX = r"(?:[\s:#*|=-]{1,6}(?:number|no\.?|nr\.?|code|id|is|was)){0,3}[\s:#*|=(\"'-]{1,8}"
# What directly precedes an identifier, a phone number or a decimal fraction.
_ID_PREFIX = re.compile(
    r"(?:\b(?:order|invoice|receipt|ref\.?|reference|transaction|article|item|product|sku|ean|gtin"
    r"|upc|isbn|barcode|serial|imei|phone|tel\.?|mobile|fax|id|commande|facture|pedido|factura"
    rf"|(?:bestell|rechnung|artikel)\w*){_LABEL_SUFFIX}|[#+]|[0-9]\.)\Z",
    re.IGNORECASE,
)
# The same for tracking numbers and IBANs, which are written in groups of four as cards are.
_GROUPED_ID_PREFIX = re.compile(
    rf"(?:\b(?:tracking|parcel|shipment|awb|sendung\w*){_LABEL_SUFFIX}(?:[0-9]{{4}} ){{0,4}}"
    r"|\b(?-i:[A-Z]{2}[0-9]{2} (?:[0-9A-Z]{4} ){0,4}))\Z",
    re.IGNORECASE,
)


def mask_cards(text: str) -> str:
    """Replace all but the last four digits of each card number with `*`, preserving the length."""
    matches = list(_find_cards(text))
    record_ids: set[str] = set()
    if ungrouped_numbers := {match[0] for match in matches if match[0].isdigit()}:
        record_ids = record_ids.union(*(find(ungrouped_numbers) for find in record_id_finders))
    pieces, position = [], 0
    for match in matches:
        if match[0] not in record_ids:
            start = max(position, match.start())
            end = max(start, [*re.finditer("[0-9]", match[0])][-4].start() + match.start())
            pieces += [text[position:start], re.sub("[0-9]", "*", text[start:end])]
            position = end
    return "".join([*pieces, text[position:]])


def _find_cards(text: str) -> Iterator[re.Match[str]]:
    """Yield matches in order of their start. They may overlap."""
    for start in _START.finditer(text):
        check_deadline()
        for layout in _LAYOUTS:
            if (match := layout.match(text, start.start())) and _is_card(match):
                yield match
                break


def _is_card(match: re.Match[str]) -> bool:
    digits = re.sub("[^0-9]", "", match[0])
    is_common = bool(_COMMON_CARD.match(digits))
    if not ((is_common or _RARE_CARD.match(digits)) and _passes_luhn(digits)):
        return False
    text, (start, end) = match.string, match.span()
    context_start = max(0, start - CONTEXT_LENGTH)
    has_card_word = bool(_CARD_WORD.search(text, context_start, end + CONTEXT_LENGTH // 2))
    is_grouped = digits != match[0]
    if _GROUPED_ID_PREFIX.search(text, context_start, start) or (
        not is_grouped and _ID_PREFIX.search(text, context_start, start)
    ):
        # As in "the card for this order is 4242...".
        return is_common and has_card_word
    return is_common or has_card_word or is_grouped


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number)]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
