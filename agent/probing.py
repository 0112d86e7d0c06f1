"""Test calls to the models: for `doctor`, and to detect that an access error has been resolved."""

from django.conf import settings
from django.utils import timezone

from agent.jobs import schedule_model_probe
from agent.ladder import resume_after_outage
from agent.live import model_in_use
from agent.models import Lap
from agent.screens import small_request
from agent.setup import load_setup
from agent.spending import record_model_charge
from agent.stops import ModelTrouble, Stop
from agent.tools import local_tools
from agent.tools.remote import build_mcp_tools
from agent.triage import Triage
from agent.window import Window
from core.alerts import AlertType
from core.leases import Lease
from core.model_access import is_model_configured
from core.models import Alert, Levers
from tickets.lanes import LANES


def probe_models(model: str) -> float:
    """One short call for each lane's tools, since the API checks schemas only when it gets them.

    Returns the cost in cents. Raises ModelTrouble or Stop, as a run's call would.
    """
    from agent.claude import ask_claude

    remote_tools = load_setup().remote_tools
    hello = [{"role": "user", "content": "This is a test. Answer in one word."}]
    requests = [small_request(settings.SMALL_MODEL, "Sort this ticket.", hello, Triage)]
    for lane in LANES:
        tools = [tool for tool in local_tools() if lane in tool.lanes]
        tools += build_mcp_tools(remote_tools, lane)
        requests.append(Window(Lap.Purpose.WORK, model, "Call no tool.", tools, hello).request())
    return sum(
        record_model_charge(ask_claude(request | {"max_tokens": 16})).cents for request in requests
    )


def recheck_model_access(lease: Lease) -> None:
    """Resume the tickets that an access error stopped, without waiting for a new ticket."""
    if not Alert.objects.filter(name=AlertType.MODEL_ACCESS_ERROR).exists():
        return
    if not is_model_configured():
        schedule_model_probe()
        return
    started_at = timezone.now()
    try:
        probe_models(model_in_use(Levers.current().pinned_model))
    except ModelTrouble, Stop:
        schedule_model_probe()
    else:
        resume_after_outage(working_since=started_at)
