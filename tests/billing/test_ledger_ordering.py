"""The newer statement about a record wins, and a disagreement of unknown order is a conflict."""

import random
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.db import transaction

from billing.findings.detection import detect_findings
from billing.ledger.importing import import_ledger, import_records
from billing.ledger.statements import update_record
from billing.loading import load_account
from billing.models import Customer, Order, Parcel, Payment, Refund, Subscription
from billing.models.records import Statement
from core.errors import Refused
from desk.personal_data import Person, erase
from tests.support.shop import ago, write_csv

CUSTOMER = {"id": "7", "email": "zoe@buyer.example", "name": "Zoe"}
PRICE = {"customer_id": "7", "amount": "210.00", "currency": "USD"}
ORDER = PRICE | {"id": "o1", "placed_at": "2027-01-01 09:00"}
PENDING, CANCELLED = ORDER | {"status": "pending"}, ORDER | {"status": "cancelled"}
PAYMENT = PRICE | {"id": "p1", "captured_at": "2027-01-01 09:00", "order_id": "o1"}
PARCEL = {"id": "t1", "order_id": "o1"}


@pytest.fixture
def import_rows(shop, tmp_path):
    shop.load([CUSTOMER])
    return lambda *rows, **options: import_ledger(
        [write_csv(tmp_path / "export.csv", rows)], **options
    )[0]


def build_other_order(placed_at):
    return PENDING | {"id": "o2", "placed_at": placed_at}


def get_state(model):
    record = model.objects.order_by("external_id").first()
    return record.status, record.conflicting_columns


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("model", "base", "older", "newer"),
    [
        (Payment, PAYMENT, {"status": "captured"}, {"status": "failed"}),
        (Payment, PAYMENT, {"status": "held"}, {"status": "captured"}),
        (Order, ORDER, {"status": "pending"}, {"status": "delivered"}),
        (
            Order,
            ORDER,
            {"status": "cancelled", "updated_at": "2027-01-02"},
            {"status": "pending", "updated_at": "2027-01-03"},
        ),
        (
            Parcel,
            PARCEL,
            {"status": "lost", "updated_at": "2027-01-02 10:00"},
            {"status": "delivered", "updated_at": "2027-01-02 11:00"},
        ),
        (
            Parcel,
            PARCEL | {"updated_at": "2027-01-02"},
            {"status": "in_transit"},
            {"status": "lost"},
        ),
        (
            Subscription,
            {"id": "s1", "customer_id": "7", "period_start": "", "period_end": "2027-02-01"},
            {"status": "active"},
            {"status": "cancelled"},
        ),
        (
            Subscription,
            {"id": "s1", "customer_id": "7", "period_start": ""},
            {"status": "trialing", "period_end": "2027-01-01"},
            {"status": "past_due", "period_end": "2027-02-01"},
        ),
    ],
)
def test_newer_statement_wins_in_either_order(import_rows, model, base, older, newer, step):
    if model is Parcel:
        import_rows(PENDING)

    for values in [older, newer][::step]:
        import_rows(base | values)

    assert get_state(model) == (newer["status"], [])


@pytest.mark.parametrize("step", [1, -1])
def test_disagreement_of_unknown_order_keeps_the_safer_value(import_rows, step):
    for row in [CANCELLED, PENDING | {"amount": "200.00"}][::step]:
        result = import_rows(row)
    for status in ["lost", "delivered"][::step]:
        import_rows(PARCEL | {"status": status, "updated_at": "2027-01-02"})

    assert get_state(Order) == ("pending", ["amount", "status"])
    assert get_state(Parcel) == ("delivered", ["status"])
    assert (Order.objects.get().minor, result.conflict_count) == (20000, 1)

    import_rows(CANCELLED, as_of=ago())
    assert get_state(Order) == ("cancelled", [])


def test_newer_export_reinstates_a_cancelled_order(import_rows):
    import_rows(CANCELLED)
    import_rows(PAYMENT)
    assert len(detect_findings(load_account(Customer.objects.get()))) == 1

    import_rows(PENDING, build_other_order("2027-01-04 09:00"))

    assert get_state(Order) == ("pending", [])
    assert detect_findings(load_account(Customer.objects.get())) == []


def test_later_import_with_only_earlier_records_is_a_conflict(import_rows):
    import_rows(CANCELLED, build_other_order("2027-01-04 09:00"))
    import_rows(PENDING)

    assert get_state(Order) == ("pending", ["status"])


def test_reimport_neither_reverts_nor_refreshes(shop, import_rows):
    newer = CANCELLED, build_other_order("2027-01-04 09:00")
    import_rows(PENDING)
    import_rows(*newer)
    shop.clock.shift(timedelta(days=30))

    assert [import_rows(*rows).changed for rows in (newer, [PENDING])] == [0, 0]
    assert get_state(Order) == ("cancelled", [])
    assert Order.objects.get(external_id="o1").seen_at == datetime(2027, 1, 4, 9, tzinfo=UTC)


