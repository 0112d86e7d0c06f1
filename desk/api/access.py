"""Who is calling, what they may see, and making a repeated call harmless."""

import hashlib
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from ninja.errors import HttpError
from ninja.security import HttpBearer

from core.compiled import compiled, first
from core.db import lock_name
from core.rates import count_request
from core.text import clean
from desk.models import Answered, ApiKey, Scope
from tickets.models import Ticket

REMEMBERED_FOR = timedelta(days=7)


class Key(HttpBearer):
    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self.scope = scope

    def authenticate(self, request: HttpRequest, token: str) -> ApiKey | None:
        if found := first(_valid_keys(ApiKey.digest_of(token))):
            count_request(f"key {found.pk}", most=settings.API_REQUESTS_A_MINUTE, seconds=60)
            if self.scope not in found.scopes:
                raise HttpError(403, f"This key lacks the scope {self.scope}.")
        return found


@compiled
def _valid_keys(digest: str) -> QuerySet[ApiKey]:
    valid = ApiKey.objects.filter(revoked=False, owner__is_active=True)
    return valid.filter(digest=digest).select_related("owner", "integration")


def caller(request: HttpRequest) -> ApiKey:
    key: ApiKey = request.auth  # type: ignore[attr-defined]  # Set by ninja.
    return key


def visible_tickets(request: HttpRequest) -> QuerySet[Ticket]:
    tickets, integration = Ticket.objects.select_related("customer"), caller(request).integration
    return tickets.filter(channel=integration) if integration else tickets


@transaction.atomic
def once(request: HttpRequest, name: str | None, act: Callable[[], int]) -> int:
    """Act and give the resulting id, unless a call with this idempotency key already has."""
    if not name:
        return act()
    key, name = caller(request), clean(name)
    digest = hashlib.sha256(request.path.encode() + request.body).hexdigest()
    lock_name(f"idempotency {key.pk} {name}")
    answered = Answered.objects.filter(key=key, name=name).first()
    answered = answered or Answered.objects.create(
        key=key, name=name, request_digest=digest, result=act()
    )
    if answered.request_digest != digest:
        raise HttpError(409, "This Idempotency-Key was used for another request.")
    return answered.result


def forget_old_answers() -> None:
    Answered.objects.filter(created_at__lt=timezone.now() - REMEMBERED_FOR).delete()
