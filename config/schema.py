"""Keeps commands from running against a database that lacks migrations."""

import sys

import psycopg
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from core.errors import Refused


def require_current_schema(*, upgrade: bool) -> None:
    """Set up an empty database. One that holds data is migrated only if `upgrade` allows it."""
    # Outside the pool, which hides the reason for a failed connection behind a long timeout.
    with (
        connection.wrap_database_errors,
        psycopg.connect(**connection.get_connection_params()) as lock,
    ):
        lock.autocommit = True
        lock.execute("SELECT pg_advisory_lock(hashtext('interlock.migrate'))")
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if executor.loader.applied_migrations and not upgrade:
            raise Refused("The database is from an older release. Run: interlock migrate")
        if not settings.IS_SCRATCH:
            print("Setting up the database...", file=sys.stderr)
        call_command("migrate", verbosity=0, skip_checks=True)
