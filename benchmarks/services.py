"""The scripted model and a mail server, in a process whose CPU is not counted.

A ticket's text steers the script: `pay=ID` names the duplicate, `wait=S` delays each call, and
`steps=N` makes the large model take N calls of one tool each.
"""

import json
import re
import sys
import time

from tests.support.claude import Claude, call, refund, reply
from tests.support.smtp import Smtp

TEXT = "I was charged twice for my March invoice, please refund the duplicate."
READS = [
    ("lookup_invoices", {}),
    ("check_payments", {}),
    ("search_memory", {"query": "duplicate charge"}),
    ("search_policy", {"query": "duplicate charge refund"}),
    ("calculate", {"expression": "2 * 482.60 - 482.60"}),
]


def setting(request, name, default):
    found = re.search(rf"{name}=([\w.-]+)", json.dumps(request["messages"][0]))
    return found[1] if found else default


def script(request):
    amount = setting(request, "amount", "482.60")
    # The reply check sees the reply and not the ticket, so the delay is passed on in it.
    wait = f"wait={setting(request, 'wait', 0)}"
    if not (payment := setting(request, "pay", "")):
        return [reply(f"Hello. {wait}")]
    acts = [refund(payment, amount), reply(f"We have refunded ${amount}. We are sorry. {wait}")]
    if not (steps := int(setting(request, "steps", 0))):
        return acts
    taken = sum(
        "toolu_brief" not in json.dumps(one)
        for one in request["messages"]
        if one["role"] == "assistant"
    )
    return [[*(call(name, **given) for name, given in READS[: steps - 2]), *acts][taken]]


class Scripted(Claude):
    def _answer(self, request):
        self.requests.clear()
        time.sleep(float(setting(request, "wait", 0)))
        return super()._answer(request)


class Recorder(Smtp):
    async def handle_DATA(self, server, session, envelope):
        message_id = re.search(rb"Message-ID:\s*(\S+)", envelope.content)[1].decode()
        print(json.dumps([envelope.rcpt_tos[0], message_id, time.time()]), flush=True)
        return "250 OK"


if __name__ == "__main__":
    with Scripted() as claude, Recorder() as smtp:
        claude.otherwise = script
        print(
            json.dumps(
                {
                    "ANTHROPIC_API_KEY": claude.key,
                    "ANTHROPIC_BASE_URL": claude.url,
                    "EMAIL_URL": smtp.url,
                }
            ),
            flush=True,
        )
        sys.stdin.read()
