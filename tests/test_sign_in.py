"""Invitations, passwords, lockout, two-factor codes and single sign-on."""

import base64
import re
import time

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.contrib.auth.models import Group
from django.test import Client
from playwright.sync_api import expect

from config.settings import single_sign_on
from core.models import User
from tests.support.database import everything_stored
from tests.support.oidc import Provider

PASSWORD = "tall green lamp post"


@pytest.fixture
def ada(staff, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # It is quick.
    user = staff("ada", "Approver")
    user.set_password(PASSWORD)
    user.save()
    return user


def sign_in(password=PASSWORD, *, name="ada", **options):
    client = Client(**options)
    client.post("/login/", {"username": name, "password": password})
    return client


def is_in(client):
    return client.get("/tickets/").status_code == 200


def code_for(secret):
    totp = TOTP(base64.b32decode(secret), 6, SHA1(), 30)
    return totp.generate(time.time()).decode()


def test_an_invitation_works_once_and_for_three_days(shop, ada, smtp, signed_in):
    root = signed_in(User.objects.create_superuser("root"))
    for name in ("bo", "cy"):
        form = {"username": name, "email": f"{name}@shop.example", "is_active": "on"}
        root.post("/admin/core/user/add/", form | {"groups": Group.objects.get(name="Approver").pk})
    shop.work()
    bo, cy = (re.search(r"/invitation/\S+", mail.get_content())[0] for mail in smtp.mails)

    def choose(link, password):
        client = Client()
        page = client.get(link, follow=True).request["PATH_INFO"]
        client.post(page, dict.fromkeys(["new_password1", "new_password2"], password))

    for password in ("password", PASSWORD, "another long password"):
        choose(bo, password)
        assert is_in(sign_in(password, name="bo")) == (password == PASSWORD)
    shop.clock.shift(3 * 86_400 + 60)
    choose(cy, PASSWORD)
    assert not is_in(sign_in(name="cy"))


def test_five_wrong_passwords_lock_an_account_for_a_while(shop, ada):
    for number in range(5):
        sign_in("wrong", REMOTE_ADDR=f"192.0.2.{number}")

    assert not is_in(sign_in())
    admin = Client()
    admin.post("/admin/login/", {"username": "ada", "password": PASSWORD})
    assert not is_in(admin)
    shop.clock.shift(16 * 60)
    assert is_in(sign_in())


def test_someone_who_has_left_is_signed_out(ada):
    client = sign_in()
    User.objects.update(is_active=False)

    assert not is_in(client)
    assert not is_in(sign_in())


def test_two_factor_codes_can_be_required(shop, ada, settings):
    settings.REQUIRE_TWO_FACTOR = True
    client = sign_in()
    assert not is_in(client)
    client.post("/account/again/", {"password": PASSWORD})
    page = client.get("/tickets/", follow=True)
    secret = page.context["form"].secret
    client.post(page.request["PATH_INFO"], {"code": code_for(secret)})
    assert is_in(client)
    assert secret not in str(everything_stored()["mfa_authenticator"])

    shop.clock.shift(90)
    for code, works in [("000000", False), (code_for(secret), True), (code_for(secret), False)]:
        client = sign_in()
        assert not is_in(client)
        client.post("/account/two-factor/authenticate/", {"code": code})
        assert is_in(client) == works


@pytest.mark.parametrize(
    ("address", "verified", "let_in"),
    [
        ("ADA@shop.example", True, True),
        ("ada@shop.example", False, False),
        ("x@y.example", True, False),
    ],
)
def test_single_sign_on_admits_only_the_invited(
    ada, settings, site, page, address, verified, let_in
):
    with Provider() as provider:
        provider.person = {"sub": "7", "email": address, "email_verified": verified}
        settings.SOCIALACCOUNT_PROVIDERS = single_sign_on(
            provider.url, provider.client_id, provider.secret, trust_email=False
        )
        page.goto(f"{site}/tickets/")
        page.get_by_role("link", name="Use single sign-on").click()

        expect(page.locator("body")).to_contain_text(
            "Sign out" if let_in else "Nobody has been invited"
        )
    assert User.objects.get().check_password(PASSWORD)
