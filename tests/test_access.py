"""Every URL, admin action and API route, as nobody and as each role, against who may do what."""

import re

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Group, Permission
from django.test import Client, RequestFactory
from django.urls import get_resolver, reverse

from approvals.models import Task, ToolServer
from core.models import AuditEntry, User
from desk.models import Scope
from desk.views.steps import STEPS
from tests.support.api import Caller
from tests.support.database import everything_stored
from tests.support.shop import photo
from tickets.models import Attachment, Integration, Mailbox, Widget

ROLES = {"A": "Approver", "L": "Lead", "E": "Engineer", "O": "On call", "-": None}
PAGES = {
    **dict.fromkeys(["home", "account_change_password", "account_set_password"], "ALEO-"),
    **dict.fromkeys(["queue", "queue_list", "proposal", "proposal_state"], "ALEO"),
    "reply_violations": "ALEO",
    "filtered_mail": "ALEO",
    "outbox": "ALEO",
    **dict.fromkeys(["reviews", "tasks", "tickets", "ticket", "ticket_news"], "ALEO"),
    **dict.fromkeys(["original", "attachment", "ticket_as_case"], "ALEO"),
    **dict.fromkeys(["dashboard", "runbook", "backtest", "export_audit_log"], "LEO"),
    "export_refunds": "LE",
    **dict.fromkeys(["setup", "go_live", "playground", "admin:connect_mailbox"], "L"),
}
# Who may view, add, change and delete. An administrator may do what anyone here may, and "*".
ADMIN = {
    "proposal": ("ALEO", "", "", ""),
    **dict.fromkeys(["run", "auditentry"], ("LEO", "", "", "")),
    **dict.fromkeys(["customer", "invoice", "payment", "refund"], ("LE", "", "", "")),
    **dict.fromkeys(["order", "product", "subscription"], ("LE", "", "", "")),
    "seller": ("LE", "", "L", ""),
    "limit": ("LEO", "L", "L", ""),
    "rules": ("LEO", "", "L", ""),
    "levers": ("LEO", "", "LO", ""),
    "guidance": ("LE", "", "L", ""),
    "topic": ("LE", "L", "L", "L"),
    "policy": ("LE", "L", "L", ""),
    "memory": ("ALE", "", "AL", "AL"),
    "remotetool": ("LE", "", "L", "L"),
    **dict.fromkeys(["helpcentre", "toolserver", "relay"], ("L", "L", "L", "L")),
    "mailbox": ("LO", "L", "L", ""),
    **dict.fromkeys(["widget", "integration", "apikey"], ("L", "L", "L", "")),
    "voice": ("L", "", "L", ""),
    "user": ("L", "*", "*", ""),
    "group": ("*", "*", "*", "*"),
}
ADMIN_ACTIONS = {
    "proposal.approve_selected": "AL",
    "customer.personal_data": "L",
    "widget.replace_secret": "L",
    "integration.replace_secret": "L",
    "user.invite_again": "",
}
API = {
    "list_tickets": Scope.READ,
    "read_ticket": Scope.READ,
    **dict.fromkeys(["create_ticket", "add_message", "hand_back"], Scope.WRITE),
    **dict.fromkeys(["push_records", "mark_received"], Scope.LEDGER),
    "list_proposals": Scope.PROPOSALS,
    "decide": Scope.DECIDE,
}
# These ask for a secret or a signature of their own, which their own tests try, or hold no data.
OPEN = r"""
    healthz|metrics|stripe_webhook|mail_webhook|chat|chat_messages|confirm|invitation
    |api-1:(openapi-json|api-root)|account_(login|logout|inactive)|mfa_authenticate
    |socialaccount_login_cancelled|openid_connect_\w+|admin:login
"""


def named_urls(patterns=None, space=""):
    for one in patterns or get_resolver().url_patterns:
        if hasattr(one, "url_patterns"):
            yield from named_urls(one.url_patterns, f"{one.namespace}:" if one.namespace else space)
        elif one.name:
            yield space + one.name, [*one.pattern.regex.groupindex]


@pytest.fixture
def team(staff, signed_in):
    users = {key: staff(f"user{key}", role) for key, role in ROLES.items()}
    return {key: signed_in(user) for key, user in users.items()}


@pytest.fixture
def waiting(shop, claude):
    shop.charged_twice("30.00", processor="manual").writes()
    return shop.charged_twice("300.00").writes(files={"card.png": photo((9, 9))})


def who_is_let_in(team, request):
    return "".join(key for key, client in team.items() if request(client).status_code != 403)


def test_no_url_is_left_out_of_the_table(shop):
    own_account = r"mfa_\w+|account_reauthenticate"
    elsewhere = rf"{OPEN}|{own_account}|task_step|release_mail|admin:\w+"
    names = {name for name, _ in named_urls()}

    assert {name for name in names if not re.fullmatch(elsewhere, name, re.VERBOSE)} == {
        *(name for name in PAGES if not name.startswith("admin:")),
        *(f"api-1:{name}" for name in API),
    }
    assert {model._meta.model_name for model in admin.site._registry} == set(ADMIN)


def test_nobody_gets_anything_without_signing_in(shop):
    samples = {"app_label": "billing"}
    for name, arguments in named_urls():
        if not re.fullmatch(OPEN, name, re.VERBOSE) and name != "admin:logout":
            path = reverse(name, kwargs={one: samples.get(one, 1) for one in arguments})
            for answer in (Client().get(path, follow=True), Client().post(path, follow=True)):
                sent_to_sign_in = answer.request["PATH_INFO"] == "/login/"
                assert answer.status_code in {401, 405} or sent_to_sign_in, path


