from typing import Any

from django import forms
from django.contrib import admin
from django.core.validators import URLValidator
from django.http import HttpRequest
from django.utils.html import format_html
from unfold.widgets import UnfoldAdminPasswordWidget

from approvals.jobs import REFRESH_TOOLS
from approvals.models import RemoteTool, ToolServer
from approvals.tool_schemas import find_schema_error, get_parameters
from core.admin_bases import AuditedAdmin
from tickets.lanes import LANES


class ToolServerForm(forms.ModelForm[ToolServer]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if token := self.fields.get("token"):
            token.widget = UnfoldAdminPasswordWidget({"autocomplete": "new-password"})

    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"]
        if not url.startswith(("http://", "https://")):
            raise forms.ValidationError(URLValidator.message)
        return url

    def clean_token(self) -> str:
        token: str = self.cleaned_data["token"] or self.instance.token
        return token


@admin.register(ToolServer)
class ToolServerAdmin(AuditedAdmin):
    form = ToolServerForm
    deletable = True
    list_display = ["name", "url", "problem"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        """Its token and its tools' reviews hold for this address only."""
        return ["url", "problem"] if obj else []

    def save_model(self, request: HttpRequest, obj: ToolServer, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        REFRESH_TOOLS.enqueue(obj.pk)
        self.message_user(request, "Its tools will appear under MCP tools, where you choose them.")


class RemoteToolForm(forms.ModelForm[RemoteTool]):
    lanes = forms.MultipleChoiceField(
        choices=[(lane, lane.capitalize()) for lane in LANES],
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Saving says that you have read the description and the schema above.",
    )
    seen = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["seen"] = self.instance.digest

    def clean(self) -> dict[str, Any]:
        data, tool = self.cleaned_data, self.instance
        argument = data.get("customer_argument")
        if argument and argument not in get_parameters(tool.schema):
            self.add_error("customer_argument", "The tool has no such argument.")
        if data.get("lanes") and (schema_error := find_schema_error(tool.schema)):
            self.add_error("lanes", schema_error)
        if data["seen"] != tool.digest:
            raise forms.ValidationError("The tool changed while you were reading. Reload the page.")
        tool.reviewed_digest = tool.digest or "never"
        return data


@admin.register(RemoteTool)
class RemoteToolAdmin(AuditedAdmin):
    form = RemoteToolForm
    deletable = True
    list_display = ["name", "server", "state", "lanes", "read_only"]
    readonly_fields = ["server", "name", "state", "description", "takes"]
    fields = [*readonly_fields, "lanes", "read_only", "customer_argument", "seen"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def takes(self, tool: RemoteTool) -> str:
        return format_html("<pre>{}</pre>", tool.schema)

    def state(self, tool: RemoteTool) -> str:
        if not tool.digest:
            return "Gone from the server"
        if schema_error := find_schema_error(tool.schema):
            return f"Unusable. {schema_error}"
        if not tool.lanes:
            return "Not chosen"
        return "In use" if tool.digest == tool.reviewed_digest else "Changed: review it"
