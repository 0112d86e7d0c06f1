"""The model bill for the demo's ticket 4187, from request sizes, beside the usual loop's."""

import json

from benchmarks.scratch import scratch_home
from benchmarks.services import script


def main():
    with scratch_home():
        from django.conf import settings

        from benchmarks import usual_loop
        from core import jobs
        from desk import sample_shops
        from memory.models import Passage
        from memory.vectors import embed_each
        from tests.support.claude import Claude, brief_in, follow_the_brief

        sample_shops.load("northwind")
        list(embed_each(Passage.objects.all()))
        with Claude() as claude:
            settings.ANTHROPIC_API_KEY, settings.ANTHROPIC_BASE_URL = claude.key, claude.url
            claude.otherwise = follow_the_brief
            ours = recorded(
                claude, lambda: jobs.perform(jobs.claimable().get(kind="answer", subject="4187").pk)
            )
            duplicate = brief_in(claude.lap_requests[0])["findings"][0]["payment_id"]
            claude.otherwise = script

            def loop():
                messages = [
                    {
                        "role": "user",
                        "content": f"{usual_loop.context_of(4187).brief.asked} steps=7 pay={duplicate}",
                    }
                ]
                while len(messages) < 2 or not usual_loop.has_replied(messages[-2]):
                    answer = usual_loop.ask(4187, messages)
                    messages += [answer, usual_loop.act(4187, answer)]

            usual = recorded(claude, loop)
        bills = {
            "ours": cents(ours, cached=True),
            "ours, on a cold cache": cents(ours, cached=True, warm=False),
            "the usual loop, fully cached": cents(usual, cached=True),
            "the usual loop, uncached": cents(usual, cached=False),
        }
    for name, bill in bills.items():
        calls = ours if name.startswith("ours") else usual
        tokens = sum(size(request) + size(answer) for request, answer in calls)
        print(
            f"{name}: {len(calls)} calls, {tokens:,} tokens, {bill:.2f} cents; ours is {bills['ours'] / bill:.2f} of it"
        )


def recorded(claude, work):
    calls, answer = [], type(claude)._answer
    claude._answer = lambda request: (
        result := answer(claude, request),
        calls.append((request, result[0])),
    )[0]
    work()
    return calls


def size(value):
    from tests.support.claude import CHARACTERS_PER_TOKEN

    return len(json.dumps(value)) // CHARACTERS_PER_TOKEN


def cents(calls, *, cached, warm=True):
    """With caching, the prompt and tools are already there, and each call reads the one before."""
    from agent.claude import price

    total = stored = 0
    for request, answer in calls:
        usage = {"input_tokens": size(request), "output_tokens": size(answer)}
        if cached and "tools" in request:
            prefix = size([request["tools"], request["system"]])
            read = max(stored, prefix if warm else 0)
            stored = size(request) if "cache_control" in request else prefix
            usage |= {
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": stored - read,
                "input_tokens": size(request) - stored,
            }
        total += price(usage, request["model"])
    return total / 10_000


if __name__ == "__main__":
    main()
