"""HTML as Markdown."""

import pytest

from core import deadlines
from core.documents import html_as_text


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<ol start=9><li>a<li>b<br>c</ol>", "9. a\n10. b  \n    c"),
        ("<ol><li>a<ol><li>b</li></ol></li><li>c</li></ol>", "1. a\n   1. b\n2. c"),
        ("<p>a<br>b<br/>c<p>d", "a  \nb  \nc\n\nd"),
        (
            "<table><tr><th>Item<th>Days<tr><td>Shoes<td>30</table>",
            "| Item | Days |\n| --- | --- |\n| Shoes | 30 |",
        ),
    ],
)
def test_lists_tables_and_omitted_end_tags_are_converted(html, expected):
    assert html_as_text(html) == expected


def test_a_long_list_without_end_tags_is_converted_whole():
    assert html_as_text("<ol>" + "<li>Item" * 2000).splitlines()[-1] == "2000. Item"


def test_conversion_stops_at_the_time_limit(monkeypatch):
    monkeypatch.setattr(deadlines, "PARSE_TIMEOUT_SECONDS", 0.001)

    with pytest.raises(deadlines.ParseTimeoutError):
        html_as_text("<p>Item</p>" * 50_000)
