"""A scratch database in which tickets take the production path, and the parts that people play."""

import time
from collections.abc import Sequence

from django.conf import settings
from django.db import connection, transaction

from agent.jobs import ANSWER
from approvals.deciding import approve
from approvals.models import Proposal
from approvals.returns import receive_return
from billing.models import Return
from core import jobs
from core.errors import Refused
from core.models import Job, User

# Tables that migrations fill, with how many of their rows those are.
SEEDED = {
    "core_levers": 1,
    "approvals_limit": 1,
    "approvals_rules": 1,
    "tickets_voice": 1,
    "agent_guidance": 1,
    "agent_topic": 3,
}
UNTOUCHED = {
    "auth_group",
    "auth_group_permissions",
    "auth_permission",
    "django_content_type",
    "django_migrations",
}


@transaction.atomic
def empty_the_database() -> None:
    """Reset to the seeded rows, but live: trials measure the limits, not the wait to go live."""
    if not settings.IS_SCRATCH:
        raise Refused("Only a scratch home is ever emptied.")
    with connection.cursor() as cursor:
        statements = [
            f"DELETE FROM {table}" + (f" WHERE id > {SEEDED[table]}" if table in SEEDED else "")
            for table in set(connection.introspection.table_names()) - UNTOUCHED
        ]
        statements.append("UPDATE core_levers SET live = true")
        cursor.execute("; ".join(["SET LOCAL session_replication_role = replica", *statements]))


def work() -> None:
    """Do what is due, as workers would, and sit out the agent's waits."""
    while True:
        if due := list(jobs.claimable().order_by("pk").values_list("pk", flat=True)):
            for job_id in due:
                jobs.perform(job_id)
        elif Job.objects.filter(kind=ANSWER.name).exists():
            time.sleep(0.2)
        else:
            return


def approve_all(statuses: Sequence[str]) -> None:
    """As a lead who agrees with everything."""
    work()
    while proposal := Proposal.objects.filter(status__in=statuses).first():
        approve(proposal_id=proposal.pk, by=_lead())
        work()


def receive_all_returns() -> None:
    approve_all(Proposal.UNDECIDED)
    for awaited in Return.objects.filter(received_at=None):
        receive_return(return_id=awaited.pk, by=_lead())
        approve_all(Proposal.UNDECIDED)


def _lead() -> User:
    return User.objects.get_or_create(username="lead", is_superuser=True)[0]
