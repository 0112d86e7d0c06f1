"""What views share."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.decorators import permission_required
from django.forms import BaseForm
from django.http import HttpRequest

from core.errors import Refused
from core.models import User


def requires[V: Callable[..., Any]](permission: str) -> Callable[[V], V]:
    return permission_required(permission, raise_exception=True)


def signed_in(request: HttpRequest) -> User:
    user: User = request.user  # type: ignore[assignment]  # LoginRequiredMiddleware sees to it.
    return user


def require_valid(form: BaseForm) -> dict[str, Any]:
    if not form.is_valid():
        problems = (f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items())
        raise Refused(" ".join(problems))
    return form.cleaned_data
