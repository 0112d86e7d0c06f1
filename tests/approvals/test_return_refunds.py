import pytest

from approvals.deciding import approve, reject, send_back
from approvals.models import Proposal, Task
from approvals.returns import receive_return
from approvals.staff_tasks import claim_task, close_task
from billing.models import Customer, Return
from core.levers import pull_levers
from core.models import Job
from desk.personal_data import Person, erase
from tests.support.claude import brief_in, call, refund, reply
from tests.support.shop import usd
from tickets import staff as staff_actions


@pytest.fixture
def start_return(shop, claude):
    def start(price):
        order = shop.customer().buys(price, [{"name": "Rug", "price": price}])
        claude.triage["lane"] = "orders"
        claude.laps = [[call("start_return", order_id=order.id, item_ids=order.items), reply()]]
        return order, order.buyer.writes("About my order")

    return start


@pytest.fixture
def receive_goods(shop, approver):
    def receive(*job_types):
        receive_return(return_id=Return.objects.last().pk, by=approver)
        shop.work(*job_types)

    return receive


def get_settlement():
    return Return.objects.get().settlement


def test_rejected_resubmission_stays_rejected(shop, start_return, receive_goods, approver):
    _, ticket = start_return("60.00")
    receive_goods("return")
    pull_levers(by=None, limit_zero=True)
    shop.work()
    assert ticket.proposal.return_pks == [Return.objects.get().pk]

    reject(proposal_id=ticket.proposal.pk, by=approver)
    pull_levers(by=None, limit_zero=False)
    staff_actions.resolve(ticket_id=ticket.id, revision=ticket.row.revision, by=approver)
    shop.time_passes(hours=1)

    assert (shop.refunded, ticket.proposal.status, get_settlement()) == ([], "rejected", "rejected")


def test_rejected_refund_is_not_automatic_on_another_ticket(
    shop, claude, start_return, receive_goods, approver
):
    order, ticket = start_return("60.00")
    pull_levers(by=None, limit_zero=True)
    receive_goods()
    reject(proposal_id=ticket.proposal.pk, by=approver)
    pull_levers(by=None, limit_zero=False)

    claude.laps = [[refund(order.payment, "60.00", "return"), reply()]]
    second_ticket = order.buyer.writes("Where is my refund?")

    assert (shop.refunded, second_ticket.status) == ([], "waiting_approval")
    assert "was rejected" in second_ticket.proposal.verdict.rule
    assert second_ticket.approved_by(approver).refunds == [("60.00", "done")]
    assert get_settlement() == "refunded"


def test_rejecting_the_agents_draft_of_the_refund_closes_the_return(
    shop, claude, start_return, receive_goods, approver
):
    order, ticket = start_return("300.00")
    receive_goods()
    claude.laps = [[refund(order.payment, "300.00", "return"), reply()]]
    ticket.adds("Where is my refund?")
    assert ticket.proposal.drafted_by == "model"

    reject(proposal_id=ticket.proposal.pk, by=approver)
    shop.time_passes(hours=1)

    assert (ticket.proposal.status, get_settlement()) == ("rejected", "rejected")


def test_sent_back_refund_is_drafted_again_with_the_account(
    shop, claude, smtp, start_return, receive_goods, approver
):
    order, ticket = start_return("300.00")
    receive_goods()

    send_back(proposal_id=ticket.proposal.pk, by=approver, note="Apologize for the delay.")
    shop.work()

    findings = brief_in(claude.lap_requests[-1])["findings"]
    assert [finding["payment_id"] for finding in findings] == [order.payment]
    proposal = ticket.proposal
    assert (proposal.status, proposal.drafted_by) == ("pending", "model")
    assert (proposal.headline, ticket.sent("confirmation")) == ("Refund $300.00", [])
    ticket.approved_by(approver)
    assert (shop.refunded, ticket.status) == ([(order.payment, usd("300.00"))], "resolved")


def test_sent_back_refund_survives_a_hand_off_and_needs_approval(
    shop, claude, smtp, start_return, receive_goods, approver
):
    _, ticket = start_return("60.00")
    pull_levers(by=None, limit_zero=True)
    receive_goods()
    pull_levers(by=None, limit_zero=False)
    claude.laps = [[call("hand_off", summary="I cannot do this.")]]

    send_back(proposal_id=ticket.proposal.pk, by=approver, note="Apologize for the delay.")
    shop.work()

    assert (ticket.proposal.status, ticket.proposal.headline) == ("pending", "Refund $60.00")
    assert (shop.refunded, ticket.sent("confirmation")) == ([], [])


