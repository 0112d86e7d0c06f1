from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

import desk.customer_admin  # noqa: F401
from core.admin_bases import AuditedAdmin, show_once
from core.web import signed_in
from desk.models import ApiKey, Scope


class ApiKeyForm(forms.ModelForm[ApiKey]):
    scopes = forms.MultipleChoiceField(choices=Scope, widget=forms.CheckboxSelectMultiple)


@admin.register(ApiKey)
class ApiKeyAdmin(AuditedAdmin):
    list_display = ["name", "scopes", "integration", "owner", "revoked", "created_at"]
    list_select_related = ["integration", "owner"]

    def get_form(self, request: HttpRequest, obj: ApiKey | None = None, **kwargs: Any) -> Any:
        return super().get_form(request, obj, **kwargs, **({} if obj else {"form": ApiKeyForm}))

    def get_readonly_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> list[str]:
        """A key acts as its owner, so nobody can widen one or bring it back."""
        fixed = ["scopes", "integration"] if obj else []
        return [*fixed, "revoked"] if obj and obj.revoked else fixed

    def save_model(self, request: HttpRequest, obj: ApiKey, form: Any, change: bool) -> None:
        if not change:
            obj.owner = signed_in(request)
            show_once(request, f"The key {obj}", obj.new_secret())
        super().save_model(request, obj, form, change)
