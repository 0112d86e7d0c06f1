"""Data that a release stored is complete after an upgrade, and its pending work finishes once."""

import copy
import json
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import Group
from django.test import Client
from django.urls import reverse
from standardwebhooks import Webhook

from agent.models import Guidance, Lap, Run
from approvals.models import Limit, Rules, Task, ToolServer
from billing.models import Customer, Order, Payment, Refund
from core.models import Job, Levers, User
from memory.models import HelpCentre, Memory
from tests.fixtures.releases.scenarios import run_command
from tests.support.claude import follow_the_brief, refund
from tests.support.imap import PASSWORD, Imap
from tests.support.loopback import Answer, Loopback
from tests.support.shop import mail, pdf, photo
from tests.test_backups import holds
from tickets.models import Attachment, Integration, Mailbox, Ticket, Voice, Widget

REFUND_KINDS = ("duplicate", "purchase", "item", "fee")


class RecordingServer(Loopback):
    def __init__(self):
        self.requests = []

    def handle(self, method, path, headers, body):
        self.requests.append((urlsplit(path).path, dict(headers), body))
        if path != "/events":
            raise Answer(404, {})
        return {}


@pytest.fixture(autouse=True)
def server(shop, settings):
    """Replaces each host in the fixture, so that no job leaves the loopback interface."""
    settings.PRIVATE_NETWORKS = ["127.0.0.1/32"]
    with RecordingServer() as server, Imap() as server.imap:
        Integration.objects.update(url=f"{server.url}/events")
        ToolServer.objects.update(url=f"{server.url}/mcp")
        HelpCentre.objects.update(sitemap=f"{server.url}/sitemap.xml")
        Mailbox.objects.update(imap_url=server.imap.url)
        yield server


@pytest.fixture
def idle_shop(shop):
    """The shop after its queued jobs have run, with the consent rule off."""
    shop.set_rules(needs_yes=False)
    shop.work()
    return shop


@pytest.fixture
def lead_client(shop, signed_in):
    return signed_in(User.objects.get(username="lead"))


def approve_proposal(ticket):
    run_command("decide", ticket.proposal.pk, "approve", "--as", "lead", "--wait")


def get_admin_url(model):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")


def test_tickets_are_unchanged_and_their_pages_open(shop, lead_client):
    for expected in copy.deepcopy(shop.release.expected["tickets"]):
        # After a restore, work that was in progress may have been executed since the backup.
        is_restored = shop.release.route == "restore"
        for expected_refund in expected["refunds"]:
            if is_restored and expected_refund["status"] == "reserved":
                expected_refund["status"] = "unknown"
        if not (is_restored and expected["subject"] == "queued approval"):
            actual = json.loads(run_command("show", expected["id"], "--json"))
            assert holds(actual, expected), (actual, expected)
        paths = [f"/queue/{proposal['id']}/" for proposal in expected["proposals"]]
        for path in [f"/tickets/{expected['id']}/", *paths]:
            assert lead_client.get(path, follow=True).status_code == 200, path


def test_settings_policies_memories_and_attachments_are_kept(shop, lead_client):
    limits = {
        limit.currency: (limit.automatic, limit.on_word, limit.approval, limit.daily, limit.keep_it)
        for limit in Limit.in_force()
    }
    assert limits["USD"] == (120_00, 45_00, 600_00, 7000_00, 0)
    assert (limits["EUR"][0], limits["EUR"][-1]) == (70_00, 3_00)
    assert Limit.objects.filter(automatic=110_00).exists()
    rules = Rules.current()
    assert (rules.state_days, rules.send_back_days, rules.needs_yes) == (21, 40, True)
    assert (Levers.current().daily_dollars, Levers.current().live) == (75, True)
    assert Voice.current().holding == "Thank you. A colleague will answer."
    assert Guidance.current().instructions == "Sign as Lumen."

    passages = run_command("search_policy", "warranty of lamps", "--json")
    assert ("three years" in passages, "two years" in passages) == (True, False)
    memories = Memory.objects.filter(customer=shop.get_ticket("memory").row.customer)
    assert [memory.text for memory in memories] == ["Prefers deliveries on Fridays."]
    attachments = Attachment.objects.filter(message__ticket=shop.get_ticket("automatic item").id)
    contents = {
        lead_client.get(attachment.get_absolute_url()).getvalue() for attachment in attachments
    }
    assert contents == {photo((9, 9)), pdf("Receipt")}


