"""Alerts for on call. Each is sent once, and not again until it has been cleared."""

from enum import StrEnum

from django.db import transaction

from core.models import Alert
from core.notices import notify


class AlertType(StrEnum):
    """The values are stored in `Alert.name`, label metrics and form the runbook's anchors."""

    ESCALATION_RATE_CHANGE = "escalation rate has moved"
    REFUND_RATE_INCREASE = "refunds are climbing"
    HIGH_CONVERSATION_COST = "conversations cost too much"
    INVALID_MODEL_OUTPUT = "invalid output or refusals"
    LOW_APPROVER_AGREEMENT = "approvers disagree"
    OVERDUE_WORK = "work is stuck"
    DAILY_SPEND_CAP = "daily spend cap"
    MODEL_ACCESS_ERROR = "the model cannot be used"
    DELIVERY_OUTAGE = "deliveries are delayed"
    DELIVERY_FAILURE = "deliveries have failed"

    @property
    def runbook_anchor(self) -> str:
        return self.value.replace(" ", "-")


@transaction.atomic
def raise_alert(alert_type: AlertType, text: str, *, key: str = "") -> None:
    _, new = Alert.objects.update_or_create(name=alert_type, key=key, defaults={"text": text})
    if new:
        notify(permission="core.change_levers", subject=f"Interlock: {alert_type}", text=text)


def clear_alert(alert_type: AlertType) -> None:
    Alert.objects.filter(name=alert_type).delete()
