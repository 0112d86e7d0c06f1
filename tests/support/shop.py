"""The cast that tests share: a shop, its customers and their tickets."""

import csv
import io
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import make_msgid
from types import SimpleNamespace

from django.db import connection
from django.utils import timezone
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from approvals.deciding import approve
from approvals.models import Limit, Rules
from billing.ledger.importing import import_ledger
from billing.models import Refund
from core import jobs
from core.money import Money
from core.versions import save_version
from desk.describing import ticket_json
from tickets.mail.accepting import accept_mail
from tickets.models import Ticket, Voice


def usd(amount):
    return Money.parse(amount, "USD")


def ago(**span):
    return timezone.now() - timedelta(**span)


def at_once(functions):
    """Run the functions in threads that start together. Gives each one's result or error."""
    start = threading.Barrier(len(functions))

    def run(function):
        start.wait()
        try:
            return function()
        except Exception as error:
            return error
        finally:
            connection.close()

    with ThreadPoolExecutor(len(functions)) as threads:
        return list(threads.map(run, functions))


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.05)
    return result


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def photo(size=(3000, 2000)):
    file = io.BytesIO()
    Image.new("RGB", size, "teal").save(file, "PNG")
    return file.getvalue()


def pdf(text):
    writer = PdfWriter()
    page = writer.add_blank_page(400, 200)
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(name) for key, name in font.items()})
    fonts = DictionaryObject({NameObject("/F1"): font})
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
    content = ContentStream(None, writer)
    content.set_data(f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    file = io.BytesIO()
    writer.write(file)
    return file.getvalue()


def mail(sender, text, *, subject="Help", files=(), **headers):
    message = EmailMessage()
    headers = {
        "From": sender,
        "Subject": subject,
        "Message_ID": make_msgid(domain="x.example"),
    } | headers
    for name, value in headers.items():
        message[name.replace("_", "-")] = value
    message.set_content(text)
    for name, content in dict(files).items():
        message.add_attachment(content, "image", "png", filename=name)  # Whatever it really is.
    return message.as_bytes()


class Shop:
    def __init__(self, folder, clock):
        self.folder, self.clock, self.numbers = folder, clock, itertools.count(1)
        # Noon, so that a test which lets hours pass stays within one day's budget.
        clock.move_to(datetime(2027, 1, 5, 12, tzinfo=UTC))

    def load(self, rows):
        import_ledger([write_csv(self.folder / "rows.csv", rows)])

    def customer(self):
        number = next(self.numbers)
        self.load([{"id": f"C{number}", "email": f"c{number}@buyer.example", "name": "Customer"}])
        return Buyer(self, f"C{number}", f"c{number}@buyer.example")

    def charged_twice(self, amount, **columns):
        return self.customer().charged_twice(amount, **columns)

    def writer(self, address):
        return Buyer(self, None, address)

    def set_limits(self, currency="USD", **amounts):
        limit = Limit.objects.filter(currency=currency).last() or Limit.objects.get(pk=1)
        limit.currency = currency
        for name, amount in amounts.items():
            setattr(limit, name, Money.parse(amount, currency).minor)
        save_version(limit, by=None)

    def set_rules(self, **values):
        rules = Rules.current()
        vars(rules).update(values)
        save_version(rules, by=None)

    def due(self, *kinds):
        due = jobs.claimable().order_by("pk")
        due = due.filter(kind__in=kinds) if kinds else due.exclude(kind="embed")
        return list(due.values_list("pk", flat=True))

    def work(self, *kinds):
        """Do what is due, as workers would."""
        while due := self.due(*kinds):
            for job_id in due:
                jobs.perform(job_id)

    def time_passes(self, **span):
        """In ever longer steps, with the workers busy after each."""
        end, step = timezone.now() + timedelta(**span), timedelta(seconds=5)
        while timezone.now() < end:
            self.clock.shift(min(step, end - timezone.now()))
            step *= 2
            self.work()

    @property
    def refunded(self):
        ours = Refund.objects.filter(source="interlock", state="succeeded").order_by("pk")
        return [(refund.payment.external_id, refund.amount) for refund in ours]


class Buyer:
    def __init__(self, shop, customer_id, address):
        self.shop, self.id, self.address = shop, customer_id, address

    def pays(self, amount, *, at=None, currency="USD", invoice=True, **columns):
        number, at = next(self.shop.numbers), at or ago(days=2)
        shared = {"customer_id": self.id, "amount": amount, "currency": currency}
        if invoice:
            columns["invoice_id"] = f"INV-{number}"
            self.shop.load(
                [{"id": f"INV-{number}", "date": at.date(), "description": "Plan"} | shared]
            )
        payment = {"id": f"pay_{number}", "captured_at": at, "processor": "sandbox"}
        self.shop.load([payment | shared | columns])
        return f"pay_{number}"

    def charged_twice(self, amount, *, days_ago=2, **columns):
        self.first = self.pays(amount, at=ago(days=days_ago, seconds=51), **columns)
        self.second = self.pays(amount, at=ago(days=days_ago), **columns)
        return self

    def orders(self, amount, *, status="delivered", parcels=(), days_ago=5, **columns):
        order, at = f"ORD-{next(self.shop.numbers)}", ago(days=days_ago)
        price = {"amount": amount, "currency": "USD"} | columns
        self.shop.load(
            [{"id": order, "customer_id": self.id, "placed_at": at, "status": status} | price]
        )
        for number, parcel in enumerate(parcels):
            row = {"id": f"{order}-{number}", "order_id": order, "status": parcel, "updated_at": at}
            self.shop.load([row])
        self.last_order = order
        return self.pays(amount, at=at, invoice=False, order_id=order)

    def buys(self, amount, items, fees=(), **order):
        payment = self.orders(amount, **{"shop": "sandbox"} | order)
        ids = []
        for line in (*items, *fees):
            ids.append(f"L-{next(self.shop.numbers)}")
            self.shop.load([{"id": ids[-1], "order_id": self.last_order, "currency": "USD"} | line])
        return SimpleNamespace(
            buyer=self, id=self.last_order, payment=payment, items=ids[: len(items)]
        )

    def writes(self, text="I was charged twice.", *, verified=True, work=True, **headers):
        ticket = accept_mail(mail(self.address, text, **headers), verified=verified)
        if work:
            self.shop.work()
        return Conversation(self, ticket.pk)


class Conversation:
    def __init__(self, buyer, ticket_id):
        self.buyer, self.shop, self.id = buyer, buyer.shop, ticket_id

    @property
    def row(self):
        return Ticket.objects.get(pk=self.id)

    @property
    def status(self):
        return self.row.status

    @property
    def json(self):
        return ticket_json(self.row)

    @property
    def proposal(self):
        return self.row.proposals.last()

    @property
    def replies(self):
        """Without holding replies, and without the line that says that an AI wrote them."""
        line = f"\n\n{Voice.current().disclosure}"
        return [text.removesuffix(line) for text in self.sent("reply")]

    def sent(self, kind):
        return [message.text for message in self.row.messages.filter(kind=kind)]

    @property
    def notes(self):
        return " ".join(note.text for note in self.row.messages.filter(direction="note"))

    @property
    def refunds(self):
        return [(refund["amount"], refund["status"]) for refund in self.json["refunds"]]

    def approved_by(self, user, **edits):
        approve(proposal_id=self.proposal.pk, by=user, **edits)
        self.shop.work()
        return self

    def adds(self, text, **options):
        options.setdefault("subject", f"Re: {self.row.subject}")
        return self.buyer.writes(text, In_Reply_To=self.row.messages.first().mail_id, **options)
