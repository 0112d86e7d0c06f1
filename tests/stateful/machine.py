"""Every event that a ticket can meet, as the rules of a Hypothesis state machine."""

import io
import itertools
import re
import zipfile
from datetime import timedelta

from django.contrib.messages import SUCCESS, get_messages
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from agent.ladder import resume_after_outage
from agent.models import Run
from approvals.models import Proposal, Task
from billing.models import Customer, Return
from core import pulse
from core.errors import Refused
from desk.personal_data import Person, erase, export
from evals.stage import empty_the_database
from memory.models import Memory
from tests.stateful.entitlements import (
    ACCOUNTS,
    ADDRESSES,
    COLLEAGUE_ADDRESS,
    OWN_ADDRESSES,
    Entitlements,
    build_marker,
    find_marked_accounts,
)
from tests.stateful.invariants import Invariants
from tests.stateful.success_messages import assert_message_is_true
from tests.support.claude import brief_in, call, error, follow_the_brief, reply
from tests.support.shop import ago, mail
from tests.test_chat import Visitor, identity
from tickets.mail.accepting import accept_mail
from tickets.models import Message, Ticket, Widget

# An automatic refund, one that waits for approval, and one that is paid by hand.
DUPLICATES = {"A": ("40.00", "sandbox"), "B": ("300.00", "sandbox"), "C": ("40.00", "manual")}
BODIES = [
    "Please look at {}.",
    "Thanks.\n\n> The bank wrote {}",
    "Hello\n-- \nAbout {}",
    "ok thanks",
]

accounts = st.sampled_from(ACCOUNTS)
indexes = st.integers(0, 3)
behaviors = st.sampled_from(["follow", "follow", "start_return", "hand_off"])
mostly_true = st.sampled_from([True, True, True, False])


def pick(rows, index):
    rows = list(rows)
    return rows[-1 - index % len(rows)] if rows else None


def get_unmerged_tickets():
    return Ticket.objects.filter(merged_into=None).order_by("pk")


