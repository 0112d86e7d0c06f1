"""What the models have cost today, for the daily cap."""

import time
from datetime import datetime

from django.db import connection
from django.utils import timezone

from agent.models import Lap, ModelCharge
from core.formats import midnight
from core.models import Levers

# Laps can commit out of order, so the running sum is started afresh this often.
RECOUNT_SECONDS = 600

_SPEND_QUERY = """
SELECT COALESCE(MAX(lap.id), %(last_lap_id)s), COALESCE(SUM(lap.microdollars), 0), (
    SELECT COALESCE(SUM(microdollars), 0) FROM agent_modelcharge WHERE created_at >= %(since)s
)
FROM agent_lap lap JOIN agent_run run ON run.id = lap.run_id
WHERE lap.id > %(last_lap_id)s AND run.started_at >= %(since)s
"""
# The id of the last lap that was read, and the sum in microdollars up to it.
_lap_totals: dict[tuple[datetime, int, int], tuple[int, int]] = {}


def is_spend_cap_reached(levers: Levers) -> bool:
    """One query, which reads only the laps that are new since this process last asked."""
    if levers.daily_dollars is None:
        return False
    since = midnight(timezone.now())
    key = (since, levers.pk, int(time.monotonic() // RECOUNT_SECONDS))
    last_lap_id, lap_total = _lap_totals.get(key, (0, 0))
    with connection.cursor() as cursor:
        cursor.execute(_SPEND_QUERY, {"last_lap_id": last_lap_id, "since": since})
        last_lap_id, new_lap_total, charge_total = cursor.fetchone()
    lap_total += new_lap_total
    _lap_totals.clear()
    _lap_totals[key] = last_lap_id, lap_total
    return bool(lap_total + charge_total >= levers.daily_dollars * 1_000_000)


def record_model_charge(lap: Lap) -> Lap:
    """Count `lap`, which will not be stored with a run, toward the daily cap."""
    ModelCharge.objects.create(microdollars=lap.microdollars)
    return lap
