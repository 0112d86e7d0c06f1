"""A text field that is encrypted at rest, so that a copy of the database holds no passwords."""

import base64
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac

# Every stored secret's key is derived with this salt, so it must never change.
KEY_SALT = "interlock.SecretField"


class UndecryptableSecret(str):
    """A secret that no configured key decrypts. It reads as "" and is saved as its ciphertext."""

    ciphertext: str


class SecretField(models.TextField[str, str]):
    def get_prep_value(self, value: Any) -> str:
        return encrypt(value) if is_secret_stored(value) else ""

    def from_db_value(self, value: str, *context: Any) -> str:
        return decrypt(value) if value else ""


def is_secret_stored(secret: str | None) -> bool:
    return bool(secret) or isinstance(secret, UndecryptableSecret)


def encrypt(text: str) -> str:
    if isinstance(text, UndecryptableSecret):
        return text.ciphertext
    return _build_cipher().encrypt(text.encode()).decode()


def decrypt(ciphertext: str) -> str:
    try:
        return _build_cipher().decrypt(ciphertext).decode()
    except InvalidToken:
        secret = UndecryptableSecret()
        secret.ciphertext = ciphertext
        return secret


def _build_cipher() -> MultiFernet:
    """Encrypts with SECRET_KEY, and decrypts with it or any of SECRET_KEY_FALLBACKS."""
    keys = (
        salted_hmac(KEY_SALT, "", secret_key, algorithm="sha256").digest()
        for secret_key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    )
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])
