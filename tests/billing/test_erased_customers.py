"""A source that is first read after an erasure does not bring the person back."""

import time

from billing.models import Customer, Payment
from tests.support.personal_data import erase_person, find_tables_containing
from tests.test_stripe import sync

ROW = {"id": "K1", "email": "zanzibar@buyer.example", "name": "Ada Zanzibar"}


def test_first_stripe_sync_does_not_restore_an_erased_customer(shop, stripe):
    shop.load([ROW])
    stripe.charge(stripe.customer(ROW["email"], ROW["name"]), 40_00)
    stripe.guest_charge(ROW["email"], 5_00)
    stripe.customer("other@buyer.example", "Timbuktu")
    shop.clock.shift(60)
    erase_person("K1")

    sync()
    sync()

    assert find_tables_containing("Zanzibar") == []
    assert find_tables_containing("Timbuktu") == ["billing_customer"]
    assert [payment.customer.erased for payment in Payment.objects.all()] == [True, True]


def test_first_import_does_not_restore_an_erased_customer(shop, stripe):
    stripe.customer(ROW["email"], ROW["name"])
    sync()
    erase_person(ROW["email"])
    order = {"id": "O1", "customer_id": "K1", "amount": "5.00", "currency": "USD"}

    shop.load([ROW])
    shop.load([order | {"placed_at": "2027-01-01", "status": "pending", "address": "Zanzibar Row"}])

    assert find_tables_containing("Zanzibar") == []
    assert Customer.objects.get(external_id="K1").erased


def test_signing_up_again_after_an_erasure_creates_a_customer(shop, stripe):
    shop.load([ROW])
    erase_person("K1")
    stripe.customer(ROW["email"], ROW["name"])["created"] = int(time.time()) + 60
    shop.clock.shift(120)

    sync()
    shop.load([ROW | {"id": "K2"}])

    assert Customer.objects.filter(email=ROW["email"], erased=False).count() == 2


def test_erasure_keeps_another_customer_at_the_same_address(shop):
    rows = [row | {"since": "2020-01-01"} for row in (ROW, ROW | {"id": "K2", "name": "Timbuktu"})]
    shop.load(rows)
    erase_person("K1")

    shop.load(rows)

    assert dict(Customer.objects.values_list("external_id", "name")) == {"K1": "", "K2": "Timbuktu"}
