"""Saving versioned settings, so that concurrent changes to different fields all hold."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.text import normalize_newlines

from core.audit import record
from core.db import lock_name
from core.errors import Refused
from core.models import User, Version


class VersionConflictError(Refused):
    """The changes cannot be merged with those of a version that was saved in the meantime."""


def lock_versions(model: type[Version]) -> None:
    """Block other writers of `model` until the transaction ends."""
    lock_name(f"versions of {model._meta.label_lower}")


@transaction.atomic
def save_version(version: Version, *, by: User | None) -> None:
    """Insert `version` as a new row, merged with any versions saved since it was read."""
    lock_versions(type(version))
    latest = version.get_history().first()
    if latest and version.pk and version.pk != latest.pk:
        _merge_latest_version(version, latest)
    version.pk, version._state.adding = None, True
    version.created_at, version.created_by = timezone.now(), by
    version.save()
    values = {name: str(value) for name, value in version.shown_values().items()}
    record(f"{version._meta.model_name}.changed", version, by=by, **values)


def _merge_latest_version(edited: Version, latest: Version) -> None:
    """Three-way merge into `edited`. The base is the row that `edited` was read from."""
    base = type(edited)._default_manager.get(pk=edited.pk)
    author = latest.created_by or "Someone"
    for field in edited.get_setting_fields():
        base_value, edited_value, latest_value = (
            _normalize_value(getattr(version, field.name)) for version in (base, edited, latest)
        )
        if edited_value == base_value:
            setattr(edited, field.name, getattr(latest, field.name))
        elif latest_value not in (base_value, edited_value):
            raise VersionConflictError(
                f"{author} changed “{field.verbose_name}” while you were editing."
            )
    try:
        edited.clean()
    except ValidationError as error:
        raise VersionConflictError(
            f"{author} made a change that conflicts with yours. {' '.join(error.messages)}"
        ) from error


def _normalize_value(value: object) -> object:
    """A form submits unedited text stripped and with CRLF line endings."""
    return normalize_newlines(value).strip() if isinstance(value, str) else value
