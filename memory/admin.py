from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import slugify
from unfold.widgets import UnfoldAdminFileFieldWidget

from core.admin_bases import AuditedAdmin, VersionAdmin
from core.errors import Refused
from core.text import storable
from core.web import signed_in
from memory.jobs import EMBED, EVERYTHING, READ_HELP_CENTRE
from memory.models import HelpCentre, Memory, Policy
from memory.policies import remove_policies, save_policy


@admin.register(Memory)
class MemoryAdmin(AuditedAdmin):
    deletable = True
    ordering = ["-pk"]
    show_full_result_count = False
    list_display = ["created_at", "customer", "kind", "text", "source"]
    list_select_related = ["customer"]
    search_fields = ["customer__external_id__exact"]
    search_help_text = "A customer's id"
    fields = ["customer", "text", "kind", "source", "created_at"]
    readonly_fields = ["customer", "kind", "source", "created_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Memory, form: Any, change: bool) -> None:
        if form.has_changed():
            obj.text, obj.kind, obj.importance = storable(obj.text), Memory.Kind.STAFF, 1
            obj.embedding, obj.embedded_by = None, ""
            super().save_model(request, obj, form, change)


class PolicyForm(forms.ModelForm[Policy]):
    file = forms.FileField(
        required=False,
        widget=UnfoldAdminFileFieldWidget,
        help_text="Markdown, HTML, text or PDF, in place of the text above.",
    )

    def clean(self) -> dict[str, Any]:
        from memory.policy_files import policies_in

        data = self.cleaned_data
        if file := data.get("file"):
            try:
                (read,) = policies_in(file.name, file.read())
            except Refused as error:
                raise forms.ValidationError({"file": str(error)}) from error
            except ValueError:
                raise forms.ValidationError({"file": "It must hold one document."}) from None
            for name in ("title", "seller", "url", "effective_on"):
                data[name] = data.get(name) or getattr(read, name)
            data["text"], data["title"] = read.text, data["title"] or read.key
        if not (data.get("text") or data.get("removed")):
            self.add_error("text", "Write the policy, or choose a file.")
        is_removal = data.get("removed") and "removed" in self.changed_data
        if is_removal and "effective_on" not in self.changed_data:
            data["effective_on"] = None  # That date was the text's, and must not delay the removal.
        if not self.instance.pk:
            self.instance.key = slugify(f"{data.get('seller', '')} {data.get('title', '')}", True)
            if not data.get("title") or Policy.objects.filter(key=self.instance.key).exists():
                self.add_error("title", "Give it a title that no other policy has.")
        return data


def _find_earlier_live_version(policy: Policy) -> Policy | None:
    return Policy.get_searchable().filter(key=policy.key, pk__lt=policy.pk).first()


@admin.register(Policy)
class PolicyAdmin(VersionAdmin):
    form = PolicyForm
    fields = ["title", "text", "file", "url", "seller", "effective_on", "removed"]
    list_display = ["__str__", "key", "seller", "effective_on", "in_use", "created_at"]
    list_filter = ["removed"]
    search_fields = ["title", "key", "seller"]
    ordering = ["key"]

    @admin.display(boolean=True)
    def in_use(self, policy: Any) -> bool:
        return bool(policy.is_searchable)

    @admin.display(description="Text in use until this version takes effect")
    def live_text(self, policy: Policy) -> str:
        live_version = _find_earlier_live_version(policy)
        text = live_version.text if live_version else ""
        return format_html('<div style="white-space: pre-wrap">{}</div>', text)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["live_text"] if obj and _find_earlier_live_version(obj) else []

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return [*self.get_readonly_fields(request, obj), *self.fields]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Policy]:
        live_versions = Policy.get_searchable().filter(key=OuterRef("key"))
        return Policy.in_force().annotate(is_searchable=Exists(live_versions))

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if form.has_changed():
            obj.origin = ""
            save_policy(obj, by=signed_in(request))
            EMBED.enqueue(EVERYTHING)


@admin.register(HelpCentre)
class HelpCentreAdmin(AuditedAdmin):
    deletable = True
    actions = None
    list_display = ["sitemap", "read_at", "problem"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["sitemap", "read_at", "problem"] if obj else []

    def save_model(self, request: HttpRequest, obj: HelpCentre, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        READ_HELP_CENTRE.enqueue(obj.pk)

    def delete_model(self, request: HttpRequest, obj: HelpCentre) -> None:
        remove_policies(obj.sitemap)
        super().delete_model(request, obj)
