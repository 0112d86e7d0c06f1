"""Who may sign in, and how: by password or single sign-on, and only if invited."""

import base64
import secrets
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.forms import LoginForm
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.contrib import messages
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest
from django.shortcuts import redirect

from core.fields import decrypt, encrypt
from core.models import User


def forget_old_sessions() -> None:
    SessionStore.clear_expired()


class SignInForm(LoginForm):
    def add_prefix(self, field_name: str) -> str:
        """Under the name that password managers and Django's own form use."""
        return "username" if field_name == "login" else field_name


class Accounts(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(
        self, request: HttpRequest, level: int, template: str = "", *rest: Any, **more: Any
    ) -> None:
        if "logged_" not in template:
            super().add_message(request, level, template, *rest, **more)


class SingleSignOn(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """The first time, the provider's verified address must be one user's. No user is made."""
        if sociallogin.is_existing:
            return
        for address in sociallogin.email_addresses:
            users = list(User.objects.filter(email__iexact=address.email, is_active=True)[:2])
            if address.verified and len(users) == 1:
                sociallogin.connect(request, users[0])
                return
        messages.error(request, "Nobody has been invited with that verified address.")
        raise ImmediateHttpResponse(redirect("account_login"))


class SecondFactor(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        # Without its key, no code may match. An empty secret would be one that anybody knows.
        return decrypt(encrypted_text) or base64.b32encode(secrets.token_bytes(20)).decode()
