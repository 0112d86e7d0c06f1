"""Reads policy documents from Markdown, HTML, text, PDF and JSON Lines."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from core.deadlines import limit_parse_time
from core.documents import decoded, html_as_text, pdf_pages
from core.errors import Refused
from core.html_conversion import HtmlDocument
from core.text import clean, one_line
from memory.models import Policy

SUFFIXES = (".md", ".markdown", ".html", ".htm", ".txt", ".pdf", ".jsonl")
MOST_BYTES = 100_000_000
LONGEST_TEXT = 2_000_000
MOST_PAGES = 1000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:[\w-]+ ?:.*\n)(?:.*\n){0,200}?)---[ \t]*\n")
_AROUND_THE_ARTICLE = (
    "nav, footer, aside, script, style, template, [hidden], [aria-hidden=true], "
    "[style*='display:none'], [style*='display: none']"
)


def policies_at(path: Path) -> Iterator[Policy]:
    """A document's id is its path below the folder, without the suffix."""
    if not path.exists():
        raise Refused(f"There is no file or folder {path}.")
    files = [path]
    if path.is_dir():
        found = (one for one in path.rglob("[!.~]*") if one.suffix.lower() in SUFFIXES)
        files = sorted(one for one in found if one.is_file())
        if not files:
            raise Refused(f"{path} holds no files that end in {', '.join(SUFFIXES)}.")
    for file in files:
        name = file.name if file == path else file.relative_to(path).as_posix()
        try:
            if file.stat().st_size > MOST_BYTES:
                raise Refused(f"It is over {MOST_BYTES // 10**6} MB. Split it.")
            yield from policies_in(name, file.read_bytes())
        except Refused as error:
            raise Refused(f"{file}: {error}") from error


def policies_in(name: str, content: bytes) -> Iterator[Policy]:
    key, _, suffix = name.rpartition(".")
    match f".{suffix.lower()}":
        case ".jsonl":
            yield from _json_lines(_text(content))
        case ".html" | ".htm":
            yield policy_from_html(key, content)
        case ".pdf":
            text, pages = pdf_pages(content, most=MOST_PAGES)
            if pages > MOST_PAGES or not text:
                raise Refused(f"The PDF is a scan without text, or has over {MOST_PAGES} pages.")
            yield _policy({"id": key, "text": text})
        case ".md" | ".markdown" | ".txt":
            yield _markdown(key, _text(content))
        case _:
            raise Refused(f"Only these can be read: {', '.join(SUFFIXES)}.")


@limit_parse_time()
def policy_from_html(key: str, content: bytes) -> Policy:
    page = HtmlDocument(_text(content))
    title = page.title.extract().get_text() if page.title else ""
    for element in page.select(_AROUND_THE_ARTICLE):
        element.extract()
    article = page.main or page.body or page
    return _policy({"id": key, "title": title, "text": html_as_text(article)})


def _text(content: bytes) -> str:
    return re.sub(r"\r\n?", "\n", decoded(content))


def _markdown(key: str, text: str) -> Policy:
    fields = {}
    if front := _FRONT_MATTER.match(text):
        try:
            fields = yaml.load(front[1], yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise Refused(f"Its front matter is not valid YAML: {one_line(str(error))}") from error
        text = text[front.end() :]
    return _policy({**(fields if isinstance(fields, dict) else {}), "id": key, "text": text})


def _json_lines(text: str) -> Iterator[Policy]:
    if not text.strip():
        raise Refused("It is empty.")
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                fields = json.loads(line)
                yield _policy(fields if isinstance(fields, dict) else {})
        except (ValueError, RecursionError) as error:
            raise Refused(f"Line {number} is not one JSON object.") from error
        except Refused as error:
            raise Refused(f"Line {number}: {error}") from error


def _policy(given: Mapping[str, Any]) -> Policy:
    fields = {
        name.strip().lower(): unicodedata.normalize("NFC", clean(str(value))).strip()
        for name, value in given.items()
        if isinstance(value, str | int)
    }
    if not (fields.get("id") and fields.get("text")):
        raise Refused("It has no text, or no id.")
    if len(fields["text"]) > LONGEST_TEXT:
        raise Refused(f"It is longer than {LONGEST_TEXT:,} characters. Split it.")
    try:
        effective = (
            date.fromisoformat(fields["effective"][:10]) if fields.get("effective") else None
        )
    except ValueError:
        raise Refused(f"Write effective as 2027-03-01, not {fields['effective'][:30]!r}.") from None
    heading = re.match(r"#+ +(.+)", fields["text"])
    return Policy(
        key=one_line(fields["id"], 1000),
        title=one_line(fields.get("title") or (heading[1] if heading else ""), 300),
        text=fields["text"],
        url=one_line(fields.get("url", ""), 1000),
        seller=one_line(fields.get("seller", "")),
        effective_on=effective,
    )
