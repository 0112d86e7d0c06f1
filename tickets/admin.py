import secrets
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.templatetags.static import static
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from unfold.widgets import UnfoldAdminPasswordWidget

from core.admin_bases import AuditedAdmin, SingleVersionAdmin, show_once
from core.audit import record
from core.errors import Refused
from core.fields import is_secret_stored
from core.formats import age
from core.web import signed_in
from tickets.mail import oauth
from tickets.mail.health import get_sending_error
from tickets.mail.presets import server_settings
from tickets.models import Integration, Mailbox, Relay, Voice, Widget
from tickets.models.channels import new_secret

SECRETS = ("password", "oauth_client_secret")
SERVERS = ("provider", "imap_url", "smtp_url", "oauth_token_url")


class MailboxForm(forms.ModelForm[Mailbox]):
    """A stored secret is never shown, and never sent to a server that it was not entered for."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in set(SECRETS) & set(self.fields):
            self.fields[name].widget = UnfoldAdminPasswordWidget({"autocomplete": "new-password"})
            self.fields[name].help_text = (
                "Stored. Leave empty to keep it." if self.initial.get(name) else ""
            )

    def clean(self) -> dict[str, Any]:
        data, mailbox = self.cleaned_data, self.instance
        moved = bool(mailbox.pk and set(SERVERS) & set(self.changed_data))
        for name in SECRETS:
            if not data.get(name) and is_secret_stored(getattr(mailbox, name)):
                data[name] = getattr(mailbox, name)
                if moved:
                    self.add_error(name, "Enter it again, since the server has changed.")
        if moved:
            mailbox.refresh_token = mailbox.access_token = ""
        if {"address", "username", "provider", "imap_url"} & set(self.changed_data):
            mailbox.uid_validity = 0
        if data.get("provider") == Mailbox.Provider.IMAP and not self.data.get("imap_url"):
            self.add_error("imap_url", "Say where the mail is.")
        if data.get("provider") == Mailbox.Provider.MICROSOFT and not data.get("oauth_client_id"):
            self.add_error("oauth_client_id", "Microsoft 365 signs in only with OAuth.")
        return data


@admin.register(Mailbox)
class MailboxAdmin(AuditedAdmin):
    form = MailboxForm
    list_display = ["address", "provider", "active", "shadow", "state"]
    readonly_fields = ["state", "connection"]
    fieldsets = [
        (None, {"fields": ["name", "address", "provider", "active", "shadow", "state"]}),
        (
            "Signing in",
            {
                "fields": [
                    "username",
                    "smtp_username",
                    "password",
                    "oauth_client_id",
                    "oauth_client_secret",
                    "connection",
                ]
            },
        ),
        (
            "Servers",
            {
                "fields": [
                    *("imap_url", "smtp_url", "server_id"),
                    *("oauth_authorize_url", "oauth_token_url", "oauth_scope"),
                ]
            },
        ),
    ]

    def state(self, mailbox: Mailbox) -> str:
        errors = {"receiving": mailbox.problem, "sending": get_sending_error(mailbox)}
        if any(errors.values()):
            return " ".join(f"Not {action}: {error}." for action, error in errors.items() if error)
        if mailbox.pk and mailbox.provider == Mailbox.Provider.WEBHOOK:
            address = reverse("mail_webhook", args=[mailbox.pk, "SERVICE"])
            return f"Takes mail at {settings.PUBLIC_URL}{address}"
        return f"Read {age(mailbox.polled_at)} ago." if mailbox.polled_at else "Not read yet."

    @admin.display(description="OAuth")
    def connection(self, mailbox: Mailbox) -> str:
        if not (mailbox.oauth_client_id and server_settings(mailbox).oauth_authorize_url):
            return f"Register {_redirect_uri()} as the redirect URI, save, and then connect."
        return format_html(
            '{} <a class="text-primary-600" href="{}">Connect</a>',
            "Connected." if mailbox.refresh_token else "Not connected.",
            reverse("admin:connect_mailbox", args=[mailbox.pk]),
        )

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("<int:pk>/connect/", guarded(self.connect), name="connect_mailbox"),
            path("connected/", guarded(self.connected), name="mailbox_connected"),
            *super().get_urls(),
        ]

    def connect(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        state = secrets.token_urlsafe()
        request.session["connecting"] = {state: pk}
        mailbox = get_object_or_404(Mailbox, pk=pk)
        return redirect(oauth.consent_url(mailbox, redirect_uri=_redirect_uri(), state=state))

    def connected(self, request: HttpRequest) -> HttpResponse:
        pk = request.session.pop("connecting", {}).get(request.GET.get("state"))
        mailbox = get_object_or_404(Mailbox, pk=pk)
        try:
            oauth.redeem_code(
                mailbox, code=request.GET.get("code", ""), redirect_uri=_redirect_uri()
            )
        except Refused as error:
            self.message_user(request, f"It was not connected: {error}.", "error")
        else:
            record("mailbox.changed", mailbox, by=signed_in(request), fields=["refresh_token"])
            self.message_user(request, f"{mailbox.address} is connected.")
        return redirect("admin:tickets_mailbox_change", mailbox.pk)


def _redirect_uri() -> str:
    return f"{settings.PUBLIC_URL}{reverse('admin:mailbox_connected')}"


class SigningAdmin(AuditedAdmin):
    """For a channel that shares a secret with the shop's own systems."""

    actions = ["replace_secret"]

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if not change:
            show_once(request, f"The secret of {obj}", obj.secret)

    @admin.action(description="Replace the secret", permissions=["change"])
    def replace_secret(self, request: HttpRequest, channels: Any) -> None:
        for channel in channels:
            channel.secret = new_secret()
            channel.save(update_fields=["secret"])
            action = f"{self.opts.model_name}.changed"
            record(action, channel, by=signed_in(request), fields=["secret"])
            show_once(request, f"The secret of {channel}", channel.secret)


@admin.register(Widget)
class WidgetAdmin(SigningAdmin):
    list_display = ["name", "origins", "active", "shadow"]
    readonly_fields = ["script_tag"]

    def script_tag(self, widget: Widget) -> str:
        source = settings.PUBLIC_URL + static("chat/widget.js")
        tag = f'<script src="{source}" data-widget="{widget.pk}" data-identity="" defer></script>'
        return tag if widget.pk else "Save to get it."


@admin.register(Integration)
class IntegrationAdmin(SigningAdmin):
    list_display = ["name", "url", "active", "shadow"]


@admin.register(Relay)
class RelayAdmin(AuditedAdmin):
    list_display = ["address", "kind"]
    deletable = True


admin.site.register(Voice, SingleVersionAdmin)
