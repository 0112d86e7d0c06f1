"""Queries that are written once, and how long laps are kept."""

from django.db.models import Count

from agent.models import Lap, Run
from agent.retention import forget_old_laps
from billing.models import Payment
from core.compiled import compiled


def test_a_compiled_query_gives_what_django_gives(shop):
    buyers = [shop.charged_twice(amount) for amount in ("1.00", "2.00")]

    def rows(ids, least):
        return Payment.objects.filter(external_id__any=ids, minor__gte=least).order_by("-pk")

    def counts(ids, least):
        return rows(ids, least).order_by().values_list("currency").annotate(Count("pk"))

    whole, counted = compiled(rows), compiled(counts)
    for ids, least, number in [
        ([buyers[0].first, buyers[1].second], 0, 2),
        ([buyers[0].first, buyers[1].second], 150, 1),
        (["'); DROP TABLE billing_payment; --"], 0, 0),
        ([], 0, 0),
    ]:
        assert [one.captured_at for one in whole(ids, least)] == [
            one.captured_at for one in rows(ids, least)
        ]
        assert counted(ids, least) == ([("USD", number)] if number else [])


def test_a_compiled_query_brings_its_related_rows(shop, django_assert_num_queries):
    buyer = shop.charged_twice("1.00")
    expected = Payment.objects.get(external_id=buyer.first)

    @compiled
    def with_customer(external_id):
        return Payment.objects.filter(external_id=external_id).select_related("customer")

    with django_assert_num_queries(1):
        (payment,) = with_customer(buyer.first)
        found = payment.amount, payment.customer.email
    assert found == (expected.amount, expected.customer.email)


def test_old_laps_are_forgotten_and_their_ticket_still_opens(
    shop, claude, settings, lead, signed_in
):
    settings.KEEP_LAPS_DAYS = 30
    old = shop.charged_twice("30.00").writes()
    shop.clock.shift(31 * 86_400)
    new = shop.charged_twice("30.00").writes()

    forget_old_laps()

    assert set(Lap.objects.values_list("run__ticket", flat=True)) == {new.id}
    assert Run.objects.count() == 2
    assert (old.refunds, len(old.replies)) == ([("30.00", "done")], 1)
    assert signed_in(lead).get(f"/tickets/{old.id}/").status_code == 200
