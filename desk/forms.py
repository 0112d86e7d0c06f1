from django import forms
from django.db.models import QuerySet

from approvals.reply_validation.validator import MAX_REPLY_LENGTH
from billing.models import Reason
from core.models import User

SNOOZES = [(4, "4 hours"), (24, "A day"), (72, "3 days"), (168, "A week"), (0, "Not snoozed")]


def colleagues() -> QuerySet[User]:
    able: QuerySet[User] = User.objects.with_perm("tickets.work_ticket")
    return able.order_by("username")


class SeenForm(forms.Form):
    revision = forms.IntegerField(min_value=0)


class TextForm(SeenForm):
    text = forms.CharField(max_length=MAX_REPLY_LENGTH)


class RefundForm(SeenForm):
    payment = forms.CharField(max_length=300)
    amount = forms.CharField(max_length=30)
    reason = forms.TypedChoiceField(choices=Reason.choices, coerce=Reason)
    message = forms.CharField(required=False, max_length=MAX_REPLY_LENGTH)


class SnoozeForm(SeenForm):
    hours = forms.TypedChoiceField(choices=SNOOZES, coerce=int)


class AssignForm(forms.Form):
    to = forms.IntegerField(label="Colleague")


class ReturnForm(forms.Form):
    return_id = forms.IntegerField()


class MergeForm(forms.Form):
    into_id = forms.IntegerField(label="Ticket")


class CustomerForm(forms.Form):
    customer_id = forms.CharField(max_length=255, required=False)
