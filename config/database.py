"""The database connection of the processes that `up` starts."""

from typing import Any, Self

import psycopg


class ServingConnection(psycopg.Connection[Any]):
    """A host that vanishes in mid-transaction would otherwise hold its locks for hours."""

    @classmethod
    def connect(cls, *arguments: Any, **options: Any) -> Self:
        connection = super().connect(*arguments, **options)
        # PgBouncer rejects this as a start-up option. A value from PGOPTIONS or the server stays.
        connection.execute(
            "SELECT set_config(name, '20s', false) FROM pg_settings "
            "WHERE name = 'idle_in_transaction_session_timeout' AND source = 'default'"
        )
        return connection