def test_secrets_decrypt_and_roles_keep_their_permissions(shop, signed_in):
    secrets, mailbox = shop.release.expected["secrets"], Mailbox.objects.get()
    assert (mailbox.password, mailbox.oauth_client_secret, mailbox.refresh_token) == (
        PASSWORD,
        "OAuth client secret",
        "OAuth refresh token",
    )
    assert Widget.objects.get().secret == "widget secret"
    assert Integration.objects.get().secret == secrets["integration"]
    assert ToolServer.objects.get().token == "MCP token"
    headers = {"Authorization": f"Bearer {secrets['api_key']}"}
    assert Client().get("/api/tickets/1", headers=headers).status_code == 200

    expected_permissions = shop.release.expected["permissions"]
    released_codenames = set().union(*expected_permissions.values())
    for name, codenames in expected_permissions.items():
        actual = Group.objects.get(name=name).permissions.values_list("codename", flat=True)
        assert released_codenames & set(actual) == set(codenames), name
    models = (Payment, Refund, Voice, ToolServer)
    for username, expected_models in {
        "auditor": {Payment, Voice, ToolServer},
        "approver": {Refund},
        "lead": set(models),
    }.items():
        client = signed_in(User.objects.get(username=username))
        statuses = {
            model: client.get(get_admin_url(model), follow=True).status_code for model in models
        }
        assert statuses == {model: 200 if model in expected_models else 403 for model in models}


def test_pending_approvals_are_executed_once(idle_shop):
    shop = idle_shop
    expected_amounts = {
        "pending duplicate": ["310.00"],
        "pending purchase": ["310.00"],
        "pending item": ["80.00"],
        "pending fee": ["160.00"],
        "pending cancellation": ["200.00"],
        "pending address": [],
        "received return": ["200.00"],
        "referred": ["90.00"],
    }
    tickets = {name: shop.get_ticket(name) for name in expected_amounts}
    previous_refund_count = len(shop.refunded)

    for ticket in tickets.values():
        approve_proposal(ticket)
    shop.time_passes(minutes=12)

    assert {name: (ticket.proposal.status, ticket.refunds) for name, ticket in tickets.items()} == {
        name: ("done", [(amount, "done") for amount in amounts])
        for name, amounts in expected_amounts.items()
    }
    assert len(shop.refunded) == previous_refund_count + 7
    assert Order.objects.filter(address="1 New Road").count() == 1
    for kind in REFUND_KINDS:
        name = f"pending {kind}"
        repeated = shop.request_actions(name, shop.get_calls(name))
        assert (repeated.status, repeated.refunds) == ("with_staff", []), name


def test_completed_refunds_and_replacements_still_count(idle_shop):
    shop = idle_shop
    names = [f"{state} {kind}" for state in ("automatic", "approved") for kind in REFUND_KINDS]
    requests = [(name, shop.get_calls(name)) for name in names]
    replaced_payment_id = shop.scenarios["replacement"]["payment_id"]
    requests.append(("replacement", [refund(replaced_payment_id, "40.00", "lost_parcel")]))
    previous_refunds = shop.refunded

    # A refund that was not counted would be paid again, or would wait for approval.
    for name, calls in requests:
        assert shop.request_actions(name, calls).status == "with_staff", name
    # The remaining charge of a refunded pair is refundable, but is not a duplicate.
    original = refund(shop.scenarios["automatic duplicate"]["original_payment_id"], "30.00")
    assert shop.request_actions("automatic duplicate", [original]).status == "with_staff"

    assert shop.refunded == previous_refunds


def test_a_failed_refund_and_a_merged_customers_duplicate_are_still_owed(idle_shop):
    shop = idle_shop
    retry = shop.request_actions("failed refund", shop.get_calls("failed refund"))
    approve_proposal(retry)
    duplicate = refund(shop.scenarios["merge target"]["merged_payment_id"], "33.00")
    merged = shop.request_actions("merge target", [duplicate])

    assert retry.refunds == [("31.00", "awaiting_payout")]
    assert merged.refunds == [("33.00", "done")]
    assert shop.get_ticket("merge source").row.merged_into == shop.get_ticket("merge target").row


