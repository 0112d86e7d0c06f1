from django.contrib.auth.decorators import login_not_required
from django.db import Error, connection, transaction
from django.http import HttpRequest, JsonResponse

from desk.serving import missing_parts


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    missing = missing_parts()
    if not _is_database_writable():
        missing.append("database")
    return JsonResponse({"ready": not missing, "missing": missing}, status=503 if missing else 200)


def _is_database_writable() -> bool:
    """The table is emptied on commit, so each insert needs a new page, which a full disk lacks."""
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(
                "CREATE TEMP TABLE IF NOT EXISTS health_probe (value int) ON COMMIT DELETE ROWS; "
                "INSERT INTO health_probe VALUES (1)"
            )
    except Error:
        return False
    return True
