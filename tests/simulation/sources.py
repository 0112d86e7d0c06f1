"""Shows histories as CSV exports and Stripe objects. Each event shows in at least one of them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum, auto

from tests.simulation.model import FIRST_ROUND_AT

EXPORT_OVERLAP = timedelta(days=2)


class PaymentSource(StrEnum):
    """Where payments are reported. Orders always come from files."""

    FILE = auto()
    STRIPE = auto()
    BOTH = auto()


@dataclass(frozen=True)
class SourceProfile:
    """How one shop's systems report its records."""

    payment_source: PaymentSource
    has_stale_exports: bool
    # The latest export holds only the purchases that changed since shortly before the previous one.
    is_incremental: bool
    has_key_column: bool
    # The remaining fields are losses. Each is falsy in a shop with complete records.
    has_dates_only: bool
    missing_column: str
    status_column: str
    refund_column: str
    dispute_column: str
    id_respelling: str
    # The file dates a Stripe charge by its payout, and gives it the accounting system's id.
    payout_delay_days: int
    # "refunds", "amount_refunded" or "both": where a shop with documented columns lists refunds.
    refund_location: str

    @property
    def uses_stripe(self):
        return self.payment_source != PaymentSource.FILE

    @property
    def losses(self):
        names = ["has_dates_only", "missing_column", "id_respelling"]
        if self.payment_source != PaymentSource.STRIPE:
            names += ["status_column", "refund_column", "dispute_column", "payout_delay_days"]
        return [f"{name}={getattr(self, name)}" for name in names if getattr(self, name)]


def generate_profile(rng):
    def draw_loss(probability, *values):
        return rng.choice(values) if rng.random() < probability else type(values[0])()

    payment_source = rng.choices(list(PaymentSource), [55, 25, 20])[0]
    has_stale_exports = rng.random() < 0.6
    return SourceProfile(
        payment_source=payment_source,
        has_stale_exports=has_stale_exports,
        is_incremental=has_stale_exports and rng.random() < 0.5,
        has_key_column=rng.random() < 0.5,
        has_dates_only=draw_loss(0.1, True),
        missing_column=draw_loss(
            0.25, "updated_at", "updated_at", "references", "description", "parcel_id"
        ),
        status_column=draw_loss(0.18, "payment_status", "state", "result", "failure_reason"),
        refund_column=draw_loss(0.07, "total_refunded", "refund_amount"),
        dispute_column=draw_loss(0.07, "chargeback", "dispute_status"),
        id_respelling=draw_loss(
            0.25 * has_stale_exports, "payment_zeros", "all_zeros", "payment_intent"
        ),
        payout_delay_days=draw_loss(0.35 * (payment_source == PaymentSource.BOTH), 1, 2, 3),
        refund_location=rng.choice(["refunds", "amount_refunded", "both"]),
    )


def format_amount(cents):
    return f"{cents / 100:.2f}"


