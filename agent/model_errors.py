"""Classifies a provider's error response by who can resolve it."""

import re

import anthropic
from django.conf import settings

from agent.models import Ending
from agent.stops import Interruption, NoAccess, Overloaded, RateLimited, Stop
from core.text import one_line

# Errors that every request gets until the account or its settings change, though their status is
# 400 or 429.
_ACCOUNT_ERROR_CODE = re.compile(
    r"spend_limit_reached$|^cmek_(key_disabled|key_network_blocked|not_approved)$"
    r"|organization_(on_hold|type_not_supported|required)$|^linked_billing_required$"
    r"|^inference_geo_required$|^claude_code_key_|^FAILED_PRECONDITION$"
)
# These have no code. The last line is Bedrock's.
_ACCOUNT_ERROR_MESSAGE = re.compile(
    r"spend.limit|usage limit|credit balance|anthropic-workspace-id|organization has been disabled"
    r"|model identifier is invalid|on-demand throughput|access to anthropic models",
    re.IGNORECASE,
)
# 424 is Bedrock's status for a failure inside the model.
_TRANSIENT_STATUSES = {408, 409, 424, 429}


def classify_error(error: anthropic.APIStatusError) -> Interruption:
    status, (code, message) = error.status_code, _parse_error(error)
    description = f"{settings.MODEL_PROVIDER_NAME} answered {status}: {one_line(message)}"
    if (
        status in {401, 402, 403, 404}
        or _ACCOUNT_ERROR_CODE.search(code)
        or _ACCOUNT_ERROR_MESSAGE.search(message)
    ):
        return NoAccess(description)
    if status in _TRANSIENT_STATUSES or status >= 500:
        retry_after = re.match(r"\d{1,4}", error.response.headers.get("retry-after", ""))
        error_class = RateLimited if status == 429 else Overloaded
        return error_class(description, seconds=int(retry_after[0]) if retry_after else 0)
    return Stop(Ending.MODEL_ERROR, description)


def is_thinking_signature_error(error: anthropic.APIStatusError) -> bool:
    message = _parse_error(error)[1]
    return error.status_code == 400 and "thinking" in message and "signature" in message


def _parse_error(error: anthropic.APIStatusError) -> tuple[str, str]:
    """The code and message, from Anthropic's, Google's or Amazon's format."""
    match error.body:
        case {"error": dict(details)} | [{"error": dict(details)}] | dict(details):
            code = error.error_code or details.get("status") or ""
            return str(code), str(details.get("message") or details.get("Message") or "")
    return "", ""
