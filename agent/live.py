"""The tape of a run under way. Before each new call it commits, and checks whether to stop."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet

from agent.budget import COUNTED_AS_LAPS, Spent
from agent.models import Ending, Lap, Run
from agent.spending import is_spend_cap_reached
from agent.stops import Overloaded, Stop
from agent.tape import Request, Tape
from core.compiled import compiled
from core.leases import Lease
from core.model_access import is_model_configured
from core.models import Levers
from tickets.models import Ticket
from tickets.services.transitions import lock_ticket

# Guards that come after work worth keeping. One that cannot run counts as not passed.
FAIL_CLOSED = (Lap.Purpose.CHECK, Lap.Purpose.SCREEN)


def model_in_use(pinned: str) -> str:
    """The large model. Empty without credentials, when playbooks serve."""
    return (pinned or settings.LARGE_MODEL) if is_model_configured() else ""


_laps_of = compiled(lambda run: Lap.objects.filter(run=run))


@compiled
def _spent_beside(run_id: int, ticket_id: int, since: datetime) -> QuerySet[Lap, Any]:
    laps = Lap.objects.filter(run__ticket=ticket_id, run__started_at__gte=since).exclude(run=run_id)
    tokens = F("input_tokens") + F("output_tokens")
    return laps.values_list("run__revision", "purpose", tokens, "microdollars")


class LiveTape(Tape):
    def __init__(self, run: Run, ticket: Ticket, lease: Lease) -> None:
        super().__init__(_laps_of(run.pk), model=run.model, small_model=settings.SMALL_MODEL)
        self.run, self.lease = run, lease
        self.levers: Levers | None = None  # As of the last commit.
        others = _spent_beside(run.pk, ticket.pk, ticket.budget_from)
        self.by_other_runs = Spent(
            laps=sum(
                revision == run.revision and purpose in COUNTED_AS_LAPS
                for revision, purpose, *_ in others
            ),
            tokens=sum(tokens for *_, tokens, _ in others),
            microdollars=sum(microdollars for *_, microdollars in others),
        )

    def new_lap(self, purpose: Lap.Purpose, request: Request) -> Lap:
        from agent.claude import ask_claude  # The SDK takes a second to import.

        if self.laps:
            with transaction.atomic(durable=True):
                _, stop = self.commit()
            if stop:
                raise stop
        if is_spend_cap_reached(self.levers or Levers.current()):
            raise Stop(Ending.UNAVAILABLE, "Today's spend cap is reached.")
        self.by_other_runs.check(self.laps, before=purpose)
        try:
            return ask_claude(request)
        except Overloaded:
            if purpose in FAIL_CLOSED and self.run.retried_step == self.position:
                return Lap(model=request["model"], content="[]")
            raise

    def departs(self, lap: Lap, how: str) -> None:
        # Claude refuses a transcript whose past has changed.
        raise Stop(Ending.RESTARTED)

    def commit(self) -> tuple[Ticket, Stop | None]:
        """Lock the ticket and store new laps. Also gives the reason not to go on, if any."""
        ticket = lock_ticket(self.run.ticket_id)
        self.lease.check()
        for lap in self.unsaved.values():
            lap.run = self.run
            lap.save()
        self.unsaved.clear()
        if ticket.revision != self.run.revision:
            return ticket, Stop(Ending.SUPERSEDED)
        self.levers = levers = Levers.current()
        if levers.agent_off:
            return ticket, Stop(Ending.AGENT_OFF)
        if model_in_use(levers.pinned_model) != self.run.model:
            return ticket, Stop(Ending.RESTARTED)
        return ticket, None
