"""Latency at a steady rate, many tickets on a slow model, and what a backlog delays."""

import statistics
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.rig import rig

RATE, MODEL_SECONDS = 14, 1.5


def main():
    seconds = int(sys.argv[1]) if sys.argv[1:] else 300
    with rig() as shop:
        steady(shop, 5)
        latencies = steady(shop, seconds)
        middle, high = statistics.median(latencies), statistics.quantiles(latencies, n=20)[-1]
        print(
            f"{len(latencies)} tickets at {RATE} a second: {middle:.2f} of the model's delay at p50, {high:.2f} at p95"
        )
        report_bytes()
        slow_model(shop)
        backlog(shop)


def steady(shop, seconds):
    from tests.support.shop import until

    tickets, sent = shop.customers(RATE * seconds, "118.00"), {}
    started = time.monotonic()

    def send(address, text):
        sent[address] = time.time()
        shop.post(address, f"{text} wait={MODEL_SECONDS / 3}")

    with ThreadPoolExecutor(16) as threads:
        for number, ticket in enumerate(tickets):
            time.sleep(max(started + number / RATE - time.monotonic(), 0))
            threads.submit(send, *ticket)
    until(lambda: all(shop.mails[address] for address in sent), 600)
    return [(shop.mails[address][0][1] - at) / MODEL_SECONDS for address, at in sent.items()]


def report_bytes():
    from django.db import connection

    from tickets.models import Ticket

    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT SUM(pg_total_relation_size(relid)), SUM(n_tup_ins) FROM pg_stat_user_tables "
            "WHERE relname ~ '^(tickets|agent|approvals|core|memory|desk)_|billing_refund'"
        )
        size, rows = (int(total) / Ticket.objects.count() for total in cursor.fetchone())
    print(f"A ticket inserts {rows:.0f} rows and leaves {size / 1000:.0f} kB, with indexes")


def slow_model(shop):
    from django.db import connection

    from agent.models import Run
    from tests.support.shop import until

    tickets = shop.customers(200, "118.00")
    for address, text in tickets:
        shop.post(address, f"{text} wait=12")
    until(lambda: Run.objects.filter(ending="").count() == 200)
    (worker,) = [one for one in shop.up.workers() if "bulk" in one.cmdline()]
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT COUNT(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"
        )
        (connections,) = cursor.fetchone()
    megabytes = psutil.Process(worker.pid).memory_info().rss / 2**20
    print(
        f"200 runs waiting on the model: one process of {megabytes:.0f} MiB, {connections} connections in all"
    )
    until(lambda: all(shop.mails[address] for address, _ in tickets), 200)


def backlog(shop):
    from django.db import connection

    from benchmarks.scale import add_tickets
    from tickets.models import Widget

    widget = Widget.objects.create(name="Chat", origins="http://localhost", shadow=False)
    pending = [shop.post(*ticket)["id"] for ticket in shop.customers(10)]
    time.sleep(3)
    quiet = approve_and_chat(shop, widget, pending[:5])
    first = add_tickets(50_000, status="open", text="Hello wait=5")
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO core_job (kind, subject, queue, due_at, fence, attempts) "
            "SELECT 'answer', id, 'bulk', now(), 0, 0 FROM tickets_ticket WHERE id >= %s",
            [first],
        )
    time.sleep(10)
    for name, before, busy in zip(
        ("Approval to refund", "Chat answer"),
        quiet,
        approve_and_chat(shop, widget, pending[5:]),
        strict=True,
    ):
        print(f"{name}: {before:.2f} s when quiet, {busy:.2f} s behind a backlog of 50,000")


def approve_and_chat(shop, widget, tickets):
    from benchmarks.scale import approve_by_click
    from tests.support.shop import until

    browser, chats = shop.browser(), []
    for _ in range(5):
        visitor, started = {"Interlock-Visitor": uuid.uuid4().hex}, time.monotonic()
        path = f"/chat/{widget.pk}/messages/"
        browser.post(path, data={"text": "Hello", "message_id": "1"}, headers=visitor)
        until(
            lambda path=path, visitor=visitor: (
                len(browser.get(path, headers=visitor).json()["messages"]) > 1
            )
        )
        chats.append(time.monotonic() - started)
    return statistics.median(approve_by_click(browser, one) for one in tickets), statistics.median(
        chats
    )


if __name__ == "__main__":
    main()
