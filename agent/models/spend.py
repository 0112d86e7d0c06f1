from django.db import models
from django.utils import timezone


class ModelCharge(models.Model):
    """The cost of a model call that is not stored as a `Lap`, such as one from the playground."""

    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    microdollars = models.IntegerField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Model charge {self.pk}"
