from typing import Any

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth import admin as auth_admin
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.forms import CheckboxSelectMultiple, ModelForm
from django.http import HttpRequest

from core.admin_bases import AuditedAdmin, ReadOnlyAdmin, SingleVersionAdmin, show_once
from core.audit import record
from core.db import lock_name
from core.errors import Refused
from core.invitations import invite, reset_credentials
from core.levers import check_model_id
from core.models import AuditEntry, Levers, User
from core.web import signed_in

# Single sign-on is set in the environment, and these pages would show its secrets.
admin.site.unregister([Group, Authenticator, EmailAddress, SocialAccount, SocialApp, SocialToken])


@admin.register(Group)
class GroupAdmin(auth_admin.GroupAdmin, AuditedAdmin):  # type: ignore[misc]
    deletable = True

    def log_deletions(self, request: HttpRequest, queryset: QuerySet[Group]) -> list[LogEntry]:
        for group in queryset:
            user_ids = list(User.objects.filter(groups=group).values_list("pk", flat=True))
            record("group.deleted", group, by=signed_in(request), name=group.name, users=user_ids)
        return []


class UserForm(ModelForm[User]):
    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        if self.instance.is_superuser and not (data["is_superuser"] and data["is_active"]):
            lock_name("administrators")  # Two of them could otherwise demote each other at once.
            can_sign_in = ~Q(password__startswith=UNUSABLE_PASSWORD_PREFIX) | Q(
                socialaccount__isnull=False
            )
            others = User.objects.filter(can_sign_in, is_superuser=True, is_active=True)
            if self.instance.is_active and not others.exclude(pk=self.instance.pk).exists():
                raise ValidationError("No other administrator can sign in. Appoint one first.")
        return data


@admin.register(User)
class UserAdmin(AuditedAdmin):
    """Nobody sets another's password: they are invited to choose one."""

    form = UserForm
    list_display = ["username", "email", "on_duty", "is_superuser", "is_active"]
    fields = [
        "username",
        "email",
        "first_name",
        "last_name",
        "groups",
        "on_duty",
        "is_active",
        "is_superuser",
    ]
    search_fields = ["username", "email"]
    actions = ["invite_again"]

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        """Whoever can edit users can give themselves any right, so no lesser right allows it."""
        return signed_in(request).is_superuser

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request)

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return db_field.formfield(label="Roles", help_text="", widget=CheckboxSelectMultiple)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = True  # Their roles decide what the admin shows them.
        if not change:
            obj.set_unusable_password()
        super().save_model(request, obj, form, change)
        if not change:
            show_once(request, f"The invitation for {obj}", invite(obj, by=signed_in(request)))

    @admin.action(description="Reset password and two-factor codes", permissions=["change"])
    def invite_again(self, request: HttpRequest, users: QuerySet[User]) -> None:
        administrator = signed_in(request)
        for user in users:
            link = reset_credentials(user, by=administrator)
            if user == administrator:
                update_session_auth_hash(request, user)  # This session has yet to show the link.
            show_once(request, f"The invitation for {user}", link)


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin):
    list_display = ["at", "actor", "action", "subject", "data"]
    list_select_related = ["actor"]
    search_fields = ["subject__exact"]
    search_help_text = "A subject, such as proposal:12"


class LeversForm(ModelForm[Levers]):
    def clean_pinned_model(self) -> str:
        model: str = self.cleaned_data["pinned_model"]
        try:
            check_model_id(model)
        except Refused as error:
            raise ValidationError(str(error)) from error
        return model


@admin.register(Levers)
class LeversAdmin(SingleVersionAdmin):
    form = LeversForm
    readonly_fields = ["live"]  # Set on the page that states the bound on loss.
