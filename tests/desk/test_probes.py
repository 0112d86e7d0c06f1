"""The health and metrics endpoints, and the connection of serving processes."""

import pytest
from django.db import connection
from django.test import Client

from config.database import ServingConnection
from core import pulse


@pytest.fixture
def monitor(shop):
    for name in ("money", "live", "bulk", "sweeper"):
        pulse.beat(name)
    return Client(headers={"Host": "interlock-web:8000", "Authorization": "Bearer token"})


def test_only_probes_answer_under_any_host_name(monitor, settings):
    settings.METRICS_TOKEN = "token"

    statuses = [monitor.get(path).status_code for path in ("/healthz", "/metrics", "/tickets/")]

    assert statuses == [200, 200, 400]


def test_health_fails_while_the_database_accepts_no_write(monitor):
    with connection.cursor() as cursor:
        cursor.execute("SET default_transaction_read_only = on")
        try:
            response = monitor.get("/healthz")
        finally:
            cursor.execute("RESET default_transaction_read_only")

    assert (response.status_code, response.json()["missing"]) == (503, ["database"])


@pytest.mark.parametrize(
    ("options", "expected_timeout"),
    [("", "20s"), ("-c idle_in_transaction_session_timeout=1h", "1h")],
)
def test_a_serving_connection_limits_idle_transactions(shop, options, expected_timeout):
    parameters = connection.get_connection_params() | {"options": options, "autocommit": True}

    with ServingConnection.connect(**parameters) as serving_connection:
        row = serving_connection.execute("SHOW idle_in_transaction_session_timeout").fetchone()

    assert row == (expected_timeout,)
