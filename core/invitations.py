"""A link at which a colleague chooses a password. It works once, for three days."""

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from core.audit import record
from core.models import User
from core.notices import mail_staff


def invite(user: User, *, by: User) -> str:
    named = urlsafe_base64_encode(str(user.pk).encode())
    token = default_token_generator.make_token(user)
    link = f"{settings.PUBLIC_URL}{reverse('invitation', args=[named, token])}"
    text = f"{by} has invited you to Interlock as {user.username}. Choose a password here:\n{link}"
    mail_staff([user.email] if user.email else [], subject="Your Interlock account", text=text)
    record("user.invited", user, by=by)
    return link


@transaction.atomic
def reset_credentials(user: User, *, by: User) -> str:
    """Revoke the password, two-factor codes, sessions and earlier links. Returns a new link."""
    # Sessions and links are signed over the password hash, which this sets to a random value.
    user.set_unusable_password()
    user.save(update_fields=["password"])
    Authenticator.objects.filter(user=user).delete()
    record("user.reset", user, by=by)
    return invite(user, by=by)
