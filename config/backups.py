"""A backup is a zip of the database as SQL, and of the key that its secrets are encrypted with."""

import json
import os
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone
from psycopg.conninfo import make_conninfo

from config.home import Home
from config.programs import program
from core.errors import Refused

FORMAT = 1
DUMP, MANIFEST, KEY = "database.sql", "manifest.json", "secret-key"


def write_backup(file: Path) -> None:
    """It is one snapshot, so Interlock can keep running."""
    manifest = {"format": FORMAT, "made_at": timezone.now().isoformat()}
    options = "--clean --if-exists --no-owner --no-privileges --exclude-extension=vector"
    # Under another name until it is whole, and readable by its owner alone.
    with tempfile.NamedTemporaryFile(dir=file.parent, delete_on_close=False) as partial:
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(MANIFEST, json.dumps(manifest))
            if "SECRET_KEY" not in os.environ:
                archive.writestr(KEY, settings.SECRET_KEY)
            with (
                archive.open(DUMP, "w", force_zip64=True) as dump,
                _client("pg_dump", *options.split()) as process,
            ):
                assert process.stdout
                shutil.copyfileobj(process.stdout, dump)
        if process.returncode:
            raise Refused("pg_dump failed, so no backup was written.")
        partial.flush()
        os.fsync(partial.fileno())
        Path(partial.name).replace(file)


def read_backup(file: Path, home: Home) -> None:
    """In one transaction, which also stops all work until the restore has been reconciled."""
    with tempfile.TemporaryDirectory(dir=home.path) as folder:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(MANIFEST))
                key = archive.read(KEY).decode() if KEY in archive.namelist() else ""
                dump = archive.extract(DUMP, folder)
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
            raise Refused(
                f"{file} is not a whole backup of Interlock. Nothing was changed."
            ) from error
        if manifest["format"] > FORMAT:
            raise Refused(f"{file} is from a later release. Upgrade first.")
        tables = ", ".join(connection.introspection.table_names())
        hold = connection.ops.compose_sql(  # type: ignore[attr-defined]
            "INSERT INTO public.core_restore (backup_at, at) VALUES (%s, now())",
            [manifest["made_at"]],
        )
        clear = f"SET client_min_messages = warning; DROP TABLE {tables} CASCADE"
        steps = [f"--command={clear}", f"--file={dump}", f"--command={hold}"]
        options = "--no-psqlrc --single-transaction --set=ON_ERROR_STOP=1"
        with _client("psql", *options.split(), *steps) as process:
            process.communicate()
    if process.returncode:
        raise Refused("The database refused the backup. Nothing was changed.")
    if key:
        home.secret_key_file.write_text(key)


def _client(name: str, *arguments: str) -> subprocess.Popen[bytes]:
    given = connection.get_connection_params()
    password = given.pop("password", "")
    plain = {key: str(value) for key, value in given.items() if isinstance(value, str | int)}
    return subprocess.Popen(
        [program(name), f"--dbname={make_conninfo(**plain)}", *arguments],
        env=os.environ | ({"PGPASSWORD": password} if password else {}),
        stdout=subprocess.PIPE,
    )