class TicketMachine(Invariants, RuleBasedStateMachine):
    def __init__(self, shop, claude, smtp, create_user, create_client):
        super().__init__()
        empty_the_database()
        pulse.broker().flushall()
        self.shop, self.claude, self.smtp = shop, claude, smtp
        self.user, self.colleague = create_user("lead", "Lead"), create_user("ada", "Approver")
        self.client = create_client(self.user)
        self.widget = Widget.objects.create(name="Help", origins="http://127.0.0.1:*", shadow=False)
        self.entitlements, self.numbers = Entitlements(), itertools.count(100)
        # Each distinctive word that a customer wrote, with its ticket's id.
        self.words, self.words_found_on_pages = {}, set()
        self.ticket_ids_seen_by_staff, self.chatting_accounts = set(), set()
        self.checked_mail_count = self.checked_request_count = 0
        self.behavior, self.is_model_down = "follow", False
        smtp.mails.clear()
        smtp.next_answers.clear()
        claude.requests.clear()
        claude.otherwise, claude.triage = self.answer_lap, {"lane": "orders", "injection": False}
        shop.set_rules(runs_per_hour=1000)
        self.load_accounts()

    def load_accounts(self):
        customers, orders, payments = [], [], []
        for address, account in OWN_ADDRESSES.items():
            amount, processor = DUPLICATES[account]
            order_id, owner = build_marker(account, 1), {"customer_id": account, "currency": "USD"}
            customers.append({"id": account, "email": address, "name": build_marker(account, 0)})
            order = {"id": order_id, "placed_at": ago(days=3), "status": "delivered"}
            orders.append(owner | order | {"amount": amount, "shop": "sandbox"})
            details = [
                (order_id, ago(days=3)),
                *(("", ago(days=9, seconds=gap)) for gap in (30, 0)),
            ]
            for number, (reference, captured_at) in enumerate(details, 2):
                payment = {
                    "id": build_marker(account, number),
                    "order_id": reference,
                    "amount": amount,
                }
                payments.append(
                    owner
                    | payment
                    | {"captured_at": captured_at, "description": "Plan", "processor": processor}
                )
        for rows in (customers, orders, payments):
            self.shop.load(rows)

    def answer_lap(self, request):
        if self.is_model_down:
            raise error(529, "overloaded_error")
        brief = brief_in(request)
        if self.behavior == "hand_off" or "customer" not in brief or len(request["messages"]) > 3:
            return [call("hand_off", summary="A person should look.")]
        greeting = f"Hello {brief['customer'].get('name', '')}."
        if self.behavior == "start_return":
            order_id = brief["orders"][0]["id"]
            return [call("start_return", order_id=order_id, item_ids=[order_id]), reply(greeting)]
        *calls, last = follow_the_brief(request)
        return [*calls, reply(f"{greeting} {last['input']['text']}")]

    def get_visitor(self, account):
        buyer = self.shop.writer("")
        buyer.id = account
        return Visitor(self.widget, identity(self.widget, buyer) if account else "anonymous" * 4)

    def create_word(self):
        return f"word{next(self.numbers)}x"

    def post(self, ticket, path, **data):
        """Press a button, confirm if asked, and check what the page then says."""
        self.ticket_ids_seen_by_staff.add(ticket.pk)
        response = self.client.post(path, data)
        if proposal_pks := re.findall(r'name="withdraw" value="(\d+)"', response.text):
            response = self.client.post(path, data | {"withdraw": proposal_pks})
        assert response.status_code in {200, 302, 409}
        messages = [text for text in get_messages(response.wsgi_request) if text.level == SUCCESS]
        session = self.client.session
        session.pop("_messages", None)
        session.save()
        for message in messages:
            assert_message_is_true(str(message), Ticket.objects.get(pk=ticket.pk), self.user)
        return bool(messages)

    def take_step(self, index, step, **data):
        ticket = pick(get_unmerged_tickets(), index)
        is_done = ticket and self.post(
            ticket, ticket.get_absolute_url(), step=step, revision=ticket.revision, **data
        )
        return ticket if is_done else None

    def assert_keeps_pending_proposals(self, event):
        undecided = Proposal.objects.filter(status__in=Proposal.UNDECIDED)
        before = set(undecided.values_list("pk", flat=True))
        event()
        assert before <= set(undecided.values_list("pk", flat=True))

    # Customers

    @initialize(account=accounts, behavior=behaviors)
    def open_first_tickets(self, account, behavior):
        """Start with a proposal that waits, and a sender whom staff have linked to an account."""
        self.send_mail("b@buyer.example", BODIES[0], None, True, False, "follow", True)
        self.send_mail(ADDRESSES[-1], BODIES[0], None, True, False, behavior, True)
        self.link_sender(0, account)
        self.move_ticket(0, "hand_back")

    @rule(
        address=st.sampled_from([*ADDRESSES, COLLEAGUE_ADDRESS]),
        body=st.sampled_from(BODIES),
        index=st.none() | indexes,
        is_verified=mostly_true,
        copies_colleague=st.booleans(),
        behavior=behaviors,
        runs_jobs=mostly_true,
    )
    def send_mail(self, address, body, index, is_verified, copies_colleague, behavior, runs_jobs):
        self.behavior, word, headers = behavior, self.create_word(), {}
        sender = address if address != COLLEAGUE_ADDRESS else ADDRESSES[0]
        earlier = Message.objects.filter(address=sender).exclude(mail_id="")
        if index is not None and (parent := pick(earlier, index)):
            headers["In_Reply_To"] = parent.mail_id
        if copies_colleague and address != COLLEAGUE_ADDRESS:
            headers["Cc"] = COLLEAGUE_ADDRESS
            self.entitlements.copying_addresses |= {address} if is_verified else set()
        ticket = accept_mail(mail(address, body.format(word), **headers), verified=is_verified)
        self.note_word(word, body, ticket.pk, runs_jobs)

    @rule(
        account=st.none() | accounts,
        address=st.sampled_from(["", *ADDRESSES]),
        behavior=behaviors,
        runs_jobs=mostly_true,
    )
    def send_chat_message(self, account, address, behavior, runs_jobs):
        self.behavior, word = behavior, self.create_word()
        self.chatting_accounts.add(account)
        response = self.get_visitor(account).says(BODIES[0].format(word), address=address)
        if response.status_code == 200:
            self.shop.clock.shift(timedelta(seconds=3))
            self.note_word(
                word, BODIES[0], Message.objects.get(text__contains=word).ticket_id, runs_jobs
            )

    def note_word(self, word, body, ticket_id, runs_jobs):
        if "{}" in body:
            self.words[word] = ticket_id
            self.ticket_ids_seen_by_staff.discard(ticket_id)
        if runs_jobs:
            self.shop.work()

    @rule(index=indexes)
    def open_confirmation_link(self, index):
        texts = (sent.get_body().get_content() for sent in self.smtp.mails)
        if path := pick(re.findall(r"/confirm/[\w-]+/", " ".join(texts)), index):
            self.client.post(path, {"through": Message.objects.last().pk})
            self.shop.work()

    # Staff

    @rule(index=indexes, step=st.sampled_from(["take", "assign", "note", "snooze", "reply"]))
    def work_ticket(self, index, step):
        data = {"to": self.colleague.pk, "text": "We are looking into it.", "hours": 24}
        self.assert_keeps_pending_proposals(lambda: self.take_step(index, step, **data))

    @rule(
        index=indexes,
        step=st.sampled_from(["hand_back", "resolve", "reply_and_resolve", "confirm"]),
    )
    def move_ticket(self, index, step):
        self.take_step(index, step, text="That is all done.")
        self.shop.work()

    @rule(index=indexes, runs_jobs=st.booleans())
    def refund_by_hand(self, index, runs_jobs):
        ticket = pick(get_unmerged_tickets(), index)
        if ticket and ticket.customer:
            payment = f"USD {build_marker(ticket.customer.external_id, 3)}"
            self.take_step(index, "refund", payment=payment, amount="1.00", reason="goodwill")
        if runs_jobs:
            self.shop.work()

    @rule(index=indexes, other_index=indexes)
    def merge_tickets(self, index, other_index):
        if target := pick(get_unmerged_tickets(), other_index):
            self.take_step(index, "merge", into_id=target.pk)

    @rule(index=indexes, account=st.sampled_from(["", *ACCOUNTS]))
    def link_sender(self, index, account):
        # The ticket of a signed-in chat belongs to its visitor, whom the test identifies by id.
        if (ticket := self.take_step(index, "link", customer_id=account)) and (
            account or ticket.medium == "mail"
        ):
            self.entitlements.link(ticket.contact, account)

    @rule(index=indexes, account=accounts)
    def merge_customers(self, index, account):
        if ticket := self.take_step(index, "merge_customer", customer_id=account):
            self.entitlements.merge(ticket.customer.external_id, account)

    @rule(index=indexes, account=accounts)
    def unmerge_customer(self, index, account):
        if self.take_step(index, "unmerge_customer", customer_id=account):
            self.entitlements.unmerge(account)

    @rule(
        index=indexes,
        decision=st.sampled_from(["approve", "approve", "reject", "send_back"]),
        runs_jobs=mostly_true,
    )
    def decide_proposal(self, index, decision, runs_jobs):
        if proposal := pick(Proposal.objects.filter(status__in=Proposal.UNDECIDED), index):
            self.post(
                proposal.ticket, proposal.get_absolute_url(), decision=decision, note="Again."
            )
        if runs_jobs:
            self.shop.work()

    @rule(index=indexes, outcome=st.sampled_from(["done", "done", "not_done"]))
    def close_task(self, index, outcome):
        if task := pick(Task.objects.filter(closed_at=None), index):
            for step in ("claim", outcome):
                self.post(task.action.proposal.ticket, f"/tasks/{task.pk}/", step=step)
        self.shop.work()

    @rule(index=indexes)
    def receive_return(self, index):
        if order_return := pick(Return.objects.filter(received_at=None), index):
            self.take_step(index, "receive_return", return_id=order_return.pk)
        self.shop.work()

    @rule(account=accounts, erases=st.sampled_from([False, False, True]))
    def export_or_erase(self, account, erases):
        person, file = Person.of(Customer.objects.get(external_id=account)), io.BytesIO()
        group = self.entitlements.get_group(account)
        related = set().union(*(self.entitlements.ever_merged[member] for member in group))
        export(person, file, by=self.user)
        with zipfile.ZipFile(file) as archive:
            exported = b"".join(map(archive.read, archive.namelist())).decode(errors="replace")
        leaked_lines = [
            line for line in exported.splitlines() if find_marked_accounts(line) - related
        ]
        assert leaked_lines == []
        if not erases:
            return
        try:
            erase(person, by=self.user)
        except Refused:
            return
        columns = {Message: "text", Run: "brief", Proposal: "reply", Memory: "text"}
        for model, column in columns.items():
            remaining = model.objects.filter(**{f"{column}__contains": build_marker(account, 0)})
            assert related != group or not remaining.exists(), remaining.values()
        stored = " ".join(itertools.chain(*Message.objects.values_list("text", "quoted_text")))
        self.words = {word: ticket_id for word, ticket_id in self.words.items() if word in stored}
        self.ticket_ids_seen_by_staff |= set(self.words.values())

    # The environment

    @rule(is_mail_down=st.booleans(), is_model_down=st.booleans())
    def set_outages(self, is_mail_down, is_model_down):
        self.smtp.next_answers[:] = ["451 Try again later"] * 1000 * is_mail_down
        self.is_model_down = is_model_down

    @rule(minutes=st.sampled_from([0, 1, 45, 60 * 26]))
    def advance_time(self, minutes):
        self.shop.work()
        self.shop.clock.shift(timedelta(minutes=minutes))
        self.shop.work()
        resume_after_outage()
        self.shop.work()
