"""Resetting credentials, keeping an administrator, and auditing changes to rights."""

import re
from importlib import import_module

import pytest
from django.contrib.auth.models import Group, Permission
from django.db import connection
from django.test import Client

from core.invitations import invite
from core.models import AuditEntry, User


@pytest.fixture
def root(shop, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return User.objects.create_superuser("root", password="root password")


def reset_user(client, user):
    form = {"action": "invite_again", "_selected_action": user.pk}
    page = client.post("/admin/core/user/", form, follow=True)
    return re.search(r"/invitation/[^<]+", page.text)[0]


def is_link_valid(link):
    return Client().get(link).status_code == 302


def edit_user(client, user, **fields):
    return client.post(f"/admin/core/user/{user.pk}/change/", {"username": user.username} | fields)


def test_reset_revokes_password_sessions_and_earlier_links(root, approver, signed_in):
    approver.set_password("old password")
    approver.save()
    session, old_link = signed_in(approver), invite(approver, by=root)
    assert is_link_valid(old_link)

    first_link, second_link = (reset_user(signed_in(root), approver) for _ in range(2))

    approver.refresh_from_db()
    assert not approver.check_password("old password")
    assert session.get("/queue/").status_code == 302
    assert list(map(is_link_valid, [old_link, first_link, second_link])) == [False, False, True]


def test_resetting_oneself_shows_a_valid_link(root, signed_in):
    assert is_link_valid(reset_user(signed_in(root), root))


def test_usernames_are_unique_ignoring_case(root, staff, signed_in):
    staff("arno")

    page = signed_in(root).post("/admin/core/user/add/", {"username": "Arno"})

    assert "Another user has this username" in page.text
    assert User.objects.count() == 2


@pytest.mark.parametrize("remaining_flag", ["is_active", "is_superuser"])
def test_last_administrator_keeps_their_rights(root, signed_in, remaining_flag):
    client, invited = signed_in(root), User.objects.create_superuser("invited")
    assert "No other administrator" in edit_user(client, root, **{remaining_flag: "on"}).text

    invited.set_password("now chosen")
    invited.save()

    assert edit_user(client, root, **{remaining_flag: "on"}).status_code == 302


def test_audit_entry_names_a_users_roles_and_flags(root, approver, signed_in):
    lead_role = Group.objects.get(name="Lead")

    edit_user(signed_in(root), approver, groups=lead_role.pk, is_active="on", is_superuser="on")

    assert AuditEntry.objects.get(action="user.changed").data == {
        "fields": ["email", "groups", "is_superuser"],
        "values": {
            "groups": {"added": ["Lead"], "removed": ["Approver"]},
            "is_superuser": {"from": False, "to": True},
        },
    }


def test_audit_entries_name_a_roles_permissions_and_deletion(root, signed_in):
    old, new = (Permission.objects.get(codename=name) for name in ("view_ticket", "change_limit"))
    role, client = Group.objects.create(name="Temporary"), signed_in(root)
    role.permissions.add(old)

    client.post(f"/admin/auth/group/{role.pk}/change/", {"name": role.name, "permissions": new.pk})
    client.post(f"/admin/auth/group/{role.pk}/delete/", {"post": "yes"})

    entry = AuditEntry.objects.get(action="group.changed", actor=root)
    assert entry.data["values"] == {"permissions": {"added": [str(new)], "removed": [str(old)]}}
    assert AuditEntry.objects.get(action="group.deleted").data["name"] == "Temporary"


def test_upgrade_renames_usernames_that_differ_only_in_case(shop):
    migration = import_module("core.migrations.0005_case_insensitive_usernames").Migration
    rename, add_constraint = migration.operations
    with connection.schema_editor() as editor:
        editor.remove_constraint(User, add_constraint.constraint)
        _, newer = (User.objects.create(username=name) for name in ("arno", "Arno"))
        editor.execute(rename.sql, None)
        editor.add_constraint(User, add_constraint.constraint)

    assert [user.username for user in User.objects.order_by("pk")] == ["arno", f"Arno-{newer.pk}"]
