"""HTML, PDF and bytes as text."""

import json
import math
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chardet

from core import deadlines
from core.errors import Refused
from core.text import clean

_PDF_SCRIPT = Path(__file__).with_name("pdf_extraction.py")


def decoded(content: bytes, *, declared: str = "utf-8") -> str:
    from bs4 import UnicodeDammit

    encodings = _iter_encodings(content, declared)
    return clean(
        (content and UnicodeDammit(content, user_encodings=encodings).unicode_markup) or ""
    )


def _iter_encodings(content: bytes, declared: str) -> Iterator[str]:
    """Yield the encodings to try, in order. Detection runs only if the labels are wrong."""
    from bs4.dammit import EncodingDetector

    # As in browsers: text with this label often has Windows-1252's euro sign and quotation marks.
    yield "windows-1252" if declared.lower() in {"iso-8859-1", "latin1", "latin-1"} else declared
    yield EncodingDetector.find_declared_encoding(content, is_html=True) or "utf-8"
    # Without `encoding_era`, short Western text is often detected as a classic Mac OS encoding.
    yield (
        chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"] or "utf-8"
    )


def html_as_text(html: Any) -> str:
    """Convert `html`, a string or a parsed tree, to Markdown. May raise ParseTimeoutError."""
    from core.html_conversion import HtmlDocument, LinearMarkdownConverter

    try:
        with deadlines.limit_parse_time():
            return LinearMarkdownConverter().convert_soup(HtmlDocument(str(html)))
    except RecursionError:
        raise Refused("The HTML is nested too deeply.") from None


def pdf_pages(content: bytes | memoryview, *, most: int) -> tuple[str, int]:
    """Return the text of the first `most` pages, and the page count. May raise ParseTimeoutError.

    A child process does the work: PDFium is not thread-safe and cannot be interrupted, and a
    small file can decompress to any size.
    """
    timeout = deadlines.PARSE_TIMEOUT_SECONDS
    # -P keeps this directory's modules from shadowing the standard library's.
    command = [sys.executable, "-P", str(_PDF_SCRIPT), str(most), str(math.ceil(timeout) + 1)]
    try:
        result = subprocess.run(
            command, input=bytes(content), capture_output=True, timeout=timeout, check=True
        )
    except subprocess.TimeoutExpired:
        raise deadlines.ParseTimeoutError from None
    except subprocess.CalledProcessError as error:
        raise Refused("The PDF is damaged or locked.") from error
    text, page_count = json.loads(result.stdout)
    return clean(text).strip(), page_count
