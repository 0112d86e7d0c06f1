"""Beautiful Soup and markdownify, without their quadratic paths and with deadline checks."""

import textwrap
from collections import Counter
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdownify import ATX, MarkdownConverter

from core.deadlines import check_deadline

# For each start tag, the open elements that it closes. html.parser would nest them instead.
IMPLIED_END_TAGS = {
    "p": {"p"},
    "li": {"p", "li"},
    "dt": {"p", "dt", "dd"},
    "dd": {"p", "dt", "dd"},
    "td": {"p", "td", "th"},
    "th": {"p", "td", "th"},
    "tr": {"p", "td", "th", "tr"},
}


class HtmlDocument(BeautifulSoup):
    def __init__(self, html: str) -> None:
        super().__init__(html, "html.parser")

    def handle_starttag(self, name: str, *args: Any, **kwargs: Any) -> Tag | None:
        check_deadline()
        while self.currentTag and self.currentTag.name in IMPLIED_END_TAGS.get(name, ()):
            self.handle_endtag(self.currentTag.name)
        tag = super().handle_starttag(name, *args, **kwargs)
        if tag is not None and tag.is_empty_element:
            # The tree builder lists each void element that it closes, and scans that list at
            # every end tag.
            self.handle_endtag(name)
            return None
        return tag

    def handle_data(self, data: str) -> None:
        check_deadline()
        super().handle_data(data)

    def handle_endtag(self, name: str, nsprefix: str | None = None) -> None:
        check_deadline()
        super().handle_endtag(name, nsprefix)


class LinearMarkdownConverter(MarkdownConverter):
    """Converts one document. The base class rescans the siblings of each list item and row."""

    def __init__(self) -> None:
        super().__init__(
            strip=["img"], heading_style=ATX, escape_asterisks=False, escape_underscores=False
        )
        # Keyed by id(), because a Tag's hash serializes its subtree.
        self._item_counts: Counter[int] = Counter()
        self._started_table_ids: set[int] = set()

    def process_element(self, node: Any, parent_tags: set[str] | None = None) -> Any:
        check_deadline()
        return super().process_element(node, parent_tags)  # type: ignore[misc]

    def convert_li(self, el: Any, text: str, parent_tags: set[str]) -> Any:
        if el.parent.name != "ol":
            return super().convert_li(el, text, parent_tags)  # type: ignore[misc]
        start = el.parent.get("start", "")
        number = (int(start[:9]) if start.isdecimal() else 1) + self._item_counts[id(el.parent)]
        self._item_counts[id(el.parent)] += 1
        marker = f"{number}. "
        content = textwrap.indent(text.strip(), " " * len(marker)).lstrip()
        return f"{marker}{content}\n" if content else "\n"

    def convert_tr(self, el: Any, text: str, parent_tags: set[str]) -> Any:
        table_id = id(next((parent for parent in el.parents if parent.name == "table"), None))
        if table_id in self._started_table_ids:
            return f"|{text}\n"
        self._started_table_ids.add(table_id)
        return super().convert_tr(el, text, parent_tags)  # type: ignore[misc]
