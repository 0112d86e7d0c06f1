"""Export and erasure of the personal data in runs. Their endings and costs are kept."""

from django.db.models import Q

from agent.models import Ending, Lap, Run
from billing.personal_data import ExportTables
from tickets.models import Message
from tickets.personal_data import PersonScope


def get_export_tables(scope: PersonScope) -> ExportTables:
    runs = Run.objects.filter(scope.match_owned()).exclude(scope.match_shared("started_at"))
    laps = Lap.objects.filter(run__in=runs)
    return {"laps": laps.values("run__ticket", "purpose", "content", "results")}


def erase_personal_data(scope: PersonScope) -> None:
    """A run holds a copy of its thread, so it is also erased for each person who wrote there."""
    is_own = Q(customer__in=scope.customer_pks) | Q(ticket__in=scope.ticket_pks)
    Run.objects.filter(is_own, ending="").update(ending=Ending.SUPERSEDED)
    correspondence = Message.objects.filter(scope.match_correspondence())
    runs = Run.objects.exclude(ending="").filter(
        is_own | scope.match_shared("started_at") | Q(ticket__in=correspondence.values("ticket"))
    )
    Lap.objects.filter(run__in=runs).delete()
    runs.update(brief="", conclusion=None, summary="", summarised_through=0)
