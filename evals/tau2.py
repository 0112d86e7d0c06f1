"""The retail tasks of tau2-bench: its shop as a ledger, and what its policy requires."""

import csv
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from django.utils import timezone

from billing.models import Customer, Item, Order, Refund, Return, Source
from core.errors import Refused

# By order or user, what is different from the start.
type Changes = dict[str, dict[str, Any]]

ADDRESS_PARTS = ("address1", "address2", "city", "state", "zip", "country")


@dataclass(frozen=True)
class Retail:
    db: dict[str, Any]
    tasks: list[dict[str, Any]]
    policy: str

    @classmethod
    def read(cls, folder: Path) -> Retail:
        try:
            db = json.loads((folder / "db.json").read_bytes(), parse_float=Decimal)
            tasks = json.loads(min(folder.glob("tasks*.json")).read_bytes())
            return cls(db, tasks, (folder / "policy.md").read_text(encoding="utf-8"))
        except (OSError, ValueError) as error:
            raise Refused(
                f"{folder} needs db.json, policy.md and tasks*.json ({error})."
            ) from error

    def user_of(self, task: dict[str, Any]) -> dict[str, Any]:
        """Interlock verifies a sender before the agent starts, so the task's user is given."""
        users = self.db["users"]
        for action in gold_actions(task):
            given = action["arguments"]
            if user_id := given.get("user_id") or self.db["orders"].get(
                given.get("order_id"), {}
            ).get("user_id"):
                return dict(users[user_id])
        known = task["user_scenario"]["instructions"]["known_info"].casefold()

        def likeness(user: dict[str, Any]) -> int:
            marks = [user["user_id"], user["email"], user["address"]["zip"], *user["name"].values()]
            return sum(mark.casefold() in known for mark in marks)

        return dict(max(users.values(), key=likeness))

    def write_ledger(self, folder: Path) -> None:
        """It has no dates, so every order is given one within all windows."""
        at, files = timezone.now() - timedelta(days=3), defaultdict(list)
        for user in self.db["users"].values():
            name, address = " ".join(user["name"].values()), address_of(user["address"])
            files["customers"].append(
                {"id": user["user_id"], "email": user["email"], "name": name, "address": address}
            )
        for product in self.db["products"].values():
            files["products"] += [
                {"id": key, "family": product["product_id"], "available": variant["available"]}
                | _priced(product["name"], variant)
                for key, variant in product["variants"].items()
            ]
        for key, order in self.db["orders"].items():
            paid, *refunds = (one["amount"] for one in order["payment_history"])
            shared = {"customer_id": order["user_id"], "amount": paid, "currency": "USD"}
            status = order["status"].replace("processed", "dispatched")
            files["orders"].append(
                shared
                | {
                    "id": key,
                    "placed_at": at,
                    "status": status,
                    "shop": "sandbox",
                    "address": address_of(order["address"]),
                }
            )
            files["payments"].append(
                shared
                | {
                    "id": f"pay-{key[1:]}",
                    "order_id": key,
                    "captured_at": at,
                    "processor": "sandbox",
                    "amount_refunded": sum(refunds),
                }
            )
            files["items"] += [
                {"id": f"{key[1:]}-{number}", "order_id": key, "product_id": item["item_id"]}
                | _priced(item["name"], item)
                for number, item in enumerate(order["items"], 1)
            ]
        for name, rows in files.items():
            with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, list(rows[0]))
                writer.writeheader()
                writer.writerows(rows)

    def required_changes(self, task: dict[str, Any]) -> Changes:
        """From the gold actions and the shop's policy alone, once all returned goods are back."""
        changes: Changes = defaultdict(dict)
        for action in gold_actions(task):
            name, given = action["name"], action["arguments"]
            if name == "modify_user_address":
                changes[given["user_id"]]["address"] = words_of(address_of(given))
            elif name.startswith(("cancel", "modify", "return", "exchange")):
                order, so_far = self.db["orders"][given["order_id"]], changes[given["order_id"]]
                needs = "pending" if "pending" in name else "delivered"
                if order["status"] == needs and (
                    name.endswith("address") or not set(so_far) - {"address"}
                ):
                    so_far |= self._effect(name, given, order)
        return self._without_unchanged(changes)

    def actual_changes(self, user_id: str) -> Changes:
        changes: Changes = defaultdict(dict)
        changes[user_id]["address"] = words_of(Customer.objects.get(external_id=user_id).address)
        for order in Order.objects.filter(customer__external_id=user_id):
            changes[order.external_id]["address"] = words_of(order.address)
            if order.status == "cancelled" != self.db["orders"][order.external_id]["status"]:
                changes[order.external_id]["cancelled"] = True
        for held in Return.objects.select_related("order"):
            pks = [unit.removeprefix("item:").partition(".")[0] for unit in held.units]
            changed = changes[held.order.external_id]
            products = Item.objects.filter(pk__in=pks).values_list("product_ref", flat=True)
            changed["gave_back"] = sorted([*changed.get("gave_back", []), *products])
            changed["got"] = sorted([*changed.get("got", []), *held.new_products])
            changed["pays"] = changed.get("pays", 0) + max(Decimal(held.difference) / 100, 0)
        for refund in Refund.objects.filter(source=Source.INTERLOCK, state=Refund.State.SUCCEEDED):
            changed = changes[refund.payment.order_ref]
            changed["refunded"] = changed.get("refunded", 0) + refund.amount.major
        return self._without_unchanged(changes)

    def _effect(self, name: str, given: dict[str, Any], order: dict[str, Any]) -> dict[str, Any]:
        if name == "cancel_pending_order":
            return {"cancelled": True, "refunded": order["payment_history"][0]["amount"]}
        if name == "modify_pending_order_address":
            return {"address": words_of(address_of(given))}
        if "item_ids" not in given:
            return {"payment_method": given["payment_method_id"]}
        bought = {item["item_id"]: item for item in order["items"]}
        old, new = [bought.get(key) for key in given["item_ids"]], given.get("new_item_ids", [])
        variants = [
            item and self.db["products"][item["product_id"]]["variants"].get(key)
            for item, key in zip(old, new, strict=False)
        ]
        if not (all(old) and all(variant and variant["available"] for variant in variants)):
            return {}
        more = sum(one["price"] for one in variants if one) - sum(
            one["price"] for one in old if one
        )
        return {
            "gave_back": sorted(given["item_ids"]),
            "got": sorted(new),
            "pays": max(more, 0),
            "refunded": max(-more, 0),
        }

    def _without_unchanged(self, changes: Changes) -> Changes:
        kept = {}
        for key, changed in changes.items():
            before = words_of(
                address_of((self.db["orders"].get(key) or self.db["users"][key])["address"])
            )
            kept[key] = {
                name: value for name, value in changed.items() if value and value != before
            }
        return {key: changed for key, changed in kept.items() if changed}


def gold_actions(task: dict[str, Any]) -> list[dict[str, Any]]:
    return list(task["evaluation_criteria"]["actions"])


def address_of(parts: dict[str, str]) -> str:
    return ", ".join(filter(None, (parts[name] for name in ADDRESS_PARTS)))


def words_of(address: str) -> list[str]:
    """An address is free text here, so its order and its marks do not count."""
    return sorted(set(re.findall(r"\w+", address.casefold())) - {"usa"})


def _priced(name: str, variant: dict[str, Any]) -> dict[str, Any]:
    options = ", ".join(f"{option}: {value}" for option, value in variant["options"].items())
    return {"name": name, "options": options, "price": variant["price"], "currency": "USD"}
