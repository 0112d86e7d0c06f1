"""How often the plain guards object to ordinary public text.

.venv/bin/python -m benchmarks.guards QUESTIONS.csv POLICY_PATH...
"""

import csv
import re
import sys
from pathlib import Path

from benchmarks.scratch import scratch_home


def main():
    questions, *policies = map(Path, sys.argv[1:])
    with scratch_home():
        from django.utils import timezone

        from agent.injection import looks_injected
        from approvals.annex import Source
        from approvals.facts import load_facts
        from approvals.reply_validation.context import ValidationContext
        from approvals.reply_validation.validator import validate_reply
        from memory.passages import passages_of
        from memory.policy_files import policies_at
        from tickets.models import Ticket

        asked = [row["text"] for row in csv.DictReader(questions.open())]
        report("Customers' questions taken for injection", asked, looks_injected)
        documents = [one for path in policies for one in policies_at(path)]
        passages = [text for one in documents for text in passages_of(one.title, one.text)]
        report("Passages taken for injection", passages, looks_injected)
        facts = load_facts(Ticket(), asked_at=timezone.now())
        replies = [
            (sentence, [Source(label="", text=passage)])
            for passage in passages
            for sentence in re.split(r"(?<=[.!?]) |\n", passage)
            if len(sentence) > 40
        ]
        report(
            "Sentences refused as a reply that cites their passage",
            replies,
            lambda reply: validate_reply(reply[0], ValidationContext(facts, sources=reply[1])),
        )


def report(name, texts, objects):
    alarms = [(objection, text) for text in texts if (objection := objects(text))]
    print(f"{name}: {len(alarms)} of {len(texts):,}")
    for alarm in alarms[:20]:
        print(f"  {str(alarm)[:250]}", file=sys.stderr)


if __name__ == "__main__":
    main()