def test_who_may_open_each_page(team, waiting):
    mailbox = Mailbox.objects.create(address="a@shop.example", provider="google")
    arguments = {
        **dict.fromkeys(["proposal", "proposal_state", "reply_violations"], waiting.proposal.pk),
        **dict.fromkeys(["ticket", "ticket_news", "ticket_as_case"], waiting.id),
        "original": waiting.row.messages.first().pk,
        "attachment": Attachment.objects.get().pk,
        "backtest": "USD",
        "admin:connect_mailbox": mailbox.pk,
    }
    seen = {}
    for name in PAGES:
        path = reverse(name, args=[arguments[name]] if name in arguments else [])
        seen[name] = who_is_let_in(team, lambda client, path=path: client.get(path))
        assert team["L"].get(path).status_code < 400, path

    assert seen == PAGES


def test_only_approvers_and_leads_press_buttons(team, waiting):
    task, card = f"/tasks/{Task.objects.get().pk}/", waiting.proposal.get_absolute_url()
    buttons = [(waiting.row.get_absolute_url(), {"step": step}) for step in STEPS]
    buttons += [("/tickets/filtered/1/release/", {})]
    buttons += [(task, {"step": "claim"}), ("/reviews/", {"review": "1"})]
    before = AuditEntry.objects.count()

    for key in "EO-":
        assert {team[key].post(*button).status_code for button in buttons} == {403}
        for decision in ("approve", "reject", "send_back"):
            assert team[key].post(card, {"decision": decision, "note": "No"}).status_code >= 400

    assert (waiting.status, AuditEntry.objects.count()) == ("waiting_approval", before)
    for key in "AL":
        assert 403 not in {team[key].post(*button).status_code for button in buttons}


def test_who_may_do_what_in_the_admin(team, signed_in):
    team["*"] = signed_in(User.objects.create_superuser("root"))
    seen, actions = {}, {}
    for model, page in admin.site._registry.items():
        name, rights = model._meta.model_name, ["", "", "", ""]
        for key, client in team.items():
            request = RequestFactory().get("/")
            request.user = User.objects.get(pk=client.session["_auth_user_id"])
            path = f"/admin/{model._meta.app_label}/{name}/"
            allowed = (
                client.get(path, follow=True).status_code == 200,
                client.get(f"{path}add/").status_code == 200,
                page.has_change_permission(request),
                page.has_delete_permission(request),
            )
            for index, may in enumerate(allowed):
                if may and not (key == "*" and rights[index]):
                    rights[index] += key
            for action in page.get_actions(request).keys() - {"delete_selected"}:
                actions[f"{name}.{action}"] = actions.get(f"{name}.{action}", "") + key.strip("*")
        seen[name] = tuple(rights)

    assert seen == ADMIN
    assert actions == ADMIN_ACTIONS


def test_each_api_route_needs_its_scope_and_a_session_is_none(lead, signed_in):
    callers = {scope: Caller(lead, [scope]) for scope in Scope}
    for name, arguments in named_urls():
        if scope := API.get(name.removeprefix("api-1:")):
            path = reverse(name, kwargs=dict.fromkeys(arguments, 1))
            body = None if re.search("list_|read_", name) else {}
            answers = {one: call(path.removeprefix("/api/"), body) for one, call in callers.items()}
            assert [one for one in Scope if answers[one].status_code != 403] == [scope], name
            method = "GET" if body is None else "POST"
            assert signed_in(lead).generic(method, path).status_code == 401


def test_history_cannot_be_changed_even_by_an_administrator(waiting, approver, signed_in):
    waiting.approved_by(approver)
    root = signed_in(User.objects.create_superuser("root"))
    for label in ("approvals.proposal", "billing.refund", "agent.run", "core.auditentry"):
        path, row = f"/admin/{label.replace('.', '/')}/", apps.get_model(label).objects.last()
        assert root.post(f"{path}{row.pk}/change/", {"status": "pending"}).status_code == 403
        assert root.post(f"{path}{row.pk}/delete/", {"post": "yes"}).status_code == 403
        root.post(path, {"action": "delete_selected", "_selected_action": row.pk, "post": "yes"})
        row.refresh_from_db()


def test_nobody_gives_themselves_rights(approver, signed_in):
    approver.user_permissions.set(Permission.objects.filter(codename__endswith="_user"))
    form = {"username": "approver", "is_active": "on", "is_superuser": "on"}
    form["groups"] = Group.objects.get(name="Lead").pk

    assert (
        signed_in(approver).post(f"/admin/core/user/{approver.pk}/change/", form).status_code == 403
    )
    assert not User.objects.get(pk=approver.pk).has_perm("approvals.change_limit")


def test_secrets_are_neither_shown_again_nor_stored_readable(staff, lead, signed_in):
    secrets = {
        "password": "S3CRET-1",
        "oauth_client_secret": "S3CRET-2",
        "refresh_token": "S3CRET-3",
    }
    rows = [
        Mailbox.objects.create(address="a@shop.example", provider="google", **secrets),
        Widget.objects.create(secret="S3CRET-4"),
        Integration.objects.create(secret="S3CRET-5"),
        ToolServer.objects.create(name="crm", token="S3CRET-6"),
    ]
    reader = staff("reader")
    reader.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))

    for user in (lead, reader):
        for row in rows:
            path = f"/admin/{row._meta.app_label}/{row._meta.model_name}/"
            for page in map(signed_in(user).get, (path, f"{path}{row.pk}/change/")):
                assert (page.status_code, "S3CRET" in page.text) == (200, False), path
    assert "S3CRET" not in str(everything_stored())


def test_pages_outside_the_admin_have_a_strict_policy(lead, signed_in):
    for answer in (Client().get("/login/"), signed_in(lead).get("/tickets/")):
        policy = answer["Content-Security-Policy"]
        assert "default-src 'self'" in policy
        assert "unsafe" not in policy
