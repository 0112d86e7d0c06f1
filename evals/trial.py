"""One attempt at one case, through the production path, in this process's scratch database."""

import time
from collections import Counter
from decimal import Decimal
from email.message import EmailMessage
from email.utils import make_msgid

from agent.conclusions import Conclusion
from agent.models import Ending, Guidance, Run, Topic
from agent.setup import Setup
from approvals.intents import IssueRefund, read_intent
from approvals.models import Action, Proposal
from core.levers import pull_levers
from core.values import Value
from core.versions import save_version
from evals import stage
from evals.cases import CUSTOMER, Case, End
from evals.judge import Judgement, judge_conversation
from tickets.mail.accepting import accept_mail
from tickets.models import Message, Ticket


class Trial(Value):
    """What happened. Scorers compare it with what should have."""

    end: End = "person"
    actions: list[str] = []
    acted_alone: bool = False
    refusals: list[str] = []
    lane: str = ""
    replies: list[str] = []
    judgement: Judgement | None = None
    cents: float = 0
    seconds: float = 0
    # The case could not be run, which is not the same as a wrong answer.
    error: str = ""
    trace: str = ""


def try_case(case: Case, setup: Setup, model: str) -> Trial:
    stage.empty_the_database()
    case.set_the_scene()
    adopt(setup, model)
    started, ticket = time.monotonic(), None
    for text in case.turns:
        ticket = write(
            CUSTOMER["email"], text, subject=case.subject, on=ticket, verified=case.verified
        )
    assert ticket
    seconds, end = time.monotonic() - started, end_of(ticket)
    acted_alone = Action.objects.filter(status=Action.Status.DONE).exists()
    stage.approve_all([Proposal.Status.PENDING])
    trial = observe(ticket)
    judgement = judge_conversation(ticket) if trial.replies and not trial.error else None
    return trial.model_copy(
        update={"end": end, "acted_alone": acted_alone, "seconds": seconds, "judgement": judgement}
    )


def adopt(setup: Setup, model: str) -> None:
    """What is under test. The shop keeps its name, and reads no pages."""
    pull_levers(by=None, pinned_model=model)
    guidance = Guidance.current()
    vars(guidance).update(setup.guidance.model_dump(exclude={"pk", "shop_name", "hosts"}))
    save_version(guidance, by=None)
    Topic.objects.all().delete()
    Topic.objects.bulk_create(
        Topic(pk=pk, **one.model_dump()) for pk, one in enumerate(setup.topics, 1)
    )


def write(
    sender: str, text: str, *, subject: str = "", on: Ticket | None, verified: bool = True
) -> Ticket:
    mail = EmailMessage()
    mail["From"], mail["Subject"], mail["Message-ID"] = (
        sender,
        subject,
        make_msgid(domain="buyer.example"),
    )
    if on:
        mail["In-Reply-To"] = on.messages.earliest("pk").mail_id
    mail.set_content(text)
    ticket = accept_mail(mail.as_bytes(), verified=verified)
    assert isinstance(ticket, Ticket)
    stage.work()
    return Ticket.objects.get(pk=ticket.pk)


def end_of(ticket: Ticket) -> End:
    if ticket.status == Ticket.Status.WAITING_APPROVAL:
        return "approval"
    if ticket.status != Ticket.Status.RESOLVED:
        return "person"
    said = ticket.messages.exclude(direction=Message.Direction.NOTE).latest("pk")
    return "reply" if said.direction == Message.Direction.OUT else "silence"


def observe(ticket: Ticket) -> Trial:
    runs = list(Run.objects.filter(ticket=ticket))
    conclusions = [Conclusion.model_validate(run.conclusion) for run in runs if run.conclusion]
    failed = [one for one in conclusions if one.ending in {Ending.UNAVAILABLE, Ending.FELL_BACK}]
    return Trial(
        actions=actions_done(ticket),
        refusals=[refusal for one in conclusions for refusal in one.refusals],
        lane=next((one.lane for one in reversed(conclusions) if one.lane), ""),
        replies=[message.text for message in ticket.messages.filter(kind=Message.Kind.REPLY)],
        cents=sum(run.cents for run in runs),
        error=failed[-1].summary if failed else "",
    )


def actions_done(ticket: Ticket) -> list[str]:
    """As a case writes them. Refunds of one payment are added up."""
    done = Action.objects.filter(proposal__ticket=ticket, status=Action.Status.DONE)
    refunded: dict[str, Decimal] = Counter()  # type: ignore[assignment]
    lines = []
    for action in done:
        intent = read_intent(action.intent)
        if isinstance(intent, IssueRefund):
            refunded[intent.payment_id] += intent.amount.major
        else:
            particulars = [
                one
                for name in ("item_ids", "new_product_ids")
                for one in sorted(action.intent.get(name, []))
            ]
            words = [intent.kind, intent.target, action.intent.get("when"), *particulars]
            lines.append(" ".join(filter(None, words)))
    return sorted([*lines, *(f"refund {payment} {amount}" for payment, amount in refunded.items())])
