"""Drives the gold actions of tau2's retail tasks through the tools, gate, approval and executor.

.venv/bin/python -m benchmarks.tau2_gold FOLDER

The model is a script that makes those calls, so this measures the machinery and not the agent.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.scratch import scratch_home


def main():
    with scratch_home(), tempfile.TemporaryDirectory() as ledger:
        from django.conf import settings

        from evals.tau2 import Retail
        from tests.support.claude import Claude

        retail = Retail.read(Path(sys.argv[1]))
        retail.write_ledger(Path(ledger))
        with Claude() as claude:
            settings.ANTHROPIC_API_KEY, settings.ANTHROPIC_BASE_URL = claude.key, claude.url
            claude.triage, settings.DEFAULT_SHOP = {"lane": "orders"}, "sandbox"
            counts = sum((run(retail, task, ledger, claude) for task in retail.tasks), Counter())
    print(*(f"{name}: {number}" for name, number in sorted(counts.items())), sep="\n")
    sys.exit(bool(counts["tasks that differ"]))


def run(retail, task, ledger, claude):
    from billing.ledger.importing import import_ledger
    from evals import stage
    from evals.tau2 import gold_actions
    from tests.support.claude import call, reply
    from tests.support.shop import mail
    from tickets.mail.accepting import accept_mail

    stage.empty_the_database()
    import_ledger([Path(ledger)])
    user, counts = retail.user_of(task), Counter()
    for action in gold_actions(task):
        if ours := our_call(retail, action):
            claude.laps = [[ours, reply()], [call("hand_off", summary="It was refused.")]]
            accept_mail(mail(user["email"], action["action_id"]), verified=True)
            stage.receive_all_returns()
            counts[f"action {action['name']}"] += 1
            paid_by = retail.db["orders"].get(ours["input"]["order_id"], {}).get("payment_history")
            asked_for = action["arguments"].get("payment_method_id")
            counts["not expressed: another payment method"] += (
                bool(asked_for) and asked_for != paid_by[0]["payment_method_id"]
            )
    required, actual = retail.required_changes(task), retail.actual_changes(user["user_id"])
    if required != actual:
        print(f"Task {task['id']}\n  required {required}\n  actual   {actual}", file=sys.stderr)
    return counts + Counter({"tasks that agree" if required == actual else "tasks that differ": 1})


def our_call(retail, action):
    from evals.tau2 import address_of
    from tests.support.claude import call

    given = action["arguments"]
    order_id = given.get("order_id", "")
    match action["name"]:
        case "cancel_pending_order":
            return call("cancel_order", order_id=order_id, reason=given["reason"])
        case "modify_user_address" | "modify_pending_order_address":
            return call("change_address", order_id=order_id, address=address_of(given))
        case "return_delivered_order_items":
            return call("start_return", order_id=order_id, item_ids=lines(retail, given))
        case "exchange_delivered_order_items" | "modify_pending_order_items":
            new = given["new_item_ids"]
            return call(
                "exchange_items",
                order_id=order_id,
                item_ids=lines(retail, given),
                new_product_ids=new,
            )
    return None


def lines(retail, given):
    """tau2 names products, and we name the order's lines."""
    products = [item["item_id"] for item in retail.db["orders"][given["order_id"]]["items"]]
    found = []
    for product in given["item_ids"]:
        number = products.index(product) + 1 if product in products else 0
        products[number - 1 : number] = [None] * bool(number)
        found.append(f"{given['order_id'][1:]}-{number}")
    return found


if __name__ == "__main__":
    main()
