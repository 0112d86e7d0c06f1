"""Photos, PDFs and text files, cut down to what a model call can carry."""

import base64
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal

from django.db.models import QuerySet

from core.compiled import compiled
from core.deadlines import ParseTimeoutError
from core.documents import decoded, pdf_pages
from core.errors import Refused
from core.text import storable
from core.values import Value
from tickets.files import IMAGE_ERRORS, PDF, convert_to_jpeg
from tickets.models import Attachment, Message

MOST_FILES = 6
MAX_LISTED_FILE_COUNT = 30
LONGEST_SIDE = 1092
MOST_PAGES = 10
LONGEST_TEXT = 20_000
LARGEST_PDF = 4_000_000
TEXT_SUFFIXES = (".txt", ".md", ".csv")

type Block = dict[str, Any]
# Values for some fields of a FileEntry.
type Fields = dict[str, str | bool]


class FileEntry(Value):
    pk: int
    name: str
    # A scan is a PDF without text, which is sent as it is.
    form: Literal["photo", "text", "scan", "unread"]
    text: str = ""
    message_id: int = 0
    # A size, count or time limit kept all or part of a readable file from the model.
    exceeds_limit: bool = False


@compiled
def _attached_to(message_ids: list[int]) -> QuerySet[Attachment]:
    attachments = Attachment.objects.filter(message__any=message_ids).order_by("-message_id", "pk")
    return attachments[: MAX_LISTED_FILE_COUNT + 1]


def load_files(messages: Sequence[Message]) -> tuple[FileEntry, ...]:
    """Those of the latest messages come first, and the rest are only named."""
    entries: list[FileEntry] = []
    for file in _attached_to([message.pk for message in messages]):
        if len(entries) == MAX_LISTED_FILE_COUNT:
            fields: Fields = {"exceeds_limit": True}
        elif sum(entry.form != "unread" for entry in entries) == MOST_FILES:
            is_text = file.name.lower().endswith(TEXT_SUFFIXES)
            fields = {"exceeds_limit": file.is_image or file.content_type == PDF or is_text}
        else:
            fields = _read_file(file)
        entry = FileEntry(pk=file.pk, message_id=file.message_id, name=file.name, form="unread")
        entries.append(entry.model_copy(update=fields))
    return tuple(entries)


def file_blocks(files: Iterable[FileEntry]) -> list[Block]:
    """Attachments never change, so a resumed or replayed run gets the same blocks."""
    return [_block(file) for file in files if file.form != "unread"]


def _read_file(file: Attachment) -> Fields:
    if file.is_image:
        # Staff can still open an image that cannot be decoded here.
        with suppress(*IMAGE_ERRORS):
            convert_to_jpeg(file.content, max_side=LONGEST_SIDE)
            return {"form": "photo"}
    elif file.content_type == PDF:
        if file.size > LARGEST_PDF:
            return {"exceeds_limit": True}
        if file.extraction is None:
            file.extraction = _extract_pdf(file.content)
            Attachment.objects.filter(pk=file.pk).update(extraction=file.extraction)
        return dict(file.extraction)
    elif file.name.lower().endswith(TEXT_SUFFIXES):
        return _read_text_file(file)
    return {}


def _read_text_file(file: Attachment) -> Fields:
    # No encoding needs more than four bytes for a character.
    if file.size > 4 * LONGEST_TEXT or len(text := decoded(bytes(file.content))) > LONGEST_TEXT:
        return {"exceeds_limit": True}
    text = storable(text)
    return {"form": "text", "text": text} if text.strip() else {}


def _extract_pdf(content: bytes | memoryview) -> Fields:
    """A failure is a result too, so that it is stored and not repeated."""
    try:
        text, page_count = pdf_pages(content, most=MOST_PAGES)
    except Refused as error:
        return {"exceeds_limit": isinstance(error, ParseTimeoutError)}
    exceeds_limit = page_count > MOST_PAGES or len(text) > LONGEST_TEXT
    if not text:
        return {"exceeds_limit": True} if exceeds_limit else {"form": "scan"}
    # Masking precedes the final slice, which could split a card number.
    text = storable(text[: 2 * LONGEST_TEXT])[:LONGEST_TEXT]
    return {"form": "text", "text": text, "exceeds_limit": exceeds_limit}


def _block(file: FileEntry) -> Block:
    if file.form == "text":
        source = {"type": "text", "media_type": "text/plain", "data": file.text}
        return {"type": "document", "source": source}
    content = Attachment.objects.values_list("content", flat=True).get(pk=file.pk)
    if file.form == "scan":
        return {"type": "document", "source": _encoded(content, PDF)}
    jpeg = convert_to_jpeg(content, max_side=LONGEST_SIDE)
    return {"type": "image", "source": _encoded(jpeg, "image/jpeg")}


def _encoded(content: bytes | memoryview, media_type: str) -> Block:
    return {"type": "base64", "media_type": media_type, "data": base64.b64encode(content).decode()}
