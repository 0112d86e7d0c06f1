import re
from itertools import batched
from typing import Any

from django.db import migrations

PAYMENT_SENTENCE = re.compile(
    r"Payment (.*) has \D*([\d,.]+) refunded( and is disputed)?\.", re.DOTALL
)


def parse_precondition(sentence: str, check: dict[str, Any]) -> dict[str, Any]:
    if match := PAYMENT_SENTENCE.fullmatch(sentence):
        # An amount was written with all of its currency's decimals.
        minor = int(re.sub(r"\D", "", match[2]))
        return {
            "type": "payment",
            "record_id": match[1],
            "refunded": {"minor": minor, "currency": check["amount"]["currency"]},
            "disputed": bool(match[3]),
        }
    order_id, _, status = sentence.removeprefix("Order ").removesuffix(".").rpartition(" is ")
    return {"type": "order", "record_id": order_id, "status": status}


def convert_verdicts(apps: Any, schema_editor: Any) -> None:
    proposal_model = apps.get_model("approvals", "Proposal")
    proposals = proposal_model.objects.filter(judgement__checks__0__has_key="basis")
    for batch in batched(proposals.only("judgement").iterator(), 500, strict=False):
        for proposal in batch:
            for check in proposal.judgement["checks"]:
                del check["pays_for"]
                sentences = check.pop("basis")
                check["preconditions"] = [parse_precondition(text, check) for text in sentences]
        proposal_model.objects.bulk_update(batch, ["judgement"])


class Migration(migrations.Migration):
    dependencies = [("approvals", "0003_link_proposals_to_returns")]

    operations = [migrations.RunPython(convert_verdicts)]
