"""CPU time of the mail, HTML and PDF parsers at ten times the input size. Linear is 10."""

import resource
import sys
import time
from email.message import EmailMessage
from functools import partial

from benchmarks.scratch import scratch_home

MAX_RATIO = 15
ROUND_COUNT = 3
SENTENCE = "Order 1042 arrived on 2027-01-03 with a crack."


def create_mail(text, subtype="plain"):
    message = EmailMessage()
    message["From"] = "pat@buyer.example"
    message.set_content(text, subtype=subtype)
    return message.as_bytes()


def create_pdf(text):
    from tests.support.shop import pdf

    lines = (f"{index} {line}" for index, line in enumerate(text.splitlines()))
    return pdf(") Tj 0 -14 Td (".join(lines))


def get_cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure_cpu_seconds(parse, content):
    durations = []
    for _ in range(ROUND_COUNT):
        start = get_cpu_seconds()
        result = parse(content)
        durations.append(get_cpu_seconds() - start)
        if problem := getattr(result, "problem", None):
            sys.exit(f"The mail was not parsed: {problem}")
    return min(durations)


def main():
    from core.documents import html_as_text, pdf_pages
    from tickets.mail.reading import read_mail

    # Each case is a parser, a function that wraps the input, and the unit that is repeated.
    cases = {
        "mail, lines of text": (read_mail, create_mail, f"{SENTENCE}\n"),
        "mail, quoted lines": (read_mail, create_mail, f"> {SENTENCE}\nNo\n"),
        "mail, card numbers": (read_mail, create_mail, "4242 4242 4242 4242,\n"),
        "mail, HTML list": (
            read_mail,
            lambda items: create_mail(f"<ol>{items}", "html"),
            "<li>An item of mine</li>\n",
        ),
        "HTML, line breaks": (html_as_text, str, "<div>Line<br></div>"),
        "HTML, table rows": (html_as_text, "<table><thead>{}".format, "<tr><td>a</td></tr>"),
        "HTML, table bodies": (html_as_text, "<table>{}".format, "<tbody><tr><td>a</tbody>"),
        "PDF, lines on a page": (partial(pdf_pages, most=10), create_pdf, f"{SENTENCE}\n" * 3),
    }
    ratios = []
    for name, (parse, wrap, unit) in cases.items():
        inputs = [wrap(unit * count) for count in (800, 8000)]
        small, large = (measure_cpu_seconds(parse, content) for content in inputs)
        ratios.append(large / small)
        print(f"{name}: {ratios[-1]:.1f} ({large:.2f} s for {len(inputs[1]) // 1000:,} kB)")
    if max(ratios) > MAX_RATIO:
        sys.exit(f"A ratio exceeds the target of {MAX_RATIO}.")


if __name__ == "__main__":
    with scratch_home():
        main()
