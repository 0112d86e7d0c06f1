from typing import Any

from allauth.mfa.models import Authenticator
from django.apps import apps
from django.db import transaction

from core import commands
from core.errors import Refused
from core.fields import SecretField, UndecryptableSecret, decrypt, encrypt

# The keys of `Authenticator.data` that allauth encrypts.
AUTHENTICATOR_SECRETS = {"secret", "seed"}


class Command(commands.Command):
    help = "Encrypts every stored secret with SECRET_KEY, after a change of key."

    def handle(self, **options: Any) -> None:
        with transaction.atomic():
            secrets = _reencrypt_fields() | _reencrypt_authenticators()
        if names := [name for name, one in secrets.items() if isinstance(one, UndecryptableSecret)]:
            raise Refused(
                f"No configured key decrypts: {', '.join(names)}. "
                "Add the earlier key to SECRET_KEY_FALLBACKS, or enter them again."
            )
        self.say("Every stored secret is encrypted with SECRET_KEY.")


def _reencrypt_fields() -> dict[str, str]:
    secrets = {}
    for model in apps.get_models():
        if names := [field.name for field in model._meta.fields if isinstance(field, SecretField)]:
            for row in model._default_manager.select_for_update():
                row.save(update_fields=names)
                for name in names:
                    secrets[f"{name} of {model._meta.model_name} {row.pk}"] = getattr(row, name)
    return secrets


def _reencrypt_authenticators() -> dict[str, str]:
    secrets = {}
    for row in Authenticator.objects.select_for_update():
        for name in AUTHENTICATOR_SECRETS & row.data.keys():
            secrets[f"two-factor {name} of user {row.user_id}"] = secret = decrypt(row.data[name])
            row.data[name] = encrypt(secret)
        row.save(update_fields=["data"])
    return secrets