class Publisher:
    """Publishes one history, and remembers which record each published id stands for."""

    def __init__(self, history, profile):
        self.history, self.profile = history, profile
        self.charges_by_id = {}
        # By the number of the simulator's record.
        self.stripe_objects = {}

    def publish_to_stripe(self, stripe):
        customers = {
            index: stripe.customer(self.history.get_email(index))
            for index in self.history.account_indexes
        }
        for purchase in self.history.purchases:
            for invoice in purchase.invoices:
                created = stripe.invoice(customers[invoice.account_index], invoice.amount)
                created["created"] = int(invoice.created_at.timestamp())
                created["lines"]["data"][0]["description"] = invoice.description
                self.stripe_objects[invoice.number] = created
        # After all invoices, so that none is paid from a credit balance.
        for purchase in self.history.purchases:
            for charge in purchase.charges:
                self._create_stripe_charge(stripe, customers[charge.account_index], charge)
            self._create_stripe_credits(stripe, customers[0], purchase)

    def _create_stripe_charge(self, stripe, customer, charge):
        status = charge.statuses.get_value(FIRST_ROUND_AT)
        fields = {
            "captured": {},
            "declined": {"status": "failed", "amount_captured": 0, "failure_message": "Declined"},
            "voided": {"amount_captured": 0, "captured": False},
        }[status]
        pays_invoice = charge.invoice and status == "captured"
        created = stripe.charge(
            customer,
            charge.amount,
            key=charge.idempotency_key or None,
            invoice=self.stripe_objects[charge.invoice.number] if pays_invoice else None,
            created=int(charge.created_at.timestamp()),
            description=charge.description,
            metadata={"order_id": f"{charge.order.number:06}"} if charge.order else {},
            **fields,
        )
        for refund in charge.refunds:
            self.stripe_objects[refund.number] = stripe.refund(
                created, refund.amount, created=int(refund.created_at.timestamp())
            )
        if charge.disputed_at:
            stripe.dispute(created)
        self.stripe_objects[charge.number] = created
        self.charges_by_id[created["id"]] = charge

    def _create_stripe_credits(self, stripe, customer, purchase):
        # The server has already credited an overpaid invoice, which is the first credit.
        for credit in purchase.credits["overpayment_credited" in purchase.events :]:
            if credit.invoice:
                stripe.credit_note(self.stripe_objects[credit.invoice.number], credit.amount)
            else:
                stripe.credit_customer(customer, credit.amount)

    def export_rows(self, at, *, previous_export_at=None, is_respelt=False):
        """The rows of each table, as the shop's systems hold them at time `at`."""
        export = Export(self, at, self.profile.id_respelling if is_respelt else "")
        for index in self.history.account_indexes:
            customer_id, email = self.history.get_customer_id(index), self.history.get_email(index)
            export.tables["customers"].append({"id": customer_id, "email": email, "name": "Buyer"})
        for purchase in self.history.purchases:
            is_unchanged = previous_export_at and not any(
                previous_export_at - EXPORT_OVERLAP <= time <= at
                for time in purchase.get_event_times()
            )
            if not (self.profile.is_incremental and is_unchanged):
                export.add_purchase(purchase)
        return export.tables


