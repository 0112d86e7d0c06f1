"""Signs a request as standardwebhooks.com specifies."""

import base64
import hmac
import time


def signed_headers(secret: str, message_id: str, body: str) -> dict[str, str]:
    now, key = str(int(time.time())), base64.b64decode(secret.removeprefix("whsec_"))
    signature = hmac.digest(key, f"{message_id}.{now}.{body}".encode(), "sha256")
    return {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
