"""Admin classes for what must never be edited in place."""

from functools import cached_property
from itertools import pairwise
from typing import Any

from django.contrib import messages
from django.contrib.admin.models import LogEntry
from django.core.paginator import Paginator
from django.db.models import Model, QuerySet
from django.forms import ModelForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from unfold.admin import ModelAdmin

from core.audit import record
from core.fields import SecretField
from core.form_changes import describe_form_changes
from core.formats import moment
from core.models import Version
from core.versions import VersionConflictError, save_version
from core.web import signed_in

MOST_LISTED = 10_000


class BoundedPaginator(Paginator[Any]):
    """Counting a million rows would take longer than the page. Older ones are found by search."""

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by()[:MOST_LISTED].count())


class ReadOnlyAdmin(ModelAdmin):
    ordering = ["-pk"]
    paginator = BoundedPaginator
    show_full_result_count = False
    list_per_page = 50

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False


class AuditedAdmin(ModelAdmin):
    """For rows that are edited in place. The audit log gets no free text and no secret."""

    deletable = False
    paginator = BoundedPaginator

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.deletable and super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        action = f"{self.opts.model_name}.{'changed' if change else 'added'}"
        record(action, obj, by=signed_in(request), **describe_form_changes(form))

    def render_change_form(
        self, request: HttpRequest, context: Any, *rest: Any, **more: Any
    ) -> Any:
        """To someone who may only look, the admin would print a secret like any other field."""
        if (shown := more.get("obj")) and not self.has_change_permission(request, shown):
            for field in self.opts.fields:
                if isinstance(field, SecretField):
                    setattr(shown, field.name, "Hidden" if getattr(shown, field.name) else "")
        return super().render_change_form(request, context, *rest, **more)

    def log_deletions(self, request: HttpRequest, queryset: QuerySet[Any]) -> list[LogEntry]:
        """In place of Django's own entries, which would keep the text of what was deleted."""
        for row in queryset:
            record(f"{self.opts.model_name}.deleted", row, by=signed_in(request))
        return []


def show_once(request: HttpRequest, what: str, secret: str) -> None:
    text = "{} is <code>{}</code>. Copy it now: it is not shown again."
    messages.warning(request, format_html(text, what, secret))


class VersionAdmin(ModelAdmin):
    """Saving adds a version. The form is followed by who changed what, and when."""

    change_form_outer_after_template = "admin/versions.html"
    actions = None

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        """Include superseded versions: a stale form is submitted to the one that it showed."""
        return self.model.objects.filter(pk=object_id).first() if object_id.isdecimal() else None

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        version = self.get_object(request, object_id)
        history = list(version.get_history()[:50]) if version else []
        if history and history[0] != version and request.method != "POST":
            return self._open(history[0])
        rows = [_history_row(new, old) for new, old in pairwise([*history, None]) if new]
        table = {"headers": ["When", "Who", "What"], "rows": rows}
        try:
            response: HttpResponse = super().change_view(
                request, object_id, form_url, {"versions": table}
            )
        except VersionConflictError as error:
            self.message_user(request, f"{error} Yours was not saved.", "error")
            return self._open(version.get_history()[0])
        return response

    def save_model(
        self, request: HttpRequest, obj: Version, form: ModelForm[Any], change: bool
    ) -> None:
        if form.has_changed():
            save_version(obj, by=signed_in(request))

    def _open(self, version: Version) -> HttpResponse:
        return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", version.pk)


class SingleVersionAdmin(VersionAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return self._open(self.model.current())


def _history_row(new: Version, old: Version | None) -> list[str]:
    def shown(value: object) -> str:
        return {"None": "empty", "": "empty", "True": "yes", "False": "no"}.get(
            str(value), str(value)
        )

    before = old.shown_values() if old else {}
    changes = [
        f"{getattr(new._meta.get_field(name), 'verbose_name', name)}: "
        f"{f'{shown(before[name])} → ' if old else ''}{shown(value)}"
        for name, value in new.shown_values().items()
        if not old or before[name] != value
    ]
    return [moment(new.created_at), str(new.created_by or "Interlock"), "; ".join(changes)]