def test_interrupted_work_finishes_once(shop, claude, stripe, smtp, lead_client):
    claude.otherwise = follow_the_brief
    shop.set_rules(needs_yes=False)
    # After a restore, the open task asks whether the payout was already made.
    open_tasks = Task.objects.filter(closed_at=None)
    task = open_tasks.get(action__proposal__ticket=shop.get_ticket("manual payout").id)

    for step in ("claim", "done", "done"):
        lead_client.post(f"/tasks/{task.pk}/", {"step": step})
    shop.time_passes(minutes=12)

    expected_amounts = {
        "manual payout": "34.00",
        "unfinished run": "35.00",
        "reserved refund": "36.00",
        "queued reply": "37.00",
        "queued answer": "38.00",
        "unrecorded Stripe refund": "39.00",
    }
    for name, amount in expected_amounts.items():
        ticket = shop.get_ticket(name)
        assert (ticket.status, ticket.refunds) == ("resolved", [(amount, "done")]), name
        mails = [sent for sent in smtp.mails if sent.recipients == [ticket.buyer.address]]
        assert sum(amount in sent.get_body(["plain"]).get_content() for sent in mails) == 1, name
    assert [amount for _, amount in stripe.refunded] == [39_00]
    assert not Run.objects.filter(ending="").exists()
    approved = shop.get_ticket("queued approval")
    assert (approved.status, approved.refunds) == {
        "first start": ("resolved", [("320.00", "done")]),
        "restore": ("with_staff", []),
    }[shop.release.route]


def test_queued_jobs_of_every_kind_run(shop, server, smtp):
    stored_jobs = Job.objects.filter(pk__in=list(Job.objects.values_list("pk", flat=True)))
    assert len({job.kind for job in stored_jobs}) >= len(shop.release.expected["job_kinds"])
    server.imap.delivers(mail("new@buyer.example", "Hello", subject="From the mailbox"))

    shop.time_passes(minutes=15)
    shop.work("embed")

    assert list(stored_jobs.filter(attempts__gt=0).values_list("kind", "subject")) == []
    assert Ticket.objects.filter(subject="From the mailbox").exists()
    assert Customer.objects.filter(email="new@buyer.example").exists()
    assert "Interlock: work is stuck" in [sent["Subject"] for sent in smtp.mails]
    assert len(shop.get_ticket("pending duplicate").sent("holding")) == 1
    requests = {path: (headers, body) for path, headers, body in server.requests}
    assert set(requests) == {"/events", "/mcp", "/sitemap.xml"}
    assert "Bearer MCP token" in requests["/mcp"][0].values()
    headers, body = requests["/events"]
    shop.clock.move_to(int(headers["webhook-timestamp"]))
    Webhook(shop.release.expected["secrets"]["integration"]).verify(body, headers)


def test_returns_are_refunded_once(idle_shop, lead_client):
    shop, ticket = idle_shop, idle_shop.get_ticket("open return")
    form = {"step": "receive_return", "return_id": shop.scenarios["open return"]["return_id"]}
    assert ticket.refunds == []

    for _ in range(2):
        lead_client.post(f"/tickets/{ticket.id}/", form)
        shop.time_passes(minutes=6)

    assert ticket.refunds == [("40.00", "done")]
    assert shop.get_ticket("queued return").refunds == [("40.00", "done")]
    received = shop.get_ticket("received return").json["proposals"]
    assert [proposal["status"] for proposal in received] == ["done", "pending"]


def test_a_yes_completes_the_pending_consent(shop):
    shop.work()
    ticket = shop.get_ticket("pending consent")
    assert ticket.refunds == []

    shop.script_model("pending consent", shop.get_calls("pending consent"))
    ticket.adds("Yes")

    assert ticket.refunds == [("40.00", "done")]


def test_runs_replay_with_the_same_outcome(shop):
    subjects = {ticket["id"]: ticket["subject"] for ticket in shop.release.expected["tickets"]}
    ticket_ids = [pk for pk in subjects if subjects[pk] not in {"unfinished run", "queued answer"}]

    output = run_command("replay", *ticket_ids, "--json")

    replays = [json.loads(line) for line in output.splitlines()]
    differences = {subjects[replay["ticket"]]: replay["differences"] for replay in replays}
    assert differences == {subjects[pk]: [] for pk in ticket_ids}
    failed_laps = [lap for lap in Lap.objects.select_related("run") if lap.is_failed_request]
    assert [subjects[lap.run.ticket_id] for lap in failed_laps] == ["unavailable reply check"]
