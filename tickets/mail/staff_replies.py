"""Mail that a member of staff sends from their own mail client, with the shop in copy."""

from core.models import User
from tickets.accepting import store_files_and_original
from tickets.mail.reading import Mail
from tickets.mail.senders import get_header_addresses
from tickets.models import Message, Ticket
from tickets.services.transitions import add_note, lock_surviving_ticket
from tickets.staff import note_reply_sent_elsewhere


def find_staff_thread(mail: Mail) -> tuple[User, Ticket] | None:
    """Return the user at the mail's From address, and the locked ticket that it refers to."""
    if not (mail.sender and mail.references):
        return None
    users = User.objects.filter(email__iexact=mail.sender, is_active=True)
    authors = [user for user in users if user.has_perm("tickets.work_ticket")]
    if len(authors) != 1:
        return None
    referenced = Message.objects.filter(mail_id__in=mail.references).exclude(
        ticket__contact=mail.sender
    )
    ticket_id = referenced.values_list("ticket", flat=True).last()
    return (authors[0], lock_surviving_ticket(ticket_id)) if ticket_id else None


def store_staff_mail(mail: Mail, ticket: Ticket, *, author: User) -> None:
    """Store a reply if the customer was a recipient, and otherwise a private note."""
    is_to_customer = ticket.contact in get_header_addresses(mail, "to", "cc")
    # A chat's visitor or a helpdesk's caller can read replies, and need not own that address.
    if is_to_customer and ticket.medium == Ticket.Medium.MAIL:
        note_reply_sent_elsewhere(ticket_id=ticket.pk, text=mail.text, resolve=False, by=author)
        message = ticket.messages.filter(author=author).latest("pk")
        message.mail_id = mail.mail_id
    else:
        add_note(ticket, mail.text, by=author)
        message = ticket.messages.latest("pk")
    message.digest = mail.digest
    message.save(update_fields=["mail_id", "digest"])
    store_files_and_original(message, mail.files, mail.raw)
