"""Loads a made-up shop from a folder, through the same doors as a real shop's data."""

import re
import tempfile
import tomllib
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils import timezone

from agent.models import Guidance
from approvals.models import Limit, Rules
from billing.ledger.importing import import_ledger
from billing.models import Customer
from core.money import Money
from core.versions import save_version
from memory.memories import remember
from memory.policies import import_policies
from memory.policy_files import policies_at

SAMPLES: Path = settings.BASE_DIR / "desk" / "samples"


def load_shop(name: str) -> dict[str, Any]:
    """Its ledger, policies, settings and memories. Gives the rest of its shop.toml."""
    folder = SAMPLES / name
    shop = tomllib.loads((folder / "shop.toml").read_text(encoding="utf-8"))
    today = timezone.localdate()
    shift = timedelta(weeks=(today - shop.get("today", today)).days // 7)
    with tempfile.TemporaryDirectory() as moved:
        for file in folder.glob("*.csv"):
            (Path(moved) / file.name).write_text(_moved(file.read_text("utf-8"), shift), "utf-8")
        import_ledger([Path(moved)])
    import_policies(policies_at(folder / "policies"), origin=f"sample {name}")
    configure(shop)
    return shop


def configure(world: dict[str, Any]) -> None:
    """Apply a description's `name`, `limits`, `rules` and `memories`."""
    if "name" in world:
        guidance = Guidance.current()
        guidance.shop_name = world["name"]
        save_version(guidance, by=None)
    for currency, amounts in world.get("limits", {}).items():
        limit = Limit.in_force().filter(currency=currency).first() or Limit(currency=currency)
        for name, amount in amounts.items():
            setattr(limit, name, Money.parse(str(amount), currency).minor)
        save_version(limit, by=None)
    if "rules" in world:
        rules = Rules.current()
        vars(rules).update(world["rules"])
        save_version(rules, by=None)
    for memory in world.get("memories", []):
        details = {name: value for name, value in memory.items() if name != "customer"}
        remember(customer_pk=Customer.objects.get(external_id=memory["customer"]).pk, **details)


def _moved(text: str, shift: timedelta) -> str:
    return re.sub(r"\b\d{4}-\d\d-\d\d\b", lambda day: str(date.fromisoformat(day[0]) + shift), text)
