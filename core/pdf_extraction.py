"""The child process of `core.documents.pdf_pages`: a PDF on stdin, JSON on stdout.

Usage: python pdf_extraction.py MAX_PAGE_COUNT CPU_SECONDS
"""

import json
import resource
import sys

import pypdfium2

MAX_MEMORY_BYTES = 2 * 2**30


def main(max_page_count: int, cpu_seconds: int) -> None:
    # The parent enforces the timeout. This limit ends a child whose parent was killed.
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # macOS rejects this limit.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    document = pypdfium2.PdfDocument(sys.stdin.buffer.read())
    page_texts = []
    for index in range(min(len(document), max_page_count)):
        page = document[index]
        page_texts.append(page.get_textpage().get_text_range())
        page.close()
    # PDFium ends lines with CRLF, and replaces a hyphen at the end of a line with U+FFFE.
    text = "\n\n".join(page_texts).replace("\r\n", "\n").replace("\ufffe", "-")
    json.dump([text, len(document)], sys.stdout)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
