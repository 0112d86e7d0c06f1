from typing import Any

from django import forms

from approvals.intents import IssueRefund, read_intent
from approvals.models import Proposal
from approvals.reply_validation.validator import MAX_REPLY_LENGTH
from core.money import Money


class DecisionForm(forms.Form):
    reply = forms.CharField(required=False, max_length=MAX_REPLY_LENGTH, widget=forms.Textarea)
    note = forms.CharField(required=False, max_length=2000, widget=forms.Textarea({"rows": 2}))

    def __init__(self, proposal: Proposal, data: Any = None) -> None:
        super().__init__(data, initial={"reply": proposal.reply})
        self.refunds = {
            action.position: intent
            for action in proposal.actions.all()
            if isinstance(intent := read_intent(action.intent), IssueRefund)
        }
        for number, (position, refund) in enumerate(self.refunds.items(), 1):
            name = f"Refund {number}" if len(self.refunds) > 1 else "Refund"
            self.fields[f"amount_{position}"] = forms.CharField(
                label=f"{name} of {refund.payment_id}, in {refund.amount.currency}",
                initial=refund.amount.plain,
                required=False,
            )

    def amount_fields(self) -> list[forms.BoundField]:
        return [self[f"amount_{position}"] for position in self.refunds]

    def amounts(self) -> dict[int, Money]:
        return {
            position: Money.parse(self.cleaned_data[f"amount_{position}"], refund.amount.currency)
            for position, refund in self.refunds.items()
            if f"amount_{position}" in self.data
        }
