"""The HTTP request that all outgoing webhooks share."""

from urllib.parse import urlsplit

from core.db import release_connection
from core.jobs import DeliveryRejectedError, DestinationUnavailableError

# Other statuses can come from a deployment or a rotated secret, so a later attempt may succeed.
PERMANENT_HTTP_STATUSES = {410, 413, 422}
WEBHOOK_TIMEOUT_SECONDS = 15
MAX_RESPONSE_BYTES = 1000


def post_webhook(url: str, *, body: str, headers: dict[str, str], destination: str) -> None:
    """POST `body`. No error includes `url`, whose path may be a secret."""
    import httpx2

    release_connection()
    try:
        with httpx2.stream(
            "POST", url, content=body, headers=headers, timeout=WEBHOOK_TIMEOUT_SECONDS
        ) as response:
            if response.is_success:
                return
            content = next(response.iter_bytes(MAX_RESPONSE_BYTES), b"").decode(errors="replace")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        reason = f"no response ({type(error).__name__})"
        raise DestinationUnavailableError(destination, reason) from None
    parts = urlsplit(url)
    for secret in filter(None, (parts.path.strip("/"), parts.query)):
        content = content.replace(secret, "...")
    reason = f"HTTP {response.status_code} {content}"
    if response.status_code in PERMANENT_HTTP_STATUSES:
        raise DeliveryRejectedError(destination, reason)
    raise DestinationUnavailableError(destination, reason)
