"""Maps a file's columns to a layout's, and detects ignored columns that may hold an outcome."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from billing.ledger.layouts import PAYMENT_STATUSES, Layout
from billing.models import Order, Parcel, Payment, Record
from core.errors import Refused

# Stems of words that say that money went back, in English and the larger European languages.
_REVERSAL = (
    r"refund|charge[d_ -]*back|disput|\bvoid|revers|credit[ _]note|credited|erstatt|r(ü|ue)ck(buch|"
    r"last|zahl)|gutschrift|rembours|reembols|rimbors|terugbeta|estorn|contracargo|återbeta"
)
_FAILURE = (
    r"declin|fail|reject|denied|cancel|unpaid|not[ _](paid|captured)|uncaptured|unsuccess|"
    r"insufficient|bounced|returned|expired|\berror|blocked|abgelehnt|fehl(er|geschlagen)|storn|"
    r"refus|[ée]ch(ec|ou)|annul|anulad|rechaz|fallid|recusad|rifiut|fallit|mislukt|geweigerd"
)
_RESHIPMENT = r"\bre[ -]?(ship|sent|send|deliver)|replace|reinstat|\bfound\b|ersatz"
_STATUS_HEADER = re.compile(
    r"status|statut|\bstato\b|result|r[ée]sultat|outcome|response|ergebnis|esito|success|"
    r"\b(captured|paid|settled|approved|bezahlt)$|(payment|charge|transaction) state"
)
_UNFINISHED = re.compile(r"pending|held|(on )?hold|authori[sz]ed|requires .*")
# The status of something other than the payment, or a name that may contain any word.
_UNRELATED_HEADER = re.compile(
    r"\b(e?mail|name|city|street|address|country|url|ship\w*|deliver\w*|fulfil\w*|tax|"
    r"marketing|newsletter|marital|loyalty|member\w*|customer|avs|cv[cv]|policy|refundable)\b"
)
_ABSENT_VALUE = re.compile(r"[\W0]*|no?|f(alse)?|none|null|nan|n/a|nein|non|not (refund|disput)ed")
_SUCCESS_VALUES = {"ok", "yes", "y", "true", "t", "1", "ja", "bezahlt", "erfolgreich"} | {
    word
    for word, status in PAYMENT_STATUSES.items()
    if status == "captured" and not re.search(_REVERSAL, word)
}
_OUTCOME_PATTERNS: dict[type[Record], re.Pattern[str]] = {
    Payment: re.compile(f"{_REVERSAL}|{_FAILURE}"),
    Order: re.compile(f"{_REVERSAL}|{_RESHIPMENT}"),
    Parcel: re.compile(f"{_REVERSAL}|{_RESHIPMENT}"),
}


@dataclass(frozen=True)
class ColumnOptions:
    """The user's decisions about columns, by normalized name."""

    ignored: Collection[str] = ()
    status: str | None = None


def map_columns(name: str, layout: Layout, header: list[str], options: ColumnOptions) -> list[str]:
    """Return `header` with each synonym replaced by the layout's name for that column."""
    renames = {}
    for column, synonyms in layout.synonyms.items():
        present = [word for word in synonyms if word in header and word not in options.ignored]
        if present and column not in header:
            renames[present[0]] = column
    if options.status in header and "status" in layout.columns and options.status != "status":
        renames = {old: new for old, new in renames.items() if new != "status"}
        renames |= {options.status: "status", "status": "original_status"}
    if read := set(options.ignored) & set(layout.columns) & set(header):
        raise Refused(f"{name}: column {min(read)} is a ledger column, and cannot be ignored.")
    return [renames.get(column, column) for column in header]


class OutcomeDetector:
    """Collects, row by row, the ignored columns whose header or values suggest an outcome."""

    def __init__(self, model: type[Record], columns: Collection[str]) -> None:
        self._model, self._pattern = model, _OUTCOME_PATTERNS.get(model)
        self._headers = {column: column.replace("_", " ") for column in columns if self._pattern}
        self._last_values: dict[str, str] = {}
        self.detected: list[str] = []

    def inspect_row(self, cells: Mapping[str, str]) -> None:
        for column, header in list(self._headers.items()):
            value = cells.get(column, "")
            if value != self._last_values.get(column) and self._is_outcome(header, value):
                self.detected.append(column)
                del self._headers[column]
            self._last_values[column] = value

    def _is_outcome(self, header: str, value: str) -> bool:
        assert self._pattern
        value = value.casefold().replace("_", " ")
        is_unrelated = bool(_UNRELATED_HEADER.search(header))
        is_status = bool(_STATUS_HEADER.search(header))
        if self._pattern.search(header) and not re.search("policy|refundable", header):
            return not _ABSENT_VALUE.fullmatch(value)
        if is_unrelated and not is_status:
            return False
        if self._model is Payment and not is_unrelated:
            if _UNFINISHED.fullmatch(value):
                return True
            if is_status:
                return bool(value) and value not in _SUCCESS_VALUES
        return bool(self._pattern.search(value)) and not _ABSENT_VALUE.fullmatch(value)
