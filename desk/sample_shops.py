"""Sets a sample shop up for the demo: its team, its records and its tickets."""

import secrets
from email.message import EmailMessage

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.db import connection, transaction

from core.models import User
from desk.sample_history import make_up_history
from evals.worlds import load_shop
from tickets.mail.accepting import accept_mail

USERS = {"approver": "Approver", "lead": "Lead", "engineer": "Engineer", "oncall": "On call"}


def password() -> str:
    file = settings.HOME_DIR / "sample-password"
    if not file.exists():
        file.touch(mode=0o600)
        file.write_text(secrets.token_urlsafe(9))
    return str(file.read_text())


@transaction.atomic
def load(name: str) -> None:
    """Only once, so that what was decided in the demo is still there on its next start."""
    if User.objects.filter(username__in=USERS).exists():
        return
    hashed = make_password(password())
    for username, role in USERS.items():
        user = User.objects.create(username=username, password=hashed, is_staff=True)
        user.groups.add(Group.objects.get(name=role))
    sample = load_shop(name)
    make_up_history(sample.get("currency", "USD"), User.objects.get(username="lead"))
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT setval(pg_get_serial_sequence('tickets_ticket', 'id'), %s, false)",
            [sample["first_ticket"]],
        )
    for ticket in sample["tickets"]:
        mail = EmailMessage()
        mail["From"], mail["Subject"] = ticket["from"], ticket["subject"]
        mail.set_content(ticket["text"])
        accept_mail(mail.as_bytes(), verified=ticket.get("verified", True))
