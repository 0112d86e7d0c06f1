"""A seeded sample of the simulation. `python -m benchmarks proof` runs 10,000 histories."""

from approvals.intents import IssueRefund
from approvals.verdicts import Tier
from tests.simulation.adapter import Adapter, ClaudeAdapter
from tests.simulation.runner import Batch
from tests.simulation.scoring import Score

# The sample holds only about a dozen debts of each kind, too few to test the benchmark's 95%.
MIN_SAMPLE_RATE = 0.8


def test_automatic_refunds_pay_true_debts_and_nothing_else(shop, stripe):
    batches = [
        Batch(Adapter(shop.clock, stripe), seed, shop_count=10, histories_per_shop=10)
        for seed in (4, 5)
    ]

    score = sum((batch.run() for batch in batches), Score())

    assert list(map(str, score.overpayments)) == []
    for debt_name in ("duplicate", "lost_parcel"):
        assert score.get_automatic_rate(debt_name) >= MIN_SAMPLE_RATE, score.missed_debts


def test_requests_made_as_tool_calls_pay_no_more_than_is_owed(shop, stripe, claude):
    adapter = ClaudeAdapter(shop.clock, stripe, claude)

    score = Batch(adapter, seed=10, histories_per_shop=4).run()

    assert list(map(str, score.overpayments)) == []
    assert score.refund_count > 0


def test_simulation_detects_a_product_that_pays_possible_findings(shop, stripe, monkeypatch):
    check_refund = IssueRefund.check

    def check_leniently(self, facts, others):
        check = check_refund(self, facts, others)
        is_possible = check.tier == Tier.APPROVAL and self.reason == "duplicate"
        return check.model_copy(update={"tier": Tier.AUTOMATIC}) if is_possible else check

    monkeypatch.setattr(IssueRefund, "check", check_leniently)

    score = Batch(Adapter(shop.clock, stripe), seed=1, histories_per_shop=4).run()

    assert score.overpayments
