"""Columns that an import reads under another name, ignores, or reports as a possible outcome."""

from importlib import import_module
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import connection

from billing.findings.detection import detect_findings
from billing.ledger.importing import import_ledger
from billing.loading import load_account
from billing.models import Customer, Order, Parcel, Payment, Refund
from core.errors import Refused
from tests.support.shop import write_csv
from tests.test_api import Caller

PAYMENT = {"customer_id": "7", "amount": "40.00", "currency": "USD", "description": "Plan"}
FIRST = PAYMENT | {"id": "p1", "captured_at": "2027-01-03 09:00:10"}
RETRY = PAYMENT | {"id": "p2", "captured_at": "2027-01-03 09:00:40"}


@pytest.fixture
def import_rows(shop, tmp_path):
    shop.load([{"id": "7", "email": "zoe@buyer.example", "name": "Zoe"}])
    return lambda rows, **options: import_ledger(
        [write_csv(tmp_path / "export.csv", rows)], **options
    )[0]


def get_outcome_columns():
    return [payment.ignored_outcome_columns for payment in Payment.objects.order_by("external_id")]


@pytest.mark.parametrize(
    ("column", "first", "retry", "finding_count"),
    [
        ("failure_reason", "insufficient_funds", "", 0),
        ("failure_reason", "n/a", "", 1),
        ("decline_code", "51", "", 0),
        ("payment_status", "declined", "paid", 0),
        ("Payment Status", "paid", "paid", 1),
    ],
)
def test_declined_attempt_is_not_a_duplicate(import_rows, column, first, retry, finding_count):
    result = import_rows([FIRST | {column: first}, RETRY | {column: retry}])

    assert len(detect_findings(load_account(Customer.objects.get()))) == finding_count
    assert result.ignored_columns == []


@pytest.mark.parametrize(
    ("column", "first", "retry", "is_outcome"),
    [
        ("result", "05", "00", True),
        ("zahlstatus", "offen", "bezahlt", True),
        ("state", "pending", "paid", True),
        ("x1", "Voided", "", True),
        ("notes", "Refunded by phone", "", True),
        ("type", "charge_back", "sale", True),
        ("refunded", "yes", "no", True),
        ("erstattet", "40,00", "0,00", True),
        ("captured", "false", "true", True),
        ("refunded", "0.00", "", False),
        ("result", "Approved", "OK", False),
        ("state", "CA", "NY", False),
        ("shipping_status", "pending", "sent", False),
        ("cardholder_name", "Ann Failla", "Ann Failla", False),
        ("card_brand", "visa", "visa", False),
        ("fee", "1.46", "1.46", False),
    ],
)
def test_ignored_column_is_classified_by_header_and_values(
    import_rows, column, first, retry, is_outcome
):
    result = import_rows([FIRST | {column: first}, RETRY | {column: retry}])

    assert result.ignored_columns == [column]
    assert get_outcome_columns() == [[column] if is_outcome else []] * 2


def test_unnamed_column_is_inspected(import_rows):
    import_rows([FIRST | {"": "declined", " ": ""}, RETRY])

    assert get_outcome_columns() == [["column_7"]] * 2


@pytest.mark.parametrize(
    ("column", "options", "expected_status"),
    [
        ("Result", {"status_column": "Result"}, "failed"),
        ("Result", {"ignored_columns": ["Result"]}, "captured"),
        ("status", {}, "failed"),
    ],
)
def test_outcome_column_is_settled_by_option_or_rename(
    import_rows, column, options, expected_status
):
    unsettled = [FIRST | {"Result": "declined"}, RETRY | {"Result": "paid"}]
    import_rows(unsettled)
    import_rows([FIRST, RETRY])
    assert get_outcome_columns() == [["result"]] * 2

    import_rows([FIRST | {column: "declined"}, RETRY | {column: "paid"}], **options)
    import_rows(unsettled)

    assert get_outcome_columns() == [[], []]
    assert Payment.objects.get(external_id="p1").status == expected_status


