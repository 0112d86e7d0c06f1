"""The small model's extraction of claims from a reply that no person will read."""

from typing import Any

from pydantic import BaseModel, model_validator

from agent import prompts
from agent.compact import as_json, iso_day
from agent.context import Context
from agent.models import Lap
from agent.screens import ask_small_model
from approvals.reply_validation.claims import ClaimType, ReplyClaim
from approvals.reply_validation.verifier import ClaimVerifier
from core.text import one_line

MAX_SOURCE_LENGTH = 4000
MAX_ERROR_COUNT = 5


class ClaimExtraction(BaseModel):
    claims: list[ReplyClaim]
    unsafe_notes: list[str]

    @model_validator(mode="before")
    @classmethod
    def convert_recorded_answer(cls, answer: Any) -> Any:
        """Runs stored by 0.1.0 list the unsupported statements, and must still replay."""
        match answer:
            case {"unbacked": list(texts)} if len(answer) == 1:
                claims = [{"text": text, "type": ClaimType.OTHER} for text in texts]
                return {"claims": claims, "unsafe_notes": []}
        return answer


def verify_extracted_claims(context: Context) -> list[str]:
    """Return the reasons for a person to read `context.reply`."""
    validation_context = context.build_validation_context(context.cited)
    subject = {
        "reply": context.reply,
        "today": iso_day(context.brief.facts.now, weekday=True),
        "sources": [text[:MAX_SOURCE_LENGTH] for text in validation_context.policy_texts],
        "to_remember": [claim.text for claim in context.claims],
    }
    extraction = ask_small_model(
        context, Lap.Purpose.CHECK, prompts.CLAIM_EXTRACTION, as_json(subject), ClaimExtraction
    )
    if extraction is None:
        return ["The reply could not be checked."]
    verifier = ClaimVerifier(context.reply or "", validation_context)
    errors = [
        *filter(None, map(verifier.get_claim_error, extraction.claims)),
        *(
            f"A note to remember gives an order or claims an entitlement: {one_line(note)}"
            for note in extraction.unsafe_notes
        ),
    ]
    return list(dict.fromkeys(errors))[:MAX_ERROR_COUNT]
