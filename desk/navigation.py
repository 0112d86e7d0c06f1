"""What frames every page: the counts in the top bar, and the admin's sidebar."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from approvals.models import Proposal, Task
from approvals.reviews import open_reviews
from core.alerts import AlertType
from core.models import Alert, Levers, Restore
from tickets.models import Ticket

MOST_COUNTED = 999
WARN_AFTER_A_RESTORE = timedelta(days=14)

SIDEBAR = {
    "Authority": [
        ("Limits", "payments", "approvals.limit"),
        ("Rules", "rule", "approvals.rules"),
        ("Levers", "toggle_on", "core.levers"),
    ],
    "Agent": [
        ("Instructions", "edit_note", "agent.guidance"),
        ("Topics", "label", "agent.topic"),
        ("Policies", "menu_book", "memory.policy"),
        ("Help centres", "language", "memory.helpcentre"),
        ("MCP servers", "dns", "approvals.toolserver"),
        ("MCP tools", "build", "approvals.remotetool"),
    ],
    "Inbox": [
        ("Mailboxes", "mail", "tickets.mailbox"),
        ("Own addresses", "forward_to_inbox", "tickets.relay"),
        ("Chat widgets", "chat", "tickets.widget"),
        ("Standard wording", "format_quote", "tickets.voice"),
        ("Integrations", "webhook", "tickets.integration"),
        ("API keys", "key", "desk.apikey"),
    ],
    "History": [
        ("Proposals", "fact_check", "approvals.proposal"),
        ("Refunds", "undo", "billing.refund"),
        ("Runs", "route", "agent.run"),
        ("Audit log", "history", "core.auditentry"),
    ],
    "Records": [
        ("Customers", "storefront", "billing.customer"),
        ("Invoices", "receipt_long", "billing.invoice"),
        ("Payments", "credit_card", "billing.payment"),
        ("Orders", "package_2", "billing.order"),
        ("Products", "category", "billing.product"),
        ("Sellers", "store", "billing.seller"),
        ("Subscriptions", "autorenew", "billing.subscription"),
        ("Memories", "neurology", "memory.memory"),
    ],
    "Team": [("Users", "person", "core.user"), ("Groups", "group", "auth.group")],
}


def page_frame(request: HttpRequest) -> dict[str, Any]:
    """Callables, so that a fragment which shows none of these runs no query for them."""
    with_staff = Ticket.objects.filter(status=Ticket.Status.WITH_STAFF)
    return {
        "sample_shop": settings.SAMPLE_SHOP,
        "levers": Levers.current,
        "has_delivery_alert": Alert.objects.filter(
            name__in=[AlertType.DELIVERY_OUTAGE, AlertType.DELIVERY_FAILURE]
        ).exists,
        "restore": Restore.objects.filter(
            Q(reconciled_at=None) | Q(at__gt=timezone.now() - WARN_AFTER_A_RESTORE)
        ).last,
        "counts": {
            "approvals": _counter(Proposal.objects.filter(status__in=Proposal.UNDECIDED)),
            "with_staff": _counter(with_staff.exclude(snoozed_until__gt=timezone.now())),
            "reviews": _counter(open_reviews()),
            "tasks": _counter(Task.objects.filter(closed_at=None)),
        },
    }


def _counter(rows: QuerySet[Any]) -> Callable[[], str]:
    def counted() -> str:
        number = rows.order_by()[: MOST_COUNTED + 1].count()
        return f"{MOST_COUNTED}+" if number > MOST_COUNTED else str(number or "")

    return counted


def admin_sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    groups: list[dict[str, Any]] = [
        {"items": [{"title": "Approvals and tickets", "icon": "inbox", "link": reverse("queue")}]}
    ]
    if request.user.has_perm("approvals.change_limit"):
        groups[0]["items"] += [
            {"title": "Set-up", "icon": "checklist", "link": reverse("setup")},
            {"title": "Playground", "icon": "science", "link": reverse("playground")},
        ]
    for title, entries in SIDEBAR.items():
        items = [
            {
                "title": name,
                "icon": icon,
                "link": reverse(f"admin:{model.replace('.', '_')}_changelist"),
            }
            for name, icon, model in entries
            if request.user.has_perm(model.replace(".", ".view_"))
        ]
        if items:
            groups.append({"title": title, "items": items})
    return groups
