import ast

import pytest
from django.conf import settings

STATE_FIELDS = {
    *("agent_silenced", "announced_status", "answered_revision", "budget_from", "flagged"),
    *("holding_sent", "reopened", "replied_at", "snoozed_until", "touched", "waiting_since"),
}
# Other models have fields with these names too.
SHARED_FIELDS = {"status", "revision", "owner", "owner_id", "merged_into", "merged_into_id"}
APPS = ("agent", "approvals", "config", "desk", "evals", "memory", "tickets")


def is_ticket_expression(node):
    name = ast.unparse(node)
    is_variable = name.rpartition(".")[2].endswith(("ticket", "tickets", "source", "target"))
    return is_variable or name.startswith(("Ticket.objects", "tickets.", "lock_ticket("))


def find_state_writes(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=receiver, attr=name, ctx=ast.Store()):
                names = {name}
            case ast.Call(func=ast.Attribute(value=receiver, attr="update"), keywords=keywords):
                names = {keyword.arg for keyword in keywords}
            case _:
                continue
        if names & STATE_FIELDS or (names & SHARED_FIELDS and is_ticket_expression(receiver)):
            yield node.lineno


@pytest.mark.parametrize(
    "statement",
    [
        "proposal.ticket.status = 'open'",
        "ticket.revision += 1",
        "ticket.subject, row.agent_silenced = '', True",
        "Ticket.objects.filter(pk=1).update(owner=None)",
    ],
)
def test_the_scan_detects_a_write(statement):
    assert list(find_state_writes(statement)) == [1]


def test_only_transitions_write_ticket_state():
    paths_with_writes = {
        path.relative_to(settings.BASE_DIR).as_posix()
        for app in APPS
        for path in (settings.BASE_DIR / app).rglob("*.py")
        if "migrations" not in path.parts and any(find_state_writes(path.read_text()))
    }

    assert paths_with_writes == {"tickets/services/transitions.py"}
