"""One call to Claude, with its usage and price."""

import json
import time
from contextlib import suppress
from functools import cache, partial
from typing import Any

import anthropic
import genai_prices
from anthropic.types import Message
from django.conf import settings
from google.auth.exceptions import GoogleAuthError

from agent.model_errors import classify_error, is_thinking_signature_error
from agent.models import Lap
from agent.providers import adapt_request, get_provider_model_id, strip_thinking_blocks
from agent.stops import NoAccess, Overloaded
from agent.tape import Request
from core.db import release_connection
from core.text import cleaned, one_line

# A model too new for the price list is charged as this one, so that the cost limit still holds.
PRICED_AS = "claude-opus-5-6"
# Provider ids in genai-prices. Foundry charges Anthropic's prices.
PRICE_LISTS = {"bedrock": "aws", "vertex": "google"}
GOOGLE_CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"

type Client = anthropic.Anthropic | anthropic.AnthropicBedrock | anthropic.AnthropicVertex

CLIENT_CLASSES: dict[str, type[Client]] = {
    "anthropic": anthropic.Anthropic,
    "bedrock": anthropic.AnthropicBedrock,
    "vertex": anthropic.AnthropicVertex,
    "foundry": anthropic.AnthropicFoundry,
}


def ask_claude(request: Request) -> Lap:
    release_connection()
    started = time.monotonic()
    try:
        message = _create_message(adapt_request(request))
    except anthropic.APIConnectionError as error:
        raise Overloaded(f"{settings.MODEL_PROVIDER_NAME} did not answer.") from error
    except anthropic.APIStatusError as error:
        raise classify_error(error) from error
    except GoogleAuthError as error:
        error_class = Overloaded if error.retryable else NoAccess
        raise error_class(f"Google issued no access token: {one_line(str(error))}") from error
    answer: dict[str, Any] = message.to_dict()
    usage = answer["usage"]
    cached = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    return Lap(
        model=request["model"],
        stop_reason=answer["stop_reason"] or "",
        content=json.dumps(cleaned(answer["content"]), ensure_ascii=False),
        input_tokens=usage["input_tokens"] + cached + written,
        cached_tokens=cached,
        output_tokens=usage["output_tokens"],
        microdollars=price(usage, request["model"]),
        milliseconds=round((time.monotonic() - started) * 1000),
    )


def client() -> Client:
    options = settings.MODEL_CLIENT_OPTIONS
    if settings.MODEL_PROVIDER == "anthropic":
        options = {
            "api_key": settings.ANTHROPIC_API_KEY,
            "base_url": settings.ANTHROPIC_BASE_URL,
            "workspace_id": settings.ANTHROPIC_WORKSPACE_ID,
        }
    return _build_client(settings.MODEL_PROVIDER, **options)


def price(usage: dict[str, Any], model: str) -> int:
    """In millionths of a dollar, at the provider's list price or else at Anthropic's."""
    candidates = [("anthropic", "default", model), ("anthropic", "default", PRICED_AS)]
    if provider_id := PRICE_LISTS.get(settings.MODEL_PROVIDER):
        candidates.insert(0, (provider_id, "anthropic", get_provider_model_id(model)))
    for provider_id, api_flavor, model_id in candidates:
        with suppress(LookupError):
            used = genai_prices.extract_usage(
                {"model": model_id, "usage": usage}, provider_id=provider_id, api_flavor=api_flavor
            )
            return round(used.calc_price().total_price * 1_000_000)
    raise LookupError(f"genai-prices has no price for {model} or {PRICED_AS}.")


def _create_message(request: Request) -> Message:
    create = partial(client().messages.create, timeout=settings.MODEL_TIMEOUT_SECONDS)
    try:
        message: Message = create(**request)
    except anthropic.APIStatusError as error:
        if not is_thinking_signature_error(error):
            raise
        # Signatures are bound to an account, which may have changed since the run started.
        message = create(**strip_thinking_blocks(request))
    return message


@cache
def _build_client(provider: str, **options: Any) -> Client:
    if workspace_id := options.pop("workspace_id", ""):
        options["default_headers"] = {"anthropic-workspace-id": workspace_id}
    if key_file := options.pop("key_file", ""):
        options["credentials"] = _load_service_account(key_file)
    # A retry is a job that is due later, not a thread that sleeps.
    return CLIENT_CLASSES[provider](**options, max_retries=0)


def _load_service_account(key_file: str) -> object:
    from google.oauth2.service_account import Credentials

    try:
        return Credentials.from_service_account_file(key_file, scopes=[GOOGLE_CLOUD_SCOPE])  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise NoAccess(
            f"GOOGLE_APPLICATION_CREDENTIALS={key_file} is not a readable service account key "
            f"({type(error).__name__})."
        ) from error