def test_withdrawn_refund_is_proposed_again_without_polling(
    shop, claude, start_return, receive_goods
):
    _, ticket = start_return("300.00")
    receive_goods()
    assert not Job.objects.filter(kind="return").exists()
    claude.laps = [[reply()]]

    ticket.adds("Do you sell lamps?")

    proposals = ticket.row.proposals.filter(drafted_by="code")
    assert [proposal.status for proposal in proposals] == ["withdrawn", "pending"]
    assert not Job.objects.filter(kind="return").exists()


def test_refund_waits_for_the_tickets_pending_proposal(
    shop, claude, start_return, receive_goods, approver
):
    order, ticket = start_return("60.00")
    order.buyer.charged_twice("482.60")
    claude.triage["lane"] = "billing"
    ticket.adds("I was charged twice.")
    receive_goods()
    assert (ticket.proposal.headline, shop.refunded) == ("Refund $482.60", [])

    ticket.approved_by(approver)

    assert ticket.refunds == [("482.60", "done"), ("60.00", "done")]


def test_edit_copies_the_link_and_is_not_overridden_automatically(
    shop, claude, start_return, receive_goods, approver
):
    _, ticket = start_return("60.00")
    pull_levers(by=None, limit_zero=True)
    receive_goods()
    pull_levers(by=None, limit_zero=False)

    edit = approve(proposal_id=ticket.proposal.pk, by=approver, amounts={0: usd("30.00")})
    assert (edit.return_pks, edit.answers_messages) == ([Return.objects.get().pk], False)
    assert (edit.minor, edit.is_an_edit) == (30_00, True)
    claude.laps = [[reply()]]
    ticket.adds("Do you sell lamps?")

    assert (shop.refunded, ticket.proposal.status) == ([], Proposal.Status.PENDING)


@pytest.mark.parametrize(("price", "needs_approval"), [("60.00", False), ("300.00", True)])
def test_refund_leaves_a_held_ticket_with_staff(
    start_return, receive_goods, approver, lead, price, needs_approval
):
    _, ticket = start_return(price)
    staff_actions.take_over(ticket_id=ticket.id, by=lead)

    receive_goods()
    assert ticket.status == "with_staff"
    if needs_approval:
        ticket.approved_by(approver)

    assert (ticket.status, ticket.row.owner) == ("with_staff", lead)
    assert (ticket.refunds, price in ticket.replies[-1]) == ([(price, "done")], True)


def test_send_back_leaves_a_held_ticket_with_staff(
    shop, start_return, receive_goods, approver, lead
):
    _, ticket = start_return("300.00")
    staff_actions.take_over(ticket_id=ticket.id, by=lead)
    receive_goods()

    send_back(proposal_id=ticket.proposal.pk, by=approver, note="Apologize for the delay.")
    shop.work()

    assert (ticket.status, ticket.row.owner) == ("with_staff", lead)
    assert (ticket.proposal.status, ticket.proposal.headline) == ("pending", "Refund $300.00")


def test_refund_does_not_reopen_a_ticket_that_staff_resolved(start_return, receive_goods, lead):
    _, ticket = start_return("60.00")
    staff_actions.take_over(ticket_id=ticket.id, by=lead)
    staff_actions.resolve(ticket_id=ticket.id, revision=ticket.row.revision, by=lead)

    receive_goods()

    assert (ticket.status, ticket.refunds) == ("resolved", [("60.00", "done")])


@pytest.mark.parametrize("processor", ["sandbox", "manual"])
def test_refund_for_an_erased_customer_is_recorded(
    shop, start_return, receive_goods, approver, processor
):
    order, ticket = start_return("60.00")
    customer = Customer.objects.get(external_id=order.buyer.id)
    customer.payment_set.update(processor=processor)
    erase(Person.of(customer), by=None)

    receive_goods()
    if processor == "manual":
        task = Task.objects.get()
        claim_task(task_id=task.pk, by=approver)
        close_task(task_id=task.pk, happened=True, by=approver)

    assert (shop.refunded, get_settlement()) == ([(order.payment, usd("60.00"))], "refunded")
    assert (ticket.proposal.status, ticket.status) == ("done", "resolved")
    assert ticket.replies == ["(erased)"]
    assert "no address to reply to" in ticket.notes
