from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agent.models import Lap, Run

BATCH = 1000


@transaction.atomic
def forget_old_laps() -> None:
    """The run stays, with its ending, tools and cost. It can no longer be replayed."""
    before = timezone.now() - timedelta(days=settings.KEEP_LAPS_DAYS)
    old = Run.objects.filter(started_at__lt=before, conclusion__isnull=False).order_by("started_at")
    if pks := list(old.values_list("pk", flat=True)[:BATCH]):
        Lap.objects.filter(run__in=pks).delete()
        Run.objects.filter(pk__in=pks).update(brief="", conclusion=None)
