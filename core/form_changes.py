"""What an admin form changed, for the audit log. Free text and secrets are only named."""

from typing import Any

from django import forms

from core.fields import SecretField


def describe_form_changes(form: forms.ModelForm[Any]) -> dict[str, Any]:
    """The changed fields' names, and the values of those that are flags or choices."""
    secrets = {field.name for field in form.instance._meta.fields if isinstance(field, SecretField)}
    # A secret's input is submitted empty to keep it, which the form counts as a change.
    names = [
        name
        for name in form.changed_data
        if name not in secrets or getattr(form.instance, name) != form.initial.get(name, "")
    ]
    values: dict[str, Any] = {}
    for name in names:
        field, old_value, new_value = form.fields[name], form[name].initial, form.cleaned_data[name]
        if isinstance(field, forms.ModelMultipleChoiceField | forms.MultipleChoiceField):
            old_items, new_items = set(map(str, old_value or ())), set(map(str, new_value))
            values[name] = {
                "added": sorted(new_items - old_items),
                "removed": sorted(old_items - new_items),
            }
        elif isinstance(field, forms.BooleanField | forms.ChoiceField):
            values[name] = {"from": old_value, "to": field.prepare_value(new_value)}
    return {"fields": names, "values": values}
