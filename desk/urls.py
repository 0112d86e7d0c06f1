from django.urls import path

from desk import api
from desk.views import (
    exports,
    files,
    filtered_mail,
    go_live,
    health,
    metrics,
    outbox,
    oversight,
    setup,
    tickets,
)

urlpatterns = [
    path("", setup.home, name="home"),
    path("setup/", setup.checklist, name="setup"),
    path("setup/live/", go_live.go_live, name="go_live"),
    path("playground/", setup.playground, name="playground"),
    path("healthz", health.healthz, name="healthz"),
    path("metrics", metrics.metrics, name="metrics"),
    path("dashboard/", oversight.dashboard, name="dashboard"),
    path("outbox/", outbox.show_outbox, name="outbox"),
    path("runbook/", oversight.runbook, name="runbook"),
    path("backtest/<slug:currency>/", oversight.limit_backtest, name="backtest"),
    path("exports/refunds.csv", exports.refunds, name="export_refunds"),
    path("exports/audit-log.csv", exports.audit_log, name="export_audit_log"),
    path("tickets/<int:pk>/case/", oversight.ticket_as_case, name="ticket_as_case"),
    path("api/", api.urls()),
    path("tickets/", tickets.ticket_list, name="tickets"),
    path("tickets/filtered/", filtered_mail.list_filtered_mail, name="filtered_mail"),
    path("tickets/filtered/<int:pk>/release/", filtered_mail.release_mail, name="release_mail"),
    path("tickets/<int:pk>/", tickets.ticket_page, name="ticket"),
    path("tickets/<int:pk>/news/", tickets.ticket_news, name="ticket_news"),
    path("messages/<int:pk>/original/", files.original, name="original"),
    path("attachments/<int:pk>/", files.attachment, name="attachment"),
]
