"""Reads what an export holds, and what the database holds after an erasure."""

import io
import zipfile

from desk.personal_data import Person, erase, export
from tests.support.database import everything_stored


def export_text(name):
    file = io.BytesIO()
    export(Person.named(name), file, by=None)
    with zipfile.ZipFile(file) as archive:
        return b"\n".join(map(archive.read, archive.namelist())).decode(errors="replace")


def erase_person(name):
    erase(Person.named(name), by=None)


def find_tables_containing(text):
    return [table for table, rows in everything_stored().items() if text.lower() in rows.lower()]
