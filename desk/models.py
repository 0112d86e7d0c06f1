"""Keys to the API, and the answers that it remembers."""

import hashlib
import secrets

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from core.models import User
from tickets.models import Integration


class Scope(models.TextChoices):
    READ = "tickets:read", "Read tickets"
    WRITE = "tickets:write", "Create tickets and add messages, vouching for who wrote them"
    LEDGER = "ledger:write", "Push ledger records"
    PROPOSALS = "proposals:read", "List proposals"
    DECIDE = "proposals:decide", "Decide proposals, with the rights of the key's owner"


class ApiKey(models.Model):
    name = models.CharField(max_length=100)
    scopes = ArrayField(models.CharField(choices=Scope))
    integration = models.ForeignKey(
        Integration,
        models.PROTECT,
        null=True,
        blank=True,
        help_text="For a helpdesk: the key sees only that helpdesk's tickets, and their replies "
        "go only to its webhook. Empty: it sees all tickets, and replies go by mail.",
    )
    revoked = models.BooleanField(default=False)
    owner = models.ForeignKey(User, models.PROTECT, editable=False, related_name="+")
    digest = models.CharField(unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def digest_of(secret: str) -> str:
        # A key is 256 random bits, so a slow hash would add nothing.
        return hashlib.sha256(secret.encode()).hexdigest()

    def new_secret(self) -> str:
        secret = f"ilk_{secrets.token_urlsafe(32)}"
        self.digest = self.digest_of(secret)
        return secret


class Answered(models.Model):
    """A request that came with an idempotency key, and the id of what it made."""

    key = models.ForeignKey(ApiKey, models.CASCADE, db_index=False)
    name = models.CharField()
    request_digest = models.CharField()
    result = models.BigIntegerField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "name"], name="answered_once")]

    def __str__(self) -> str:
        return self.name
