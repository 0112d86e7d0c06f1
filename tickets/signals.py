"""Sent inside the transaction, with the ticket locked. Receivers never modify the ticket."""

from enum import Enum, auto

from django.dispatch import Signal


class ProposalEffect(Enum):
    """What a new revision of a ticket does to its live proposal."""

    WITHDRAW = auto()
    # Withdrawn only if the agent is about to draft it again.
    REDRAFT = auto()
    KEEP = auto()
    # The proposal stays, and completing it does not resolve the ticket.
    KEEP_WITH_STAFF = auto()


# The ticket's revision was incremented. Arguments: ticket, status (the requested one), reason,
# effect. A receiver returns the status that the surviving proposal requires, or None.
revised = Signal()

# A ticket is about to be merged into another. Arguments: source, target, revision. A receiver that
# moves a proposal to `target` gives it `revision`, and returns the revision that it had before.
merging = Signal()

# The ticket is the agent's to answer. Arguments: ticket.
opened = Signal()

# The ticket is resolved or with staff, so the agent has no work on it. Arguments: ticket.
idle = Signal()

# Staff corrected `ticket.customer`, which is not saved yet. Arguments: ticket. A receiver may raise
# Refused to roll the correction back.
customer_corrected = Signal()
