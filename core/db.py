"""What the ORM lacks."""

from django.db import connection, migrations


def lock_name(name: str) -> None:
    """Lock something that has no row of its own, until the transaction ends."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


def release_connection() -> None:
    """Call before any outside service, so that a slow one holds no lock and no connection."""
    if connection.in_atomic_block:
        raise RuntimeError("An outside service must not be called inside a transaction.")
    connection.close()


def append_only(table: str) -> migrations.RunSQL:
    """A migration step after which the database refuses to change or delete the table's rows."""
    return migrations.RunSQL(
        f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON {table} "
        "FOR EACH ROW EXECUTE FUNCTION refuse_change()",
        f"DROP TRIGGER append_only ON {table}",
    )
