"""The four groups, and the first account."""

import secrets
from typing import Any

from django.apps import apps
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission
from django.db import transaction

from core.db import lock_name
from core.models import User

_LOOK = ["view_ticket", "view_proposal"]
_WORK = [*_LOOK, "work_ticket", "link_ticket", "decide_proposal"]
_LEDGER = [
    f"view_{name}"
    for name in (
        "customer",
        "invoice",
        "payment",
        "refund",
        "order",
        "subscription",
        "product",
        "seller",
    )
]
_LEVERS = ["view_levers", "change_levers"]
_OVERSEE = ["view_limit", "view_rules", "view_auditentry", "view_run"]


def _edit(*models: str) -> list[str]:
    return [f"{verb}_{model}" for model in models for verb in ("view", "add", "change")]


ROLES = {
    "Lead": [
        *(
            *_WORK,
            *_LEDGER,
            *_LEVERS,
            *_OVERSEE,
            "decide_large_proposal",
            "change_seller",
            "erase_customer",
            "view_user",
        ),
        *_edit("limit", "rules", "voice", "mailbox", "widget", "integration", "relay", "apikey"),
        *_edit("guidance", "topic", "policy", "helpcentre", "toolserver", "remotetool", "memory"),
        *(
            f"delete_{name}"
            for name in ("relay", "topic", "helpcentre", "toolserver", "remotetool", "memory")
        ),
    ],
    "Approver": [*_WORK, "view_memory", "change_memory", "delete_memory"],
    "Engineer": [
        *_LOOK,
        *_LEDGER,
        *_OVERSEE,
        *(
            f"view_{name}"
            for name in ("levers", "memory", "guidance", "topic", "policy", "remotetool")
        ),
    ],
    "On call": [*_LOOK, *_LEVERS, *_OVERSEE, "view_mailbox"],
}


def create_roles(**kwargs: Any) -> None:
    """Make the groups that are missing. One that exists keeps what it has been given since."""
    for app in apps.get_app_configs():
        create_permissions(app, verbosity=0)
    for name, codenames in ROLES.items():
        group, new = Group.objects.get_or_create(name=name)
        if new:
            group.permissions.set(Permission.objects.filter(codename__in=codenames))


@transaction.atomic
def create_first_user() -> str | None:
    """The password of a new `admin`, if nobody could sign in so far."""
    lock_name("first user")
    if User.objects.exists():
        return None
    password = secrets.token_urlsafe(12)
    User.objects.create_superuser("admin", password=password)
    return password
