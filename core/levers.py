import re

from django.db import transaction

from core.errors import Refused
from core.models import Levers, User
from core.versions import lock_versions, save_version

# Going live puts the limits into effect, so it takes the permission that sets them.
GO_LIVE_PERMISSION = "approvals.change_limit"


def check_model_id(model: str) -> None:
    if model and not re.fullmatch(r"claude-[a-z0-9.-]{1,90}", model):
        raise Refused(f"{model!r} is not a model id such as claude-sonnet-5-6.")


@transaction.atomic
def pull_levers(*, by: User | None, **positions: bool | str) -> Levers:
    if positions.get("live") and by and not by.has_perm(GO_LIVE_PERMISSION):
        raise Refused(f"{by} may not go live. Only a lead may.")
    lock_versions(Levers)
    levers = Levers.current()
    for name, position in positions.items():
        setattr(levers, name, position)
    check_model_id(levers.pinned_model)
    save_version(levers, by=by)
    return levers
