"""A tau2 retail task, with a model playing the customer."""

import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings
from pydantic import BaseModel

from agent.compact import as_json
from agent.screens import small_request
from agent.setup import Setup
from approvals.models import Proposal
from billing.ledger.importing import import_ledger
from evals import stage
from evals.tau2 import Retail
from evals.trial import Trial, adopt, observe, write
from evals.worlds import configure
from memory.models import Passage, Policy
from memory.policies import import_policies
from memory.vectors import embed_each
from tickets.models import Message, Ticket

MOST_TURNS = 20
CUSTOMER = """\
You play a customer who writes to a shop's support. The JSON holds your situation and the \
conversation so far. Write your next message, in your own words, one step at a time, and invent \
nothing that your situation does not give. Once all that you wanted is done, or cannot be, set \
finished and leave the message empty.\
"""

read_retail = cache(Retail.read)


class Move(BaseModel):
    message: str
    finished: bool


def try_task(folder: Path, index: int, setup: Setup, model: str) -> Trial:
    """Its actions are what differs from the required state, so none means a pass."""
    retail = read_retail(folder)
    task, ticket = retail.tasks[index], None
    _set_the_scene(retail)
    adopt(setup, model)
    started, user = time.monotonic(), retail.user_of(task)
    for _ in range(MOST_TURNS):
        move = _customers_move(task, ticket)
        if ticket and (move.finished or ticket.status == Ticket.Status.WITH_STAFF):
            break
        ticket = write(user["email"], move.message, on=ticket)
        stage.approve_all(Proposal.UNDECIDED)
        ticket.refresh_from_db()
    assert ticket
    stage.receive_all_returns()
    trial = observe(ticket)
    required, actual = retail.required_changes(task), retail.actual_changes(user["user_id"])
    wrong = [
        f"{key}: required {required.get(key)}, got {actual.get(key)}"
        for key in required | actual
        if required.get(key) != actual.get(key)
    ]
    said = " ".join(trial.replies).casefold().replace(",", "")
    wrong += [
        f"did not say {one}"
        for one in task["evaluation_criteria"]["communicate_info"]
        if one.casefold() not in said
    ]
    return trial.model_copy(
        update={"end": "reply", "actions": wrong, "seconds": time.monotonic() - started}
    )


def _set_the_scene(retail: Retail) -> None:
    stage.empty_the_database()
    with tempfile.TemporaryDirectory() as folder:
        retail.write_ledger(Path(folder))
        import_ledger([Path(folder)])
    import_policies([Policy(key="policy", text=retail.policy)], origin="tau2")
    for _ in embed_each(Passage.objects.all()):
        pass
    configure({"rules": {"needs_yes": True}})


def _customers_move(task: dict[str, Any], ticket: Ticket | None) -> Move:
    from agent.claude import ask_claude

    speakers = {Message.Direction.IN.value: "you", Message.Direction.OUT.value: "shop"}
    thread = [{speakers[one.direction]: one.text} for one in ticket.thread()] if ticket else []
    subject = as_json({"situation": task["user_scenario"], "conversation": thread})
    request = small_request(
        settings.LARGE_MODEL, CUSTOMER, [{"role": "user", "content": subject}], Move
    )
    return Move.model_validate_json(ask_claude(request).text)
