"""An error that no retry can fix ends its job at once, and staff get its reason."""

from core.models import Job
from tests.support.shop import ago


def test_refund_in_an_unsupported_currency_reaches_staff_at_once(shop, claude, stripe):
    buyer, stripe_customer = shop.customer(), stripe.customer("pat@buyer.example")
    for seconds in (51, 0):
        charge = stripe.charge(stripe_customer, 5000, currency="ugx")
        captured_at = ago(days=2, seconds=seconds)
        buyer.pays("5000", currency="UGX", at=captured_at, id=charge["id"], processor="stripe")
    shop.set_limits("UGX", automatic="10000")

    ticket = buyer.writes()

    assert (ticket.status, stripe.refunds) == ("with_staff", [])
    assert "UGX is not supported" in ticket.notes
    assert not Job.objects.filter(kind="execute").exists()
