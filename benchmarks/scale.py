"""Pages, API lists and the brief at a million tickets against ten thousand, as many being recent."""

import statistics
import sys
import time
from functools import partial

from benchmarks.rig import rig

SMALL, RECENT = 10_000, 5000
PAGES = [
    *("/queue/list/", "/tickets/", "/tickets/?status=all", "/tickets/?status=resolved&owner=me"),
    *("/tickets/?q=invoice", "/tickets/?q=word4242", "/tickets/?q=c3@buyer.example"),
    *("/dashboard/?days=91", "/backtest/USD/?automatic=400", "/tasks/", "/reviews/"),
    *(
        f"/admin/{name}/"
        for name in (
            "approvals/proposal",
            "agent/run",
            "billing/payment",
            "billing/refund",
            "billing/customer",
            "memory/memory",
            "core/auditentry",
        )
    ),
]


def main():
    large = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with rig() as shop:
        from tests.support.shop import until
        from tickets.models import Ticket

        add_tickets(RECENT, days=(0, 90))
        add_tickets(200, status="with_staff")
        tickets = [shop.post(*ticket)["id"] for ticket in shop.customers(60)]
        until(lambda: not Ticket.objects.filter(status="open").exists())
        add_tickets(SMALL - Ticket.objects.count(), days=(100, 1000))
        before = measure(shop, tickets[0])
        browser = shop.browser()
        click = statistics.median(approve_by_click(browser, one) for one in tickets[30:])
        print(
            f"Approve click to refund recorded: {1000 * click:.0f} ms, {click / before['ticket page'][0]:.2f} of a ticket page"
        )
        add_tickets(large - SMALL, days=(100, 1000))
        for name, (seconds, queries) in measure(shop, tickets[0]).items():
            was, counted = before[name]
            print(
                f"{name}: {1000 * was:.0f} to {1000 * seconds:.0f} ms ({seconds / was:.2f}), {counted} to {queries} queries"
            )


def measure(shop, ticket_id):
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from agent.brief import load_brief
    from tickets.models import Ticket

    browser, inside = shop.browser(), Client(HTTP_HOST="localhost", headers=dict(shop.api.headers))
    inside.force_login(shop.lead)
    browser.headers.update(shop.api.headers)
    ticket = Ticket.objects.get(pk=ticket_id)
    paths = {
        path: path
        for path in [*PAGES, "/api/tickets?status=with_staff", "/api/tickets", "/api/proposals"]
    }
    paths |= {
        "ticket page": ticket.get_absolute_url(),
        "card": ticket.proposals.get().get_absolute_url(),
    }
    ways = {
        name: (lambda path=path: browser.get(path).raise_for_status(), partial(inside.get, path))
        for name, path in paths.items()
    }
    ways["brief"] = (partial(load_brief, ticket),) * 2
    found = {}
    for name, (timed, counted) in ways.items():
        with CaptureQueriesContext(connection) as queries:
            counted()
        found[name] = (statistics.median(seconds_for(timed) for _ in range(15)), len(queries))
    return found


def seconds_for(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def approve_by_click(browser, ticket_id):
    from approvals.models import Action, Proposal

    proposal = Proposal.objects.get(ticket=ticket_id)
    done = Action.objects.filter(proposal=proposal, status="done")

    def click():
        assert (
            browser.post(proposal.get_absolute_url(), data={"decision": "approve"}).status_code
            == 302
        )
        while not done.exists():
            time.sleep(0.003)

    return seconds_for(click)


def add_tickets(number, *, status="resolved", days=(0, 1), text="A question about an invoice"):
    """Each with a customer and a message and, if resolved, all that a refund leaves. Gives the first id."""
    from django.conf import settings
    from django.db import connection

    from agent.models import Run
    from approvals.models import Proposal
    from billing.models import Customer, Payment, Refund
    from core.models import AuditEntry
    from memory.models import Memory
    from tickets.models import Message, Ticket

    with connection.cursor() as cursor:
        cursor.execute("SELECT GREATEST(100000, MAX(id)) + 100000 FROM tickets_ticket")
        (first,) = cursor.fetchone()
        at = f"now() - interval '1 day' * ({days[1]} - {days[1] - days[0]}.0 * (n - {first}) / {number})"

        def insert(model, **values):
            blank = model()
            fields = [
                one
                for one in model._meta.concrete_fields
                if one.attname in values or not (one.has_db_default() or one.null)
            ]
            defaults = [
                one.get_db_prep_save(getattr(blank, one.attname), connection)
                for one in fields
                if one.attname not in values
            ]
            cursor.execute(
                f"INSERT INTO {model._meta.db_table} ({', '.join(f'"{one.column}"' for one in fields)}) "
                f"SELECT {', '.join(values.get(one.attname, f'%s::{one.cast_db_type(connection)}') for one in fields)} "
                f"FROM generate_series({first}, {first + number - 1}) n",
                defaults,
            )

        price = {
            "id": "n",
            "external_id": "'x' || n",
            "minor": "1000 + mod(n::bigint * 7919, 40000)",
            "currency": "'USD'",
        }
        insert(Customer, id="n", external_id="'x' || n", email="'x' || n || '@buyer.example'")
        done = status == "resolved"
        insert(
            Ticket,
            id="n",
            customer_id="n",
            contact="'x' || n || '@buyer.example'",
            subject="'Ticket ' || n",
            status=f"'{status}'",
            revision="1",
            created_at=at,
            waiting_since=at,
            replied_at=at if done else "NULL::timestamptz",
        )
        insert(
            Message,
            id="n",
            ticket_id="n",
            direction="'in'",
            revision="1",
            verified="true",
            text=f"'{text} word' || (n - {first})",
            created_at=at,
        )
        if done:
            insert(Payment, **price, customer_id="n", captured_at=at)
            insert(
                Refund,
                **price,
                payment_id="n",
                source="'interlock'",
                reason="'duplicate'",
                created_at=at,
            )
            verdict = """'{"tier": "automatic", "rule": ""}'::jsonb"""
            insert(
                Proposal,
                **{name: price[name] for name in ("id", "minor", "currency")},
                ticket_id="n",
                revision="1",
                status="'done'",
                drafted_by="'model'",
                judgement=verdict,
                only_limits="true",
                asked_at=at,
                created_at=at,
            )
            insert(
                Run,
                id="n",
                ticket_id="n",
                revision="1",
                guidance_id="1",
                ending="'replied'",
                started_at=at,
            )
            insert(
                Memory,
                id="n",
                customer_id="n",
                text="'Refunded.'",
                embedded_by=f"'{settings.EMBEDDING_MODEL}'",
                created_at=at,
            )
            insert(AuditEntry, id="n", action="'action.done'", subject="'action:' || n", at=at)
        cursor.execute("VACUUM ANALYZE")
    return first


if __name__ == "__main__":
    main()