def test_own_change_yields_only_to_a_later_statement(shop, import_rows):
    stale = PENDING | {"address": "1 Old Road"}
    import_rows(stale)
    update_record(Order, Order.objects.get().pk, status="cancelled", address="2 New Road")

    import_rows(stale)
    import_rows(stale | {"updated_at": "2027-01-04 09:00"})
    assert get_state(Order) == ("cancelled", [])

    import_rows(stale, build_other_order("2027-01-04 09:00"))
    assert get_state(Order) == ("cancelled", ["status"])
    assert Order.objects.get(external_id="o1").address == "2 New Road"

    import_records({"orders": [stale]})
    assert get_state(Order) == ("pending", [])


def test_record_without_statements_is_not_reverted(import_rows):
    import_rows(PAYMENT | {"status": "voided", "amount_refunded": "5", "disputed": "yes"})
    Statement.objects.all().delete()

    result = import_rows(PAYMENT | {"status": "paid", "amount_refunded": "0", "disputed": "no"})

    payment = Payment.objects.get()
    assert (payment.status, payment.refunded_elsewhere, payment.disputed) == ("failed", 500, True)
    assert (result.changed, payment.conflicting_columns) == (0, [])


def test_date_or_empty_cell_does_not_contradict_a_fuller_value(import_rows):
    import_rows(PAYMENT)

    assert import_rows(PAYMENT | {"captured_at": "2027-01-01", "order_id": ""}).changed == 0


@pytest.mark.parametrize(
    ("updated_at", "expected"),
    [("2027-01-02", (4000, [])), ("2027-01-04", (0, [])), ("", (0, ["amount_refunded"]))],
)
def test_refunded_total_includes_only_earlier_own_refunds(import_rows, updated_at, expected):
    import_rows(PAYMENT)
    Refund.objects.create(
        source="interlock",
        external_id="RF-1",
        payment=Payment.objects.get(),
        minor=4000,
        currency="USD",
        created_at=datetime(2027, 1, 3, 12, tzinfo=UTC),
    )

    import_rows(PAYMENT | {"amount_refunded": "40.00", "updated_at": updated_at})

    payment = Payment.objects.get()
    assert (payment.refunded_elsewhere, payment.conflicting_columns) == expected


def test_future_times_are_refused(import_rows):
    with pytest.raises(Refused, match="is in the future"):
        import_rows(PENDING, as_of=ago(days=-1))
    with pytest.raises(Refused, match="column updated_at"):
        import_rows(PENDING | {"updated_at": "2072-01-01"})


def test_erasure_removes_personal_values_from_statements(import_rows):
    import_rows(PENDING | {"address": "1 Old Road"})

    erase(Person.named("7"), by=None)
    import_rows(CUSTOMER | {"address": "2 New Road"})
    import_rows(PENDING | {"address": "2 New Road"})

    stored = str(list(Statement.objects.values_list("field_values")))
    assert not [word for word in ("Road", "Zoe", "zoe@") if word in stored]


def generate_exports(generator):
    """Return `(rows, as_of)` for several exports of each type, with arbitrary contradictions."""

    def pick_time():
        return f"2027-01-0{generator.randint(1, 4)} {generator.choice(['00:00', '09:00', '15:00'])}"

    choices = [
        (ORDER, {"status": Order.Status.values}, {"tax": ["0", "5"], "address": ["A", "B", ""]}),
        (
            PAYMENT,
            {"amount": ["210.00", "200.00"], "captured_at": ["2027-01-01", "2027-01-01 09:00"]},
            {
                "status": ["paid", "held", "voided", "refunded"],
                "disputed": ["yes", "no"],
                "result": ["declined", "ok"],
            },
        ),
        (PARCEL | {"order_id": "parent"}, {"status": Parcel.Status.values}, {}),
    ]
    for base, required, optional in choices * 4:
        columns = required | {
            name: values for name, values in optional.items() if generator.random() < 0.6
        }
        has_updated_at = not optional or generator.random() < 0.5
        rows = [
            base
            | {"id": f"r{index}"}
            | {name: generator.choice(values) for name, values in columns.items()}
            | ({"updated_at": pick_time()} if has_updated_at else {})
            for index in generator.sample(range(6), 4)
        ]
        yield rows, generator.choice([None, None, datetime(2027, 1, 4, 18, tzinfo=UTC)])


@pytest.mark.parametrize("seed", range(5))
def test_records_do_not_depend_on_the_order_of_imports(shop, import_rows, seed):
    generator = random.Random(seed)
    exports = list(generate_exports(generator))
    import_rows(PENDING | {"id": "parent"})
    # The time of an import is evidence too, so it is held constant.
    with time_machine.travel(ago(), tick=False):
        snapshots = []
        for _ in range(3):
            with transaction.atomic():
                for rows, as_of in generator.sample(exports, len(exports)):
                    import_rows(*rows, as_of=as_of)
                snapshots.append(
                    [
                        record | {"id": None}
                        for model in (Order, Payment, Parcel)
                        for record in model.objects.order_by("external_id").values()
                    ]
                )
                transaction.set_rollback(True)

    assert snapshots[0] == snapshots[1] == snapshots[2]
    assert any(record["conflicting_columns"] for record in snapshots[0])
