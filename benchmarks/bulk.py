"""Commands at ten times the size: their time, and their peak memory. And starting the demo."""

import json
import os
import random
import subprocess
import time

import yaml

from benchmarks.rig import rig


def main():
    with rig(serving=False) as shop:
        from tests.support.stripe import Stripe

        with Stripe() as stripe:
            shop.up.uses(stripe=stripe)
            shop.stripe = stripe
            ways = {
                ledger: 100_000,
                policies: 200,
                mails: 100,
                replays: 100,
                stripe_sync: 200,
                cases: 15,
            }
            for way, size in ways.items():
                (small, low), (large, high) = (
                    run(shop, *way(shop, number)) for number in (size, 10 * size)
                )
                print(
                    f"{way.__name__}, {size:,} to {10 * size:,}: {small:.1f} to {large:.1f} s ({large / small:.1f}), {low} to {high} MiB",
                    flush=True,
                )
        demo(shop)


def run(shop, *arguments):
    started, environment = time.monotonic(), os.environ | shop.up.environment
    if arguments[0] == "eval":
        del environment["ANTHROPIC_API_KEY"]
    # Through a fresh process, since a fork of this one would start with its peak memory.
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], stdout=s.DEVNULL); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    result = subprocess.run(
        [shop.up.command[0], "-S", "-c", measure, *shop.up.command, *map(str, arguments)],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert "Error" not in result.stderr.replace("Error: Gates not passed", ""), result.stderr
    return time.monotonic() - started, int(result.stdout) // 1024


def ledger(shop, size):
    chance, folder = random.Random(size), shop.home.path / f"ledger{size}"
    folder.mkdir()
    with (folder / "customers.csv").open("w") as file:
        print(
            "id,email,name",
            *(f"{size}-{n},{size}-{n}@b.example,Name" for n in range(size // 10)),
            sep="\n",
            file=file,
        )
    with (folder / "payments.csv").open("w") as file:
        print("id,customer_id,amount,currency,captured_at", file=file)
        for n in range(size):
            at = time.strftime(
                "%Y-%m-%d %H:%M:%S", time.gmtime(chance.randrange(1_600_000_000, 1_790_000_000))
            )
            print(
                f"{size}-{n},{size}-{n // 10},{chance.randrange(10**5) / 100:.2f},USD,{at}",
                file=file,
            )
    return "import_ledger", folder


def policies(shop, size):
    chance, file = random.Random(size), shop.home.path / f"policies{size}.jsonl"
    words = ["refund", "return", "parcel", "invoice", "days", "seller", "goods", "tax", "card"]
    documents = (
        {"id": f"{size}-{n}", "text": " ".join(chance.choices(words, k=100))} for n in range(size)
    )
    file.write_text("\n".join(map(json.dumps, documents)))
    return "import_policies", file


def mails(shop, size):
    from tests.support.shop import mail

    (folder := shop.home.path / f"mail{size}").mkdir()
    for address, text in shop.customers(size):
        (folder / f"{address}.eml").write_bytes(mail(address, text))
    return "ingest", "--verified", "--wait", *sorted(folder.iterdir())


def replays(shop, size):
    from agent.models import Run

    return "replay", *Run.objects.values_list("ticket", flat=True)[:size]


def stripe_sync(shop, size):
    for _ in range(size - len(shop.stripe.objects["charges"])):
        shop.stripe.charge(shop.stripe.customer("someone@buyer.example"), 1000)
    return "sync_stripe", "--restart"


def cases(shop, size):
    from evals.cases import read_cases

    chosen = [case.model_dump(exclude_defaults=True) for case in read_cases([])[:: 150 // size]]
    (file := shop.home.path / f"cases{size}.yaml").write_text(yaml.safe_dump(chosen))
    return "eval", file


def demo(shop):
    from tests.support.installation import Installation

    for name in ("A new home", "The same again"):
        with Installation(shop.home.path) as fresh:
            started = time.monotonic()
            fresh.serve("demo")
            print(f"demo, {name.lower()}: {time.monotonic() - started:.1f} s")


if __name__ == "__main__":
    main()
