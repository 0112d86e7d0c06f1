"""The gate: who may carry out a set of actions. A pure function of the facts."""

from collections.abc import Iterable, Iterator, Sequence

from approvals.facts import Facts
from approvals.go_live import get_go_live_rulings
from approvals.intents import AnyIntent
from approvals.verdicts import Check, Ruling, Tier, Verdict
from billing.account import RefundEntry
from billing.loading import LIMIT_PERIOD
from core.errors import Refused
from core.money import MAX_MINOR, Money

MOST_ACTIONS = 10


def judge(
    facts: Facts,
    intents: Sequence[AnyIntent],
    cautions: Sequence[Ruling] = (),
    *,
    assume_live: bool = False,
) -> Verdict:
    """The strictest ruling decides, and the verdict quotes every rule of that tier.

    `assume_live` is for runs and measurements. A verdict that is acted on must not set it.
    """
    checks = [_check(facts, intents, index) for index in range(len(intents))]
    currencies = sorted({check.amount.currency for check in checks if check.amount})
    rulings = [
        *checks,
        *(ruling for currency in currencies for ruling in _limits(facts, checks, currency)),
        *_circumstances(facts, intents, moves_money=bool(currencies)),
        *([] if assume_live else get_go_live_rulings(facts, intents, checks)),
        *cautions,
    ] or [Ruling(tier=Tier.AUTOMATIC, rule="A reply that changes nothing needs no approval.")]
    # The approver's limit binds people. It does not hold back what is automatic by itself.
    lead_rulings = list(_apply_approver_limits(facts, checks, currencies))
    if any(ruling.tier != Tier.AUTOMATIC for ruling in rulings):
        rulings += lead_rulings
    tier = max((ruling.tier for ruling in rulings), key=lambda tier: tier.rank)
    limits = {name: facts.limits[name].pk for name in currencies if name in facts.limits}
    return Verdict(
        tier=tier,
        rule=" ".join(dict.fromkeys(ruling.rule for ruling in rulings if ruling.tier == tier)),
        needs_lead=bool(lead_rulings),
        checks=tuple(checks),
        cautions=tuple(cautions),
        versions={"rules": facts.rules.pk, "levers": facts.levers.pk, **limits},
    )


def is_automatic_but_for_size(
    facts: Facts, intents: Sequence[AnyIntent], cautions: Sequence[Ruling]
) -> bool:
    boundless = dict.fromkeys(("automatic", "approval", "daily"), MAX_MINOR)
    limits = {name: limit.model_copy(update=boundless) for name, limit in facts.limits.items()}
    unlimited_facts = facts.model_copy(update={"limits": limits})
    return judge(unlimited_facts, intents, cautions, assume_live=True).tier == Tier.AUTOMATIC


def automatic_lately(facts: Facts, currency: str, *, on_word: bool = False) -> Money:
    """This customer's automatic refunds of the last 30 days, which count against the limits."""
    refunds = (refund for refund in _get_recent_refunds(facts) if refund.automatic)
    return _sum_amounts(
        (refund.amount for refund in refunds if refund.on_word or not on_word), currency
    )


def _apply_approver_limits(
    facts: Facts, checks: list[Check], currencies: list[str]
) -> Iterator[Ruling]:
    """Every recent refund of ours counts, so that a large one cannot be approved in parts."""
    for currency in filter(facts.limits.__contains__, currencies):
        limit = Money(facts.limits[currency].approval, currency)
        total = _sum_amounts((check.amount for check in checks), currency)
        earlier = _sum_amounts(
            (
                refund.amount
                for refund in _get_recent_refunds(facts)
                if refund.is_ours or refund.automatic
            ),
            currency,
        )
        if total + earlier > limit:
            subject = f"{total}, with {earlier} refunded in 30 days," if earlier else total
            rule = f"{subject} is above the approver's limit of {limit}, so a lead decides."
            yield Ruling(tier=Tier.PERSON, rule=rule)


def _get_recent_refunds(facts: Facts) -> list[RefundEntry]:
    return [
        refund
        for refund in facts.require_account().refunds_against_limits
        if refund.counts and refund.created_at and refund.created_at >= facts.now - LIMIT_PERIOD
    ]


def _sum_amounts(amounts: Iterable[Money | None], currency: str) -> Money:
    matching = (amount.minor for amount in amounts if amount and amount.currency == currency)
    return Money(sum(matching), currency)


def _check(facts: Facts, intents: Sequence[AnyIntent], index: int) -> Check:
    try:
        return intents[index].check(facts, [*intents[:index], *intents[index + 1 :]])
    except Refused as error:
        return Check(tier=Tier.NOBODY, rule=str(error))


def _limits(facts: Facts, checks: list[Check], currency: str) -> Iterator[Ruling]:
    limit = facts.limits.get(currency)
    if limit is None:
        yield Ruling(tier=Tier.APPROVAL, rule=f"No limits are set for {currency}.")
        return
    total = _sum_amounts((check.amount for check in checks), currency)
    claimed = _sum_amounts((check.amount for check in checks if check.on_word), currency)
    earlier = automatic_lately(facts, currency)

    def money(minor: int) -> Money:
        return Money(minor, currency)

    def counted(amount: Money, before: Money) -> str:
        return (
            f"{amount}, with {before} refunded automatically in 30 days," if before else f"{amount}"
        )

    above = total + earlier > money(min(limit.automatic, limit.approval))
    yield Ruling(
        tier=Tier.APPROVAL if above else Tier.AUTOMATIC,
        rule=f"{counted(total, earlier)} is {'above' if above else 'within'} "
        f"the automatic limit of {money(limit.automatic)}.",
    )
    claimed_earlier = automatic_lately(facts, currency, on_word=True)
    if claimed and claimed + claimed_earlier > money(limit.on_word):
        rule = f"{counted(claimed, claimed_earlier)} is above the limit of {money(limit.on_word)}"
        yield Ruling(tier=Tier.APPROVAL, rule=f"{rule} on a customer's word.")
    if total.minor + facts.automatic_today.get(currency, 0) > limit.daily:
        rule = f"It would pass today's budget of {money(limit.daily)} for automatic refunds."
        yield Ruling(tier=Tier.APPROVAL, rule=rule)


def _circumstances(
    facts: Facts, intents: Sequence[AnyIntent], *, moves_money: bool
) -> Iterator[Ruling]:
    if len(intents) > MOST_ACTIONS:
        yield Ruling(tier=Tier.NOBODY, rule=f"A proposal holds at most {MOST_ACTIONS} actions.")
    lines = [
        line
        for index, intent in enumerate(intents)
        for line in intent.get_affected_lines(facts, intents[:index])
    ]
    if len(set(lines)) < len(lines) or any(
        line_id and (order_id, "") in lines for order_id, line_id in lines
    ):
        yield Ruling(tier=Tier.NOBODY, rule="An item is refunded, returned or replaced only once.")
    partial = facts.account is not None and not facts.account.complete
    reasons_to_wait = {
        "The ticket was flagged for instructions aimed at the model.": facts.flagged,
        "The agent is turned off.": facts.levers.agent_off,
        "The limit has been pulled to zero.": facts.levers.limit_zero and moves_money,
        "Not all of the account's payments could be checked.": partial and moves_money,
    }
    yield from (Ruling(tier=Tier.APPROVAL, rule=rule) for rule, so in reasons_to_wait.items() if so)
