"""Stripe's webhooks repeat and overtake each other, so each only asks for a refetch."""

import re
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from core.jobs import Kind, Queue

REFETCH = Kind("stripe.refetch", Queue.BULK, "billing.stripe.refetch.refetch_object")

# For each kind of object in an event: what to refetch, and the field that names it.
TARGETS = {
    "charge": ("charge", "id"),
    "refund": ("charge", "charge"),
    "dispute": ("charge", "charge"),
    "customer": ("customer", "id"),
    "subscription": ("subscription", "id"),
    "invoice": ("invoice", "id"),
    "invoice_payment": ("invoice", "invoice"),
    "credit_note": ("invoice", "invoice"),
}


@csrf_exempt
@login_not_required
@require_POST
def receive(request: HttpRequest) -> HttpResponse:
    import stripe

    from billing.stripe.api import key_is_live

    if not settings.STRIPE_WEBHOOK_SECRET:
        raise Http404
    try:
        event: dict[str, Any] = stripe.Webhook.construct_event(
            request.body,
            request.headers.get("Stripe-Signature", ""),
            settings.STRIPE_WEBHOOK_SECRET,
        ).to_dict()
    except ValueError, stripe.SignatureVerificationError:
        return HttpResponseBadRequest("The signature is wrong or too old.")
    if event.get("livemode") != key_is_live():
        return HttpResponseBadRequest("The event and the key are not both live or both test.")
    subject = event["data"]["object"]
    kind, field = TARGETS.get(subject.get("object"), ("", ""))
    # A draft invoice is not stored, and may be deleted before it could be fetched.
    if re.fullmatch(r"\w+", subject.get(field) or "") and subject.get("status") != "draft":
        REFETCH.enqueue(f"{kind}:{subject[field]}")
    return HttpResponse()
