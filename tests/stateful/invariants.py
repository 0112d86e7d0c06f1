"""What must hold after every event: no words lost, no work lost, no data leaked."""

import json

from hypothesis.stateful import invariant

from approvals.models import Proposal, Task
from core.models import Job
from tests.stateful.entitlements import find_marked_accounts
from tickets.models import Ticket


class Invariants:
    @invariant()
    def words_reach_the_page_and_whoever_answers(self):
        tickets = Ticket.objects.in_bulk()
        pages = {}
        for word, ticket_id in self.words.items():
            ticket = tickets[ticket_id]
            while ticket.merged_into_id:
                ticket = tickets[ticket.merged_into_id]
            state = (ticket.pk, ticket.revision)
            if (word, state) not in self.words_found_on_pages:
                if state not in pages:
                    pages[state] = self.client.get(ticket.get_absolute_url()).text
                assert word in pages[state], f"{word} is not on the page of {ticket}."
                self.words_found_on_pages.add((word, state))
            if (
                ticket.status == "resolved"
                and not {ticket.pk, ticket_id} & self.ticket_ids_seen_by_staff
            ):
                assert any(word in json.dumps(request) for request in self.claude.requests), (
                    f"{ticket} is resolved, and neither a person nor the model has read {word}."
                )

    @invariant()
    def waiting_work_is_due_or_listed(self):
        jobs = set(Job.objects.values_list("kind", "subject"))
        payouts = Task.objects.filter(closed_at=None).exclude(kind="follow_up")
        ticket_ids_with_tasks = set(payouts.values_list("action__proposal__ticket", flat=True))
        live_proposals = Proposal.objects.filter(status__in=Proposal.LIVE)
        proposals = {proposal.ticket_id: proposal for proposal in live_proposals}
        for ticket in Ticket.objects.all():
            proposal = proposals.get(ticket.pk)
            if proposal and not proposal.is_undecided:
                assert ("execute", str(ticket.pk)) in jobs or ticket.pk in ticket_ids_with_tasks, (
                    ticket
                )
            match ticket.status:
                case "open":
                    assert ("answer", str(ticket.pk)) in jobs, ticket
                case "waiting_approval":
                    assert proposal, ticket
                    assert proposal.is_undecided, ticket
                case "waiting_refund":
                    assert proposal, ticket
                    assert not proposal.is_undecided, ticket
                case "resolved":
                    assert not proposal, ticket
                    assert not ticket.unanswered().exists(), ticket

    @invariant()
    def account_data_reaches_only_its_owner(self):
        entitlements = self.entitlements
        for mail in self.smtp.mails[self.checked_mail_count :]:
            accounts = find_marked_accounts(mail.get_body().get_content())
            for recipient in mail.recipients:
                if not recipient.endswith("@shop.example"):
                    assert accounts <= entitlements.get_readable_accounts(recipient), (
                        recipient,
                        str(mail),
                    )
        for request in self.claude.requests[self.checked_request_count :]:
            accounts = find_marked_accounts(json.dumps(request))
            assert len({entitlements.roots[account] for account in accounts}) <= 1, request[
                "messages"
            ]
        self.checked_mail_count = len(self.smtp.mails)
        self.checked_request_count = len(self.claude.requests)
        for account in self.chatting_accounts:
            shown = " ".join(self.get_visitor(account).sees)
            assert find_marked_accounts(shown) <= entitlements.get_group(account), (account, shown)
