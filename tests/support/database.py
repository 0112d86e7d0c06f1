from django.db import connection


def everything_stored():
    """Each table's rows as text, with bytes unpacked so that they can be searched too.

    Omits the cost of model calls, which even a dry run records.
    """
    with connection.cursor() as cursor:
        return {
            table: repr(cursor.execute(f"SELECT * FROM {table} AS t ORDER BY t::text").fetchall())
            for table in connection.introspection.table_names()
            if table != "agent_modelcharge"
        }
