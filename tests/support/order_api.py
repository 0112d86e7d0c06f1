"""A reference server for the contract in docs/orders.md."""

import base64
import json
from urllib.parse import unquote

from standardwebhooks import Webhook

from tests.support.loopback import Answer, Hangup, Loopback


class OrderApi(Loopback):
    secret = base64.b64encode(b"the secret that both sides share").decode()

    def __init__(self):
        self.orders, self.actions, self.carried_out = {}, {}, []
        # How the next actions go: "pending", or "drop" to lose the response.
        self.next_actions = []

    def handle(self, method, path, headers, body):
        Webhook(self.secret).verify(body or path, dict(headers), json_parse=False)
        match method, path.split("/")[1:]:
            case "GET", ["orders", name] if unquote(name) in self.orders:
                return self.orders[unquote(name)]
            case "GET", ["actions", key] if key in self.actions:
                return self.actions[key]
            case "POST", ["actions"]:
                return self.actions.get(headers["Idempotency-Key"]) or self._act(json.loads(body))
        raise Answer(404, {})

    def _act(self, action):
        way = self.next_actions.pop(0) if self.next_actions else "done"
        answer = self.actions[action["key"]] = {"status": "pending" if way == "pending" else "done"}
        if action["type"] == "cancel_order":
            order = self.orders[action["order_id"]]
            if order["status"] != "pending" or order.get("packed"):
                answer |= {"status": "refused", "detail": "It has been packed."}
                return answer
            order["status"] = "cancelled"
        self.carried_out.append(action)
        if way == "drop":
            raise Hangup
        return answer
