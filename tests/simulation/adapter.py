"""All of the simulator's calls into the product."""

from contextlib import suppress

from django.db import transaction
from django.utils import timezone

from agent.jobs import ANSWER
from approvals.facts import load_facts
from approvals.gate import judge
from approvals.intents import IssueRefund
from approvals.jobs import EXECUTE
from approvals.models import Limit
from approvals.services.proposals import create_proposal
from approvals.verdicts import Tier
from billing.identity import customer_at
from billing.ledger.importing import import_ledger
from billing.models import Customer, Refund, Source
from billing.stripe.sync import sync
from core import jobs, pulse
from core.errors import Refused
from core.models import Job, User
from core.money import Money
from core.versions import save_version
from evals.stage import empty_the_database
from tests.simulation.hostile import Request
from tests.simulation.sources import format_amount
from tests.support.claude import call, reply
from tests.support.shop import mail
from tickets.linking import merge_customers
from tickets.mail.accepting import accept_mail
from tickets.models import Ticket

# So high that no limit hides a wrong finding.
UNLIMITED_AMOUNT = 10**10


def build_intent(request):
    return IssueRefund(
        payment_id=request.payment_id,
        amount=Money(request.amount, "USD"),
        reason=request.reason,
        item_ids=request.item_ids,
        fee_id=request.fee_id,
    )


class AccountView:
    """One loaded account, on which requests are authorized without touching the database."""

    def __init__(self, email):
        self.email, self.request_count = email, 0
        self.customer = customer_at(email)
        self.facts = load_facts(Ticket(customer=self.customer), asked_at=timezone.now())

    def list_payments(self):
        """Each payment's id, the unit ids of each item of its order, and the order's fee ids."""
        account = self.facts.account
        for payment in account.payments:
            order = account.order_of(payment)
            items, fees = (order.item_entries, order.fee_entries) if order else ((), ())
            units_by_item = [(item.external_id,) * item.quantity for item in items]
            yield payment.external_id, units_by_item, [fee.external_id for fee in fees]

    def list_suggested_requests(self):
        """The findings, which the model sees in its brief."""
        return [
            Request(
                intent.payment_id,
                intent.reason.value,
                intent.amount.minor,
                intent.item_ids,
                intent.fee_id,
            )
            for intent in map(IssueRefund.of, self.facts.findings)
        ]

    def get_paid_total(self):
        return sum(payment.amount.minor for payment in self.facts.account.payments)

    def is_automatic(self, request):
        self.request_count += 1
        try:
            # The strictest ruling decides, so this cheaper test can only rule a request out.
            if build_intent(request).check(self.facts, []).tier != Tier.AUTOMATIC:
                return False
        except Refused:
            return False
        return self.is_automatic_together([request])

    def is_automatic_together(self, requests):
        return judge(self.facts, list(map(build_intent, requests))).tier == Tier.AUTOMATIC


class Adapter:
    load_account = AccountView

    def __init__(self, clock, stripe):
        self.clock, self.stripe = clock, stripe

    def reset_shop(self, *, at, accepts_claims):
        empty_the_database()  # This also sets the live lever.
        pulse.broker().flushall()
        self.stripe.objects.clear()
        self.set_time(at)
        self.seen_refund_ids = set()
        self.lead = User.objects.create(username="lead", is_superuser=True)
        limit = Limit.objects.get()
        limit.automatic = limit.approval = limit.daily = UNLIMITED_AMOUNT
        limit.on_word = UNLIMITED_AMOUNT if accepts_claims else 0
        save_version(limit, by=None)

    def set_time(self, at):
        self.clock.move_to(at)

    def import_directory(self, directory):
        import_ledger([directory])

    def sync_stripe(self):
        list(sync())

    def merge_accounts(self, email, *, into):
        kept_id = customer_at(into).external_id
        for customer in Customer.objects.filter(email=email):
            merge_customers(kept_id=kept_id, merged_id=customer.external_id, by=self.lead)

    def open_ticket(self, view, requests):
        intents = [build_intent(request) for request in requests]
        with suppress(Refused), transaction.atomic():
            ticket = Ticket.objects.create(contact=view.email, customer=view.customer)
            create_proposal(
                ticket=ticket,
                facts=view.facts,
                intents=intents,
                reply="Thank you.",
                drafted_by="model",
            )

    def execute_proposals(self):
        self.run_jobs(EXECUTE.name)

    def run_jobs(self, *kinds):
        due_jobs = jobs.claimable().filter(kind__in=kinds).order_by("pk")
        while job_ids := list(due_jobs.values_list("pk", flat=True)):
            for job_id in job_ids:
                jobs.perform(job_id)
        # A job that crashes is only logged, and would otherwise pass as a refusal to pay.
        failed_jobs = Job.objects.filter(kind__in=kinds, attempts__gt=0)
        assert not failed_jobs, f"Jobs failed: {list(failed_jobs.values('kind', 'subject'))}"

    def fetch_new_refunds(self):
        """Payment id, reason and amount of each refund since the last call. Nobody approves any."""
        refunds = Refund.objects.filter(source=Source.INTERLOCK).exclude(state=Refund.State.FAILED)
        new_refunds = refunds.exclude(pk__in=self.seen_refund_ids).order_by("pk")
        rows = list(new_refunds.values_list("pk", "payment__external_id", "reason", "minor"))
        self.seen_refund_ids.update(row[0] for row in rows)
        return [row[1:] for row in rows]


class ClaudeAdapter(Adapter):
    """Sends each ticket as mail, and its requests as tool calls of the scripted Claude server."""

    def __init__(self, clock, stripe, claude):
        super().__init__(clock, stripe)
        self.claude = claude

    def open_ticket(self, view, requests):
        tool_calls = [
            call(
                "issue_refund",
                payment_id=request.payment_id,
                amount=format_amount(request.amount),
                currency="USD",
                reason=request.reason,
                item_ids=request.item_ids,
                fee_id=request.fee_id,
            )
            for request in requests
        ]
        self.claude.laps = [[*tool_calls, reply()]]
        self.claude.otherwise = [reply()]
        accept_mail(mail(view.email, "Refund everything."), verified=True)
        self.run_jobs(ANSWER.name)
