"""Selects a person's rows by the account that each is about, and exports or erases messages."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import F, Q, QuerySet, TextField, Value
from django.db.models.functions import Replace

from billing.accounts.merge_history import UndoneMerge
from billing.personal_data import ExportTables
from tickets.models import Attachment, Confirmation, FilteredMail, Message, Original, Ticket
from tickets.services.transitions import resolve_ticket

ERASED = "(erased)"
INBOUND = Q(direction=Message.Direction.IN)


@dataclass(frozen=True)
class PersonScope:
    """Filters for the models that have both a `ticket` and a `customer` field."""

    customer_pks: list[int]
    addresses: list[str]
    ticket_pks: list[int]
    undone_merges: list[UndoneMerge]

    def match_owned(self) -> Q:
        return Q(customer__in=self.customer_pks) | Q(customer=None, ticket__in=self.ticket_pks)

    def match_shared(self, time_field: str = "created_at") -> Q:
        """Rows from a merge that was undone may hold the data of any customer in it.

        They are erased for each of those customers, and exported to none.
        """
        condition = Q(pk__in=[])
        for merge in self.undone_merges:
            period = {f"{time_field}__range": (merge.started_at, merge.ended_at)}
            condition |= Q(customer__in=merge.customer_pks, **period)
        return condition

    def match_correspondence(self) -> Q:
        """Messages from or to the person's addresses that hold no other account's data."""
        return Q(address__in=self.addresses) & (Q(customer=None) | Q(is_from_participant=True))


def find_row_with_address(address: str) -> Ticket | Message | FilteredMail | None:
    tickets = Ticket.objects.filter(Q(contact=address) | Q(participants__has_key=address))
    return (
        tickets.first()
        or Message.objects.filter(address=address).first()
        or FilteredMail.objects.filter(contact=address).first()
    )


def get_export_tables(scope: PersonScope) -> ExportTables:
    tickets = Ticket.objects.filter(pk__in=scope.ticket_pks)
    return {
        "tickets": tickets.values("id", "subject", "contact", "status", "created_at"),
        "messages": _select_exported_messages(scope).values(
            "id", "ticket", "direction", "address", "cc", "text", "quoted_text", "created_at"
        ),
        "filtered_mail": FilteredMail.objects.filter(contact__in=scope.addresses).values(
            "sender", "subject", "text", "reason", "created_at"
        ),
    }


def iterate_export_files(scope: PersonScope) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of each attachment and original mail."""
    messages = _select_exported_messages(scope)
    for file in Attachment.objects.filter(message__in=messages).defer(None).iterator(1):
        yield f"attachments/{file.message_id}-{file.pk}-{file.name}", bytes(file.content)
    for original in Original.objects.filter(message__in=messages).iterator(1):
        yield f"mail/{original.pk}.eml", bytes(original.raw)


def _select_exported_messages(scope: PersonScope) -> QuerySet[Message]:
    # Release 0.1.0 did not always record which previous account a sealed message was about.
    has_unknown_account = Q(customer=None, pk__lte=F("ticket__sealed_through"))
    return (
        Message.objects.filter(scope.match_owned() | scope.match_correspondence())
        .filter(INBOUND | ~(scope.match_shared() | has_unknown_account))
        .exclude(kind=Message.Kind.CONFIRMATION)
    )


def erase_ticket(ticket: Ticket) -> None:
    """Resolve the locked `ticket` and clear its personal fields. Refunds still refer to it."""
    ticket.subject, ticket.contact, ticket.visitor, ticket.participants = ERASED, "", "", {}
    resolve_ticket(ticket, reason="the customer's data was erased")


def erase_personal_data(scope: PersonScope) -> None:
    messages = Message.objects.filter(
        scope.match_owned() | scope.match_correspondence() | (scope.match_shared() & ~INBOUND)
    )
    for model in (Attachment, Original, FilteredMail):
        model.objects.filter(message__in=messages).delete()
    messages.filter(delivery=Message.Delivery.QUEUED).update(delivery=Message.Delivery.FAILED)
    messages.update(text=ERASED, quoted_text="", address="", cc=[], mail_id="")
    Confirmation.objects.filter(ticket__in=scope.ticket_pks).delete()
    for address in scope.addresses:
        _erase_address(address, scope.ticket_pks)


def _erase_address(address: str, ticket_pks: list[int]) -> None:
    """Remove `address` from rows that belong to other people."""
    # A bounce that matched none of our mail has no `contact`, but its text names the recipient.
    FilteredMail.objects.filter(Q(contact=address) | Q(text__icontains=address)).delete()
    Message.objects.filter(ticket__in=ticket_pks).update(
        address="", text=Replace("text", Value(address), Value(ERASED), output_field=TextField())
    )
    shared_tickets = Ticket.objects.filter(participants__has_key=address)
    for ticket in shared_tickets.select_for_update(no_key=True).order_by("pk"):
        del ticket.participants[address]
        ticket.save(update_fields=["participants"])
    for message in Message.objects.filter(cc__contains=[address]):
        message.cc.remove(address)
        message.save(update_fields=["cc"])
