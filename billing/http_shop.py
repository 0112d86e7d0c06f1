"""The shop's own order and carrier API. docs/orders.md gives the contract."""

import json
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote
from uuid import UUID, uuid4

from django.conf import settings
from django.db import transaction
from pydantic import AwareDatetime, ValidationError

from billing.ledger.statements import update_record
from billing.models import Order, Parcel
from billing.processors import Outcome, Result
from billing.shops import Shop
from core.db import release_connection
from core.jobs import TryLater
from core.signing import signed_headers
from core.text import cleaned, one_line
from core.values import Value

if TYPE_CHECKING:
    import httpx2

TIMEOUT_SECONDS = 10
RESULTS = {"done": Result.DONE, "pending": Result.PENDING, "refused": Result.FAILED}


class ParcelState(Value):
    id: str
    status: Parcel.Status
    updated_at: AwareDatetime
    carrier: str = ""
    url: str = ""
    expected_at: AwareDatetime | None = None


class OrderState(Value):
    status: Order.Status
    parcels: list[ParcelState] = []


class ActionState(Value):
    status: Literal["done", "pending", "refused"]
    detail: str = ""


class Http(Shop):
    def refetch(self, order: Order) -> None:
        state = _read(_send("GET", f"/orders/{quote(order.external_id, safe='')}"), OrderState)
        with transaction.atomic():
            update_record(Order, order.pk, status=state.status)
            for parcel in state.parcels:
                fields = parcel.model_dump(exclude={"id"}, exclude_unset=True)
                fields["order_id"] = order.pk
                stored, _ = Parcel.objects.get_or_create(
                    fields, external_id=parcel.id, source=order.source
                )
                update_record(Parcel, stored.pk, **fields)

    def act(self, key: UUID, action: dict[str, Any]) -> Outcome:
        try:
            return _outcome(_send("POST", "/actions", {"key": str(key), **action}))
        except TryLater as error:
            return Outcome(Result.UNKNOWN, detail=str(error))

    def find(self, key: UUID) -> Outcome | None:
        response = _send("GET", f"/actions/{key}")
        return None if response.status_code == 404 else _outcome(response)


def _outcome(response: httpx2.Response) -> Outcome:
    state = _read(response, ActionState)
    return Outcome(
        RESULTS[state.status], detail=state.detail and f"The shop said: {one_line(state.detail)}"
    )


def _send(method: str, path: str, action: dict[str, Any] | None = None) -> httpx2.Response:
    import httpx2

    if not (settings.SHOP_URL and settings.SHOP_SECRET):
        raise TryLater("INTERLOCK_SHOP_URL and INTERLOCK_SHOP_SECRET are not both set.")
    body = json.dumps(action) if action else ""
    # A GET has no body, so its path is signed in the body's place.
    headers = signed_headers(settings.SHOP_SECRET, str(uuid4()), body or path)
    if action:
        headers["Idempotency-Key"] = action["key"]
    release_connection()
    try:
        return httpx2.request(
            method, settings.SHOP_URL + path, content=body, headers=headers, timeout=TIMEOUT_SECONDS
        )
    except httpx2.HTTPError as error:
        raise TryLater("The shop did not answer.") from error


def _read[V: Value](response: httpx2.Response, form: type[V]) -> V:
    if response.status_code != 200:
        raise TryLater(f"The shop answered {response.status_code}.")
    try:
        return form.model_validate(cleaned(response.json()))
    except (ValueError, ValidationError) as error:
        raise TryLater("The shop's answer does not follow the contract.") from error
