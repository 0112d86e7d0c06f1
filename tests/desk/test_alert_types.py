from django.urls import reverse

from core.alerts import AlertType


def test_each_alert_type_has_a_runbook_section(lead, signed_in):
    runbook = signed_in(lead).get(reverse("runbook")).text

    assert [
        alert_type for alert_type in AlertType if f'id="{alert_type.runbook_anchor}"' not in runbook
    ] == []
