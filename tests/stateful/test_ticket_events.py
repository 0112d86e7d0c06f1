"""Set STATEFUL_EXAMPLE_COUNT, and STATEFUL_SEED for other sequences, to run this for longer."""

import os

from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.stateful.machine import TicketMachine


def test_no_sequence_of_events_loses_or_leaks_anything(shop, claude, smtp, staff, signed_in):
    @seed(int(os.environ.get("STATEFUL_SEED", 1)))
    def create_machine():
        return TicketMachine(shop, claude, smtp, staff, signed_in)

    options = settings(
        max_examples=int(os.environ.get("STATEFUL_EXAMPLE_COUNT", 8)),
        stateful_step_count=30,
        derandomize=False,
        database=None,
        report_multiple_bugs=False,
        phases=[Phase.generate],  # Shrinking would take many minutes.
    )
    run_state_machine_as_test(create_machine, settings=options)