class Export:
    def __init__(self, publisher, at, id_respelling):
        self.publisher, self.at, self.id_respelling = publisher, at, id_respelling
        self.history, self.profile = publisher.history, publisher.profile
        self.tables = defaultdict(list)

    def add_purchase(self, purchase):
        for order in self.select_existing(purchase.orders):
            self.add_order(order)
        if self.profile.payment_source == PaymentSource.STRIPE:
            return
        for charge in self.select_existing(purchase.charges):
            self.add_charge(charge)
        if self.profile.uses_stripe:
            return
        for invoice in self.select_existing(purchase.invoices):
            self.add_invoice(invoice, invoice.amount, invoice.description, invoice.account_index)
        for credit in self.select_existing(purchase.credits):
            self.add_invoice(credit, -credit.amount, "Credit note", 0)

    def select_existing(self, records):
        return [record for record in records if record.created_at <= self.at]

    def add_row(self, table, **row):
        # A parcel's updated_at is a required column.
        if table != "parcels":
            row.pop(self.profile.missing_column, None)
        self.tables[table].append(row)

    def format_id(self, record):
        if record is None:
            return ""
        # A spreadsheet drops the leading zeros of every numeric column.
        return str(record.number) if self.id_respelling == "all_zeros" else f"{record.number:06}"

    def format_time(self, time):
        return time.date().isoformat() if self.profile.has_dates_only else time.isoformat()

    def format_payment_id(self, charge):
        stripe_charge = self.publisher.stripe_objects.get(charge.number)
        is_intent = self.id_respelling == "payment_intent"
        if stripe_charge and not self.profile.payout_delay_days:
            return stripe_charge["payment_intent" if is_intent else "id"]
        if self.profile.id_respelling == "payment_intent":
            return f"pi_3Q{charge.number * 7:x}" if is_intent else f"ch_3Q{charge.number:x}"
        return str(charge.number) if self.id_respelling else f"{charge.number:06}"

    def add_invoice(self, record, amount, description, account_index):
        self.tables["invoices"].append(
            {
                "id": self.format_id(record),
                "customer_id": self.history.get_customer_id(account_index),
                "date": record.created_at.date(),
                "amount": format_amount(amount),
                "currency": "USD",
                "description": description,
            }
        )

    def add_order(self, order):
        order_id = self.format_id(order)
        self.add_row(
            "orders",
            id=order_id,
            customer_id=self.history.get_customer_id(),
            placed_at=self.format_time(order.created_at),
            status=order.statuses.get_value(self.at),
            updated_at=self.format_time(order.statuses.get_update_time(self.at)),
            amount=format_amount(order.amount),
            discount=format_amount(order.discount),
            currency="USD",
            note=order.note,
        )
        for item in order.items:
            self.add_row(
                "items",
                id=self.format_id(item),
                order_id=order_id,
                name=item.name,
                price=format_amount(item.price),
                quantity=item.quantity,
                currency="USD",
                parcel_id=self.format_id(item.parcels.get_value(self.at)),
            )
        for fee in order.fees:
            self.add_row(
                "fees",
                id=self.format_id(fee),
                order_id=order_id,
                name=fee.name,
                amount=format_amount(fee.amount),
                currency="USD",
            )
        for parcel in order.parcels:
            if status := parcel.statuses.get_value(self.at):
                self.add_row(
                    "parcels",
                    id=self.format_id(parcel),
                    order_id=order_id,
                    status=status,
                    updated_at=self.format_time(parcel.statuses.get_update_time(self.at)),
                )

    def add_charge(self, charge):
        profile, payment_id = self.profile, self.format_payment_id(charge)
        self.publisher.charges_by_id[payment_id] = charge
        delay = timedelta(days=profile.payout_delay_days)
        self.add_row(
            "payments",
            id=payment_id,
            customer_id=self.history.get_customer_id(charge.account_index),
            amount=format_amount(charge.amount),
            currency="USD",
            captured_at=self.format_time(min(charge.created_at + delay, FIRST_ROUND_AT)),
            updated_at=self.format_time(charge.get_update_time(self.at)),
            processor=self.get_processor(),
            **({"idempotency_key": charge.idempotency_key} if profile.has_key_column else {}),
            **self.get_reference_cells(charge),
            **self.get_outcome_cells(charge),
        )
        if profile.refund_location != "amount_refunded" and not profile.refund_column:
            for refund in self.select_existing(charge.refunds):
                self.add_row(
                    "refunds",
                    id=self.format_id(refund),
                    payment_id=payment_id,
                    amount=format_amount(refund.amount),
                    currency="USD",
                    created_at=self.format_time(refund.created_at),
                )

    def get_processor(self):
        if not self.profile.uses_stripe:
            return "sandbox"
        return "manual" if self.profile.payout_delay_days else "stripe"

    def get_reference_cells(self, charge):
        order_id = self.format_id(charge.order)
        invoice_id = "" if self.profile.uses_stripe else self.format_id(charge.invoice)
        if self.profile.missing_column != "references":
            return {
                "order_id": order_id,
                "invoice_id": invoice_id,
                "description": charge.description,
            }
        # Otherwise a second order or instalment would show in no source.
        words = [charge.description, order_id, charge.instalment_label]
        return {"description": " ".join(filter(None, words))}

    def get_outcome_cells(self, charge):
        profile, status = self.profile, charge.statuses.get_value(self.at)
        if profile.status_column == "failure_reason":
            cells = {"failure_reason": "" if status == "captured" else status}
        else:
            cells = {profile.status_column or "status": status}
        if profile.refund_column or profile.refund_location != "refunds":
            refunded_amount = format_amount(charge.get_refunded_amount(self.at))
            cells[profile.refund_column or "amount_refunded"] = refunded_amount
        values = ("", "lost") if profile.dispute_column == "dispute_status" else ("no", "yes")
        cells[profile.dispute_column or "disputed"] = values[charge.is_disputed(self.at)]
        return cells
