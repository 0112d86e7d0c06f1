"""Bytes as text, whatever their charset label says."""

import pytest

from core.documents import decoded

TEXT = "Grüße, I paid €4.50 twice – don’t charge my café again."


@pytest.mark.parametrize(
    ("encoding", "declared"),
    [("cp1252", "ISO-8859-1"), ("cp1252", "utf-8"), ("utf-16", "utf-8"), ("utf-8", "us-ascii")],
)
def test_mislabelled_text_is_decoded(encoding, declared):
    assert decoded(TEXT.encode(encoding), declared=declared) == TEXT
