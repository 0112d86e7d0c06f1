"""A Stripe that keeps its own books, refuses what the real one refuses, and can misbehave."""

import hashlib
import hmac
import itertools
import json
import threading
import time
from collections import defaultdict
from urllib.parse import parse_qsl, urlsplit

from tests.support.loopback import Answer, Hangup, Loopback

KEY_LIFE_SECONDS = 24 * 3600
EVENT_RETENTION_SECONDS = 30 * 24 * 3600
REFUND_PARAMETERS = {
    "charge",
    "payment_intent",
    "amount",
    "reason",
    "reverse_transfer",
    "refund_application_fee",
}
LIST_FILTERS = {
    "customers": set(),
    "subscriptions": {"status"},
    "invoices": set(),
    "charges": set(),
    "disputes": set(),
    "credit_notes": {"invoice"},
    "payment_intents": set(),
    "products": set(),
    "refunds": {"charge", "payment_intent"},
    "invoice_payments": {"invoice", "status", "payment[type]", "payment[payment_intent]"},
    "events": {"type", "created[gte]", "created[lte]"},
}


def error(status, code, kind="invalid_request_error"):
    return Answer(status, {"error": {"type": kind, "code": code, "message": code}})


class Stripe(Loopback):
    key = "sk_test_loopback"
    webhook_secret = "whsec_loopback"

    def __init__(self):
        self.objects = defaultdict(dict)
        self.lock = threading.RLock()
        self.numbers = itertools.count(1)
        self.keys, self.rejected, self.calls = {}, [], []
        # How the next refunds go: "drop", "drop_unmade", "500", "500_made", "429", or a status.
        self.next_refunds = []
        self.is_down = lambda method, path: False
        # What a restricted key may not do: pairs such as ("write", "refunds").
        self.denied_permissions = set()

    # What a test, or the dashboard, does

    def add(self, resource, prefix, **fields):
        made = {"id": f"{prefix}_{next(self.numbers)}", "object": resource[:-1], "livemode": False}
        made |= {"created": int(time.time()), "metadata": {}, **fields}
        self.objects[resource][made["id"]] = made
        return made

    def customer(self, email, name="Customer"):
        return self.add("customers", "cus", email=email, name=name, balance=0, currency=None)

    def delete_customer(self, customer):
        stub = {"id": customer["id"], "object": "customer", "deleted": True}
        self.objects["customers"][customer["id"]] = stub

    def credit_customer(self, customer, amount, *, currency="usd"):
        """Add to the customer's credit balance, which Stripe reports as a negative `balance`."""
        customer |= {"balance": customer["balance"] - amount, "currency": currency}

    def charge_twice(self, customer, amount):
        now = int(time.time())
        return [self.charge(customer, amount, created=now - age) for age in (5, 0)]

    def charge(self, customer, amount, *, currency="usd", key=None, invoice=None, **fields):
        intent = self.add("payment_intents", "pi")
        fields = {
            "customer": customer and customer["id"],
            "payment_intent": intent["id"],
            "description": "Team plan",
            "status": "succeeded",
            "amount_captured": amount,
            "amount_refunded": 0,
            "disputed": False,
            "billing_details": {"email": None, "name": None},
            "receipt_email": None,
        } | fields
        charge = self.add("charges", "ch", amount=amount, currency=currency, **fields)
        intent["latest_charge"] = charge["id"]
        self.add(
            "events",
            "evt",
            type=f"charge.{charge['status']}",
            created=charge["created"],
            data={"object": dict(charge)},
            request={"id": "req_1", "idempotency_key": key},
        )
        if invoice:
            paid_by = {"type": "payment_intent", "payment_intent": intent["id"]}
            self.add(
                "invoice_payments", "inpay", invoice=invoice["id"], payment=paid_by, status="paid"
            )
            self._apply_payment(invoice, charge["amount_captured"])
        return charge

    def guest_charge(self, email, amount, **fields):
        """A Checkout payment without a Customer."""
        return self.charge(
            None, amount, billing_details={"email": email, "name": "Guest"}, **fields
        )

    def destination_charge(self, customer, amount, *, application_fee=0, **fields):
        """A Connect charge that is transferred to a seller, less `application_fee`."""
        transfer = self.add("transfers", "tr", amount=amount, amount_reversed=0)
        fee = application_fee and self.add(
            "application_fees", "fee", amount=application_fee, amount_refunded=0
        )
        return self.charge(
            customer,
            amount,
            transfer=transfer["id"],
            transfer_data={"destination": "acct_seller", "amount": None},
            transfer_group=f"group_{transfer['id']}",
            application_fee=fee["id"] if fee else None,
            application_fee_amount=application_fee or None,
            **fields,
        )

    def _apply_payment(self, invoice, amount):
        """Whatever exceeds `amount_due` is credited to the customer's balance."""
        invoice["amount_paid"] += amount
        overpaid = max(invoice["amount_paid"] - invoice["amount_due"], 0)
        if excess := overpaid - invoice["amount_overpaid"]:
            invoice["amount_overpaid"] = overpaid
            self._credit_invoice_customer(invoice, excess)

    def _credit_invoice_customer(self, invoice, amount):
        customer = self.objects["customers"][invoice["customer"]]
        self.credit_customer(customer, amount, currency=invoice["currency"])

    def credit_note(self, invoice, amount, *, refund=None, out_of_band=False):
        """Credit a paid invoice: by a linked `refund`, outside Stripe, or to the balance."""
        invoice["post_payment_credit_notes_amount"] += amount
        refunded = min(refund["amount"], amount) if refund else 0
        if not out_of_band and amount > refunded:
            self._credit_invoice_customer(invoice, amount - refunded)
        return self.add(
            "credit_notes",
            "cn",
            invoice=invoice["id"],
            customer=invoice["customer"],
            amount=amount,
            currency=invoice["currency"],
            status="issued",
            type="post_payment",
            out_of_band_amount=amount - refunded if out_of_band else None,
            refunds=[{"refund": refund["id"], "amount_refunded": refunded}] if refund else [],
        )

    def invoice(self, customer, amount, *, subscription=None, currency="usd", status="paid"):
        """A finalized invoice for `amount`. The customer's credit balance pays first."""
        number = next(self.numbers)
        starting_balance = customer["balance"] if customer["currency"] == currency else 0
        applied_credit = min(-starting_balance, amount)
        customer["balance"] += applied_credit
        return self.add(
            "invoices",
            "in",
            customer=customer["id"],
            total=amount,
            amount_due=amount - applied_credit,
            amount_paid=0,
            amount_overpaid=0,
            post_payment_credit_notes_amount=0,
            starting_balance=starting_balance,
            ending_balance=starting_balance + applied_credit,
            currency=currency,
            status=status,
            number=f"NW-{number:04}",
            hosted_invoice_url=f"https://invoice.stripe.example/i/{number}",
            lines={"object": "list", "data": [{"description": "Team plan"}]},
            parent=subscription and {"subscription_details": {"subscription": subscription["id"]}},
        )

    def price(self, product_name, unit_amount, *, interval="month", **fields):
        fields = {
            "product": self.add("products", "prod", name=product_name)["id"],
            "currency": "usd",
            "nickname": None,
            "transform_quantity": None,
            "recurring": {"interval": interval, "interval_count": 1, "usage_type": "licensed"},
        } | fields
        return self.add("prices", "price", unit_amount=unit_amount, **fields)

    def subscription(self, customer, *, started, period, prices=(), quantity=1, **fields):
        items = [
            {
                "current_period_start": period[0],
                "current_period_end": period[1],
                "price": price,
                "quantity": quantity,
            }
            for price in prices or [self.price("Team plan", 29_00)]
        ]
        fields = {
            "status": "active",
            "cancel_at": None,
            "cancel_at_period_end": False,
            "description": None,
            "pause_collection": None,
            "schedule": None,
        } | fields
        return self.add(
            "subscriptions",
            "sub",
            customer=customer["id"],
            start_date=started,
            items={"object": "list", "data": items, "has_more": False},
            **fields,
        )

    def refund(self, charge, amount=None, *, status="succeeded", **fields):
        with self.lock:
            left = charge["amount_captured"] - charge["amount_refunded"]
            if charge["disputed"]:
                raise error(400, "charge_disputed")
            if not left:
                raise error(400, "charge_already_refunded")
            if (amount := amount or left) > left:
                raise error(400, "amount_too_large")
            charge["amount_refunded"] += amount
            made = self.add(
                "refunds",
                "re",
                charge=charge["id"],
                payment_intent=charge["payment_intent"],
                amount=amount,
                currency=charge["currency"],
                status=status,
                destination_details={"type": "card", "card": {"reference": "74240015"}},
                **fields,
            )
            del made["livemode"]
            if status == "failed":
                self.fail(made)
            return made

    def fail(self, refund):
        refund |= {"status": "failed", "failure_reason": "expired_or_canceled_card"}
        self.objects["charges"][refund["charge"]]["amount_refunded"] -= refund["amount"]

    def dispute(self, charge):
        charge["disputed"] = True
        return self.add("disputes", "dp", charge=charge["id"], status="needs_response")

    @property
    def refunds(self):
        return list(self.objects["refunds"].values())

    @property
    def refunded(self):
        return [(one["charge"], one["amount"]) for one in self.refunds if one["status"] != "failed"]

    def webhook(self, subject, *, age=0, secret=None, livemode=False):
        """Arguments for posting a signed event about the object, as it is now."""
        event = {
            "id": "evt_0",
            "object": "event",
            "livemode": livemode,
            "data": {"object": subject},
        }
        body, at = json.dumps(event), int(time.time()) - age
        key = (secret or self.webhook_secret).encode()
        signature = hmac.new(key, f"{at}.{body}".encode(), hashlib.sha256).hexdigest()
        headers = {"Stripe-Signature": f"t={at},v1={signature}"}
        return {"data": body, "content_type": "application/json", "headers": headers}

    # The API

    def handle(self, method, path, headers, body):
        if headers.get("Authorization") != f"Bearer {self.key}":
            raise error(401, "invalid_api_key")
        if self.is_down(method, path):
            raise Hangup
        url = urlsplit(path)
        params = dict(parse_qsl(body.decode() if method == "POST" else url.query))
        with self.lock:
            self.calls.append((method, url.path))
            try:
                answer = self._route(method, url.path.split("/")[2:], params, headers)
            except AssertionError as problem:
                self.rejected.append(str(problem))
                raise error(400, str(problem)) from None
            return json.loads(json.dumps(answer))

    def _route(self, method, path, params, headers):
        if ("read" if method == "GET" else "write", path[0]) in self.denied_permissions:
            raise error(403, "The provided key does not have the required permissions.")
        match method, path:
            case "GET", [resource]:
                return self._list(resource, params)
            case "GET", [resource, name]:
                return self._find(resource, name)
            case "POST", ["refunds"]:
                return self._create_refund_once(headers["Idempotency-Key"], params)
            case "DELETE", ["subscriptions", name]:
                self._find("subscriptions", name)["status"] = "canceled"
                return self._find("subscriptions", name)
            case "POST", ["subscriptions", name]:
                return self._cancel_at_period_end(self._find("subscriptions", name), params)
        raise AssertionError(f"no route {method} {path}")

    def _cancel_at_period_end(self, subscription, params):
        assert params == {"cancel_at_period_end": "true"}, f"unknown parameters {params}"
        if subscription["schedule"]:
            raise error(400, "The subscription is managed by the subscription schedule.")
        if subscription["status"] in {"canceled", "incomplete", "incomplete_expired"}:
            raise error(400, f"A subscription with status {subscription['status']} is read-only.")
        period_end = subscription["items"]["data"][0]["current_period_end"]
        subscription |= {"cancel_at_period_end": True, "cancel_at": period_end}
        return subscription

    def _find(self, resource, name):
        if name not in self.objects[resource]:
            raise error(404, "resource_missing")
        return self.objects[resource][name]

    def _list(self, resource, params):
        limit, after = int(params.pop("limit", 10)), params.pop("starting_after", None)
        assert 1 <= limit <= 100, "limit is out of range"
        ids = [params.pop(name) for name in list(params) if name.startswith("ids[")]
        assert resource == "products" or not ids, "unknown parameter ids"
        assert set(params) <= LIST_FILTERS[resource], f"unknown parameters {params}"
        found = list(self.objects[resource].values())[::-1]
        if after:
            found = found[found.index(self._find(resource, after)) + 1 :]
        found = [item for item in found if not item.get("deleted")]
        if ids:
            found = [item for item in found if item["id"] in ids]
        if resource == "events":
            cutoff = time.time() - EVENT_RETENTION_SECONDS
            found = [event for event in found if event["created"] >= cutoff]
        if resource == "subscriptions" and params.pop("status", None) != "all":
            found = [one for one in found if one["status"] != "canceled"]
        for name, value in params.items():
            found = [one for one in found if _passes(one, name, value)]
        page = {"data": found[:limit], "has_more": len(found) > limit}
        return {"object": "list", "url": f"/v1/{resource}", **page}

    def _create_refund_once(self, key, params):
        at, first_params, first = self.keys.get(key, (0, None, None))
        if time.time() - at < KEY_LIFE_SECONDS:
            if params != first_params:
                raise error(400, "idempotency_key_in_use", "idempotency_error")
            raise first
        way = self.next_refunds.pop(0) if self.next_refunds else "succeeded"
        if way == "drop_unmade":
            raise Hangup
        if way == "429":
            raise error(429, "rate_limit")
        try:
            made = way != "500" and self._create_refund(params, way)
            answer = error(500, "unknown", "api_error") if "500" in way else Answer(200, dict(made))
        except Answer as refusal:
            answer = refusal
        self.keys[key] = (time.time(), params, answer)
        raise Hangup if way == "drop" else answer

    def _create_refund(self, params, way):
        metadata = {name[9:-1]: params[name] for name in params if name.startswith("metadata[")}
        plain = {name for name in params if not name.startswith("metadata[")}
        assert plain <= REFUND_PARAMETERS, f"unknown in {plain}"
        assert params.get("reason") in {"duplicate", "requested_by_customer"}, "harmful reason"
        assert int(params.get("amount", 0)) > 0, "without an amount, all that is left is refunded"
        name = params.get("charge")
        name = name or self._find("payment_intents", params["payment_intent"])["latest_charge"]
        status = way if way in {"pending", "failed"} else "succeeded"
        charge = self._find("charges", name)
        reverses_transfer = params.get("reverse_transfer") == "true"
        refunds_fee = params.get("refund_application_fee") == "true"
        assert charge.get("transfer") or not reverses_transfer, "the charge has no transfer"
        assert charge.get("application_fee") or not refunds_fee, "the charge has no application fee"
        assert reverses_transfer or not refunds_fee, "the fee is refunded only with the transfer"
        refund = self.refund(charge, int(params["amount"]), status=status, metadata=metadata)
        if reverses_transfer:
            self._find("transfers", charge["transfer"])["amount_reversed"] += refund["amount"]
        if refunds_fee:
            fee = self._find("application_fees", charge["application_fee"])
            fee["amount_refunded"] += fee["amount"] * refund["amount"] // charge["amount"]
        return refund


def _passes(item, name, value):
    match name.rstrip("]").split("["):
        case ["created", "gte"]:
            return item["created"] >= int(value)
        case ["created", "lte"]:
            return item["created"] <= int(value)
        case [outer, inner]:
            return item[outer].get(inner) == value
    return item.get(name) == value
