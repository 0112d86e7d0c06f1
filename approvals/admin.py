from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from unfold.widgets import UnfoldAdminTextInputWidget

import approvals.remote_admin  # noqa: F401
from approvals.deciding import approve, what_happened
from approvals.models import Limit, Proposal, Rules
from core.admin_bases import ReadOnlyAdmin, SingleVersionAdmin, VersionAdmin
from core.errors import Refused
from core.money import Money, parse_currency
from core.web import signed_in


class LimitForm(forms.ModelForm[Limit]):
    """Amounts are typed in major units and stored in minor ones."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in set(Limit.AMOUNTS) & set(self.fields):
            field = self.fields[name]
            self.fields[name] = forms.CharField(
                label=field.label,
                required=name != "keep_it",
                help_text=field.help_text,
                widget=UnfoldAdminTextInputWidget({"inputmode": "decimal"}),
            )
            if self.instance.pk:
                self.initial[name] = Money(self.initial[name], self.instance.currency).plain
        if self.instance.pk and (automatic := self.fields.get("automatic")):
            backtest = reverse("backtest", args=[self.instance.currency])
            live = {"hx-trigger": "load, input delay:300ms", "hx-target": "#backtest"}
            automatic.widget.attrs |= {"hx-get": backtest, **live}
            beside = '{}<div id="backtest" role="status"></div>'
            automatic.help_text = format_html(beside, automatic.help_text)

    def clean_currency(self) -> str:
        try:
            currency = parse_currency(self.cleaned_data["currency"])
        except Refused as error:
            raise forms.ValidationError(str(error)) from error
        if Limit.objects.filter(currency=currency).exists():
            raise forms.ValidationError(f"{currency} already has limits. Change those.")
        return currency

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        currency = self.instance.currency or data.get("currency")
        typed = {name: data.pop(name) for name in Limit.AMOUNTS if name in data}
        for name, text in typed.items() if currency else []:
            try:
                data[name] = Money.parse(text or "0", currency or "").minor
            except Refused as error:
                self.add_error(name, str(error))
        return data


@admin.register(Limit)
class LimitAdmin(VersionAdmin):
    form = LimitForm
    fields = ["currency", *Limit.AMOUNTS]
    list_display = ["currency", "automatic_limit", "approvers_limit", "created_by", "created_at"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Limit]:
        return Limit.objects.filter(pk__in=Limit.in_force().values("pk")).order_by("currency")

    def get_fields(self, request: HttpRequest, obj: Limit | None = None) -> list[str]:
        if obj and not self.has_change_permission(request, obj):
            return ["currency", "automatic_limit", "approvers_limit"]
        return self.fields

    def get_readonly_fields(self, request: HttpRequest, obj: Limit | None = None) -> list[str]:
        return ["currency", "automatic_limit", "approvers_limit"] if obj else []

    def automatic_limit(self, limit: Limit) -> Money:
        return Money(limit.automatic, limit.currency)

    @admin.display(description="Approver's limit")
    def approvers_limit(self, limit: Limit) -> Money:
        return Money(limit.approval, limit.currency)


@admin.register(Rules)
class RulesAdmin(SingleVersionAdmin):
    fieldsets = [
        (
            "Proven by the records",
            {"fields": ["duplicate_days", "lost_parcel_days", "cancelled_days", "state_days"]},
        ),
        ("On the customer's word", {"fields": ["damaged_days", "service_failure_days"]}),
        (
            "Returns",
            {
                "fields": [
                    "return_days",
                    "excluded_categories",
                    "send_back_days",
                    "return_instructions",
                ]
            },
        ),
        ("Agreement", {"fields": ["needs_yes", "review_percent"]}),
        ("Subscriptions", {"fields": ["renewal_days", "renewal_prorated"]}),
        ("Pace", {"fields": ["runs_per_hour", "remind_after_minutes"]}),
    ]


@admin.register(Proposal)
class ProposalAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "headline", "ticket", "status", "created_at", "decided_by"]
    list_select_related = ["ticket", "decided_by"]
    list_filter = ["status"]
    fields = readonly_fields = ["headline", "ticket", "status", "why", "proof", "reply", "decision"]
    actions = ["approve_selected"]
    change_form_outer_after_template = "admin/approve.html"

    def has_decide_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("approvals.decide_proposal")

    @admin.action(description="Approve the selected proposals", permissions=["decide"])
    def approve_selected(self, request: HttpRequest, proposals: QuerySet[Proposal]) -> None:
        for proposal in proposals:
            try:
                approve(proposal_id=proposal.pk, by=signed_in(request))
            except Refused as error:
                self.message_user(request, str(error), "error")
            else:
                self.message_user(request, f"Approved: {proposal.headline} ({proposal.ticket}).")

    def why(self, proposal: Proposal) -> str:
        return proposal.verdict.rule

    @admin.display(description="Evidence")
    def proof(self, proposal: Proposal) -> str:
        return format_html_join("", "<p><strong>{}:</strong> {}</p>", proposal.evidence)

    def decision(self, proposal: Proposal) -> str:
        return what_happened(proposal) or "Not yet"
