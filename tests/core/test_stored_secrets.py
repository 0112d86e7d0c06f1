"""Stored secrets under a changed SECRET_KEY, and in the audit log."""

import base64
import hmac
import json
import time

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal.auth import TOTP
from django.core.management import call_command

from approvals.models import ToolServer
from core.errors import Refused
from core.fields import decrypt
from core.models import AuditEntry
from tickets.chat import UnknownVisitor, visitor_from
from tickets.models import Mailbox, Widget

MAILBOX = {"name": "Support", "address": "help@shop.example", "provider": "webhook"}


@pytest.fixture
def mailbox(shop):
    return Mailbox.objects.create(**MAILBOX, password="first-password")


def test_secret_survives_saves_under_a_wrong_key(mailbox, settings, lead, signed_in):
    server = ToolServer.objects.create(name="crm", url="http://127.0.0.1:1/", token="a-token")
    original_key, settings.SECRET_KEY = settings.SECRET_KEY, "another key"
    client = signed_in(lead)

    assert Mailbox.objects.get().password == ""
    Mailbox.objects.get().save()
    responses = [
        client.post(f"/admin/tickets/mailbox/{mailbox.pk}/change/", MAILBOX),
        client.post(f"/admin/approvals/toolserver/{server.pk}/change/", {"name": "renamed"}),
    ]

    settings.SECRET_KEY = original_key
    assert [response.status_code for response in responses] == [302, 302]
    assert Mailbox.objects.get().password == "first-password"
    assert ToolServer.objects.get().token == "a-token"


def test_key_rotation_keeps_secrets(mailbox, settings, lead):
    TOTP.activate(lead, "TOTPSECRET")
    original_key, settings.SECRET_KEY = settings.SECRET_KEY, "new key"
    with pytest.raises((Refused, SystemExit)):
        call_command("reencrypt_secrets")

    settings.SECRET_KEY_FALLBACKS = [original_key]
    assert Mailbox.objects.get().password == "first-password"
    call_command("reencrypt_secrets")

    settings.SECRET_KEY_FALLBACKS = []
    assert Mailbox.objects.get().password == "first-password"
    assert decrypt(Authenticator.objects.get().data["secret"]) == "TOTPSECRET"


def test_undecryptable_widget_secret_verifies_no_identity(shop, settings):
    def encode(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    Widget.objects.create(name="Site")
    settings.SECRET_KEY = "another key"
    parts = [{"alg": "HS256", "typ": "JWT"}, {"sub": "C1", "exp": int(time.time()) + 60}]
    content = ".".join(encode(json.dumps(part).encode()) for part in parts)
    token = f"{content}.{encode(hmac.digest(b'', content.encode(), 'sha256'))}"

    with pytest.raises(UnknownVisitor, match="sign-in"):
        visitor_from(Widget.objects.get(), token)


def test_audit_log_names_a_secret_only_when_it_changed(mailbox, lead, signed_in):
    client, widget = signed_in(lead), Widget.objects.create(name="Site")

    for fields in ({}, {"password": "second-password"}):
        client.post(f"/admin/tickets/mailbox/{mailbox.pk}/change/", MAILBOX | fields)
    form = {"action": "replace_secret", "_selected_action": widget.pk}
    client.post("/admin/tickets/widget/", form)

    kept, changed, replaced = (
        one.data for one in AuditEntry.objects.filter(actor=lead).order_by("pk")
    )
    assert "password" not in kept["fields"]
    assert changed == {"fields": ["password"], "values": {}}
    assert replaced == {"fields": ["secret"]}
