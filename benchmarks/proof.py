"""Automatic refunds against a simulated ground truth.

.venv/bin/python -m benchmarks.proof [--histories 10000] [--first-seed 1] [--processes N]
"""

import argparse
import math
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import time_machine
from django.test import override_settings

from benchmarks.scratch import scratch_home
from tests.simulation.model import IndistinguishableKind
from tests.simulation.runner import HISTORIES_PER_SHOP, SHOP_COUNT, Batch
from tests.simulation.scoring import MIN_AUTOMATIC_RATE, Score
from tests.simulation.sources import format_amount
from tests.support.stripe import Stripe


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--processes", type=int, default=os.process_cpu_count())
    arguments = parser.parse_args()
    batch_count = math.ceil(arguments.histories / (SHOP_COUNT * HISTORIES_PER_SHOP))
    seeds = range(arguments.first_seed, arguments.first_seed + batch_count)
    shards = [seeds[index :: arguments.processes] for index in range(arguments.processes)]
    start_time = time.monotonic()
    with ProcessPoolExecutor(len(shards), max_tasks_per_child=1) as pool:
        score = sum(pool.map(run_shard, filter(None, shards)), Score())
    print(f"Finished in {time.monotonic() - start_time:.0f} s")
    print_score(score)
    rates = [score.get_automatic_rate(name) for name in ("duplicate", "lost_parcel")]
    if score.overpayments or min(rates) < MIN_AUTOMATIC_RATE:
        sys.exit("A target is missed.")


def run_shard(seeds):
    score = Score()
    with (
        scratch_home(),
        Stripe() as stripe,
        override_settings(STRIPE_API_KEY=stripe.key, STRIPE_API_BASE=stripe.url),
        time_machine.travel(0, tick=True) as clock,
    ):
        from tests.simulation.adapter import Adapter

        for seed in seeds:
            batch_score = Batch(Adapter(clock, stripe), seed).run()
            for failure in batch_score.overpayments:
                print(f"Overpaid: {failure}", flush=True)
            for failure in batch_score.missed_debts:
                print(f"Not automatic: {failure}", flush=True)
            print(f"Seed {seed} done, {time.process_time():.0f} s of CPU so far", file=sys.stderr)
            score += batch_score
    return score


def print_score(score):
    print(f"Events: {dict(score.event_counts.most_common())}")
    print(
        f"{score.history_count:,} histories, {score.request_count:,} requests, "
        f"{score.refund_count:,} automatic refunds of ${format_amount(score.refunded_amount)}"
    )
    print(
        f"Overpaid: {len(score.overpayments)} purchases, by ${format_amount(score.overpaid_amount)}"
    )
    for kind in IndistinguishableKind:
        paid_count, count = score.excused_counts[kind], score.indistinguishable_counts[kind]
        print(f"Indistinguishable, {kind}: {paid_count} of {count} paid")
    for (name, exclusion_reason), count in sorted(score.debt_counts.items()):
        automatic_count = score.automatic_counts[name, exclusion_reason]
        print(
            f"Automatic, {name}, {exclusion_reason or 'complete records'}: "
            f"{automatic_count} of {count} ({automatic_count / count:.1%})"
        )


if __name__ == "__main__":
    main()
