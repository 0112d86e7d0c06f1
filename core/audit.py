import logging
from typing import Any

from django.db.models import Model

from core.models import AuditEntry, User

logger = logging.getLogger("interlock.audit")


def record(action: str, subject: Model, *, by: User | None = None, **data: Any) -> None:
    """Add to the audit log. Pass ids and amounts only: the log can never be erased."""
    name = f"{subject._meta.model_name}:{subject.pk}"
    AuditEntry.objects.create(actor=by, action=action, subject=name, data=data)
    logger.info(action, extra={"fields": {"subject": name}})