def test_status_column_replaces_an_existing_status(import_rows):
    rows = [FIRST | {"status": "complete", "result": "declined"}]
    import_rows(rows)

    import_rows(rows, status_column="result")

    assert (Payment.objects.get().status, get_outcome_columns()) == ("failed", [[]])


def test_orders_and_parcels_report_outcome_columns(import_rows):
    order = {"id": "o1", "customer_id": "7", "amount": "5", "currency": "USD"}
    order |= {"placed_at": "2027-01-02", "status": "cancelled", "fulfillment_status": "unfulfilled"}
    parcel = {"id": "t1", "order_id": "o1", "status": "lost", "updated_at": "2027-01-03"}

    import_rows([order | {"financial_status": "refunded"}])
    import_rows([parcel | {"resolution": "Re-shipped", "weight": "2 kg"}])

    assert Order.objects.get().ignored_outcome_columns == ["financial_status"]
    assert Parcel.objects.get().ignored_outcome_columns == ["resolution"]


def test_command_names_ignored_columns_and_the_options_that_settle_them(import_rows, tmp_path):
    path = write_csv(tmp_path / "export.csv", [FIRST | {"result": "declined", "brand": "visa"}])

    def run_command(*arguments):
        call_command("import_ledger", path, *arguments, stdout=(output := StringIO()))
        return output.getvalue()

    output = run_command()
    assert "Ignored columns: result, brand" in output
    assert "--status-column result" in output
    assert "--ignore-column result" in output
    assert "outcome" not in run_command("--status-column", "result", "--as-of", "2027-01-04")
    assert Payment.objects.get().status == "failed"


def test_api_names_ignored_columns_and_settles_them(import_rows, lead):
    api, body = Caller(lead), {"payments": [FIRST | {"result": "declined", "brand": "visa"}]}

    response = api("ledger", body).json()
    assert response["ignored_columns"] == {"payments": ["brand", "result"]}
    assert response["ignored_outcome_columns"] == {"payments": ["result"]}

    assert api("ledger?ignore_column=result", body).json()["ignored_outcome_columns"] == {}
    assert get_outcome_columns() == [[]]


def test_migration_marks_stored_declines_as_failed(import_rows):
    import_rows([FIRST, RETRY])
    Payment.objects.filter(external_id="p1").update(failure="card_declined")
    Payment.objects.filter(external_id="p2").update(failure="None")

    with connection.cursor() as cursor:
        cursor.execute(import_module("billing.migrations.0007_failed_payments").MARK_FAILED)

    statuses = dict(Payment.objects.values_list("external_id", "status"))
    assert statuses == {"p1": "failed", "p2": "captured"}


@pytest.mark.parametrize("external_id", ["sum", "Total"])
def test_id_that_resembles_a_totals_label_is_imported(import_rows, external_id):
    refund = {"id": external_id, "payment_id": external_id, "amount": "5", "currency": "USD"}

    import_rows([{"id": external_id, "email": "", "name": "Sam"}, {"id": "Totals:", "name": "1"}])
    import_rows([FIRST | {"id": external_id, "customer_id": external_id}])
    import_rows([refund, {"id": "Total", "amount": "5", "currency": "USD"}])

    assert Customer.objects.count() == 2
    assert Refund.objects.get().payment.customer.external_id == external_id


def test_respelt_parent_id_is_matched_if_unique_and_refused_otherwise(import_rows):
    refund = {"id": "r1", "payment_id": "4711", "amount": "5", "currency": "USD"}
    import_rows([FIRST | {"id": "004711"}])

    import_rows([refund])
    assert Refund.objects.get().payment.external_id == "004711"

    import_rows([FIRST | {"id": "04711"}])
    with pytest.raises(Refused, match="there is no payment 4711"):
        import_rows([refund | {"id": "r2"}])
