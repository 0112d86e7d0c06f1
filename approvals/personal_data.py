"""Export and erasure of the personal data in proposals. Amounts and decisions are kept."""

from typing import Any

from approvals.models import Action, Proposal, Task
from approvals.verdicts import Verdict
from billing.personal_data import ExportTables
from core.errors import Refused
from core.money import Money
from tickets.personal_data import ERASED, PersonScope

# The fields of an intent that hold a person's own words, with their replacements.
ERASED_INTENT_VALUES: dict[str, Any] = {"address": ERASED, "text": ERASED, "arguments": {}}


def get_export_tables(scope: PersonScope) -> ExportTables:
    proposals = Proposal.objects.filter(scope.match_owned()).exclude(scope.match_shared())
    return {"proposals": proposals.values("ticket", "headline", "reply", "evidence", "status")}


def erase_personal_data(scope: PersonScope) -> None:
    """Raise Refused if one of the person's proposals, or one on their tickets, is still live."""
    on_own_tickets = Proposal.objects.filter(ticket__in=scope.ticket_pks)
    proposals = Proposal.objects.filter(scope.match_owned() | scope.match_shared())
    if live := (proposals | on_own_tickets).filter(status__in=Proposal.LIVE).first():
        raise Refused(f"{live.ticket} has an action under way. Finish or cancel that first.")
    on_own_tickets.update(annexed={})  # The claims in it are the sender's.
    for proposal in proposals:
        verdict = Verdict(
            tier=proposal.verdict.tier, rule=ERASED, versions=proposal.verdict.versions
        )
        proposal.judgement = verdict.model_dump(mode="json")
        proposal.headline = (
            f"Refund {Money(proposal.minor, proposal.currency)}" if proposal.minor else ERASED
        )
        proposal.reply, proposal.outcome, proposal.evidence, proposal.annexed = "", "", [], {}
        proposal.save()
    for action in Action.objects.filter(proposal__in=proposals):
        action.intent = {
            name: ERASED_INTENT_VALUES.get(name, value) for name, value in action.intent.items()
        }
        if action.intent["kind"] == "cancel_order":
            action.intent["reason"] = ""
        action.request = {}
        action.save()
    tasks = Task.objects.filter(action__proposal__in=proposals)
    tasks.exclude(kind=Task.Kind.FOLLOW_UP).update(title=ERASED)
