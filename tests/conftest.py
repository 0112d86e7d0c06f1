import os
import shutil
import threading
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import pytest
import time_machine
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import connection, transaction
from django.test import Client
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from playwright.sync_api import sync_playwright

from config.wsgi import application
from core import pulse
from core.models import User
from evals.stage import empty_the_database
from tests.support.claude import Claude
from tests.support.installation import Installation
from tests.support.shop import Shop
from tests.support.smtp import Smtp
from tests.support.stripe import Stripe

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def database(django_db_blocker):
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)
        empty_the_database()
        yield
        connection.close()
        connection.close_pool()


@pytest.fixture
def shop(database, tmp_path, settings):
    """An empty shop. Tests commit for real, as the product does, and are cleaned up after."""
    settings.DEFAULT_SHOP = "manual"
    with time_machine.travel(0, tick=True) as clock:
        yield Shop(tmp_path, clock)
    empty_the_database()
    pulse.broker().flushall()
    connection.close()
    statistics = connection.pool.get_stats()
    if statistics["pool_size"] > statistics["pool_available"]:
        # A thread has ended without returning its connection, which would starve later tests.
        connection.close_pool()


@pytest.fixture
def claude(settings):
    with Claude() as server:
        settings.ANTHROPIC_API_KEY, settings.ANTHROPIC_BASE_URL = server.key, server.url
        yield server
    assert not server.rejected


@pytest.fixture
def stripe(settings):
    with Stripe() as server:
        settings.STRIPE_API_KEY, settings.STRIPE_API_BASE = server.key, server.url
        settings.STRIPE_WEBHOOK_SECRET = server.webhook_secret
        yield server
    assert not server.rejected


@pytest.fixture
def smtp(settings):
    with Smtp() as server:
        backend = "django.core.mail.backends.smtp.EmailBackend"
        options = {"host": "127.0.0.1", "port": server.port, "timeout": 5}
        settings.MAILERS = {"default": {"BACKEND": backend, "OPTIONS": options}}
        yield server


@pytest.fixture
def staff(shop):
    @transaction.atomic
    def hire(name, role=None):
        user = User.objects.create(username=name, email=f"{name}@shop.example", is_staff=True)
        user.groups.set(Group.objects.filter(name=role))
        return user

    return hire


@pytest.fixture
def approver(staff):
    return staff("approver", "Approver")


@pytest.fixture
def lead(staff):
    return staff("lead", "Lead")


@pytest.fixture
def signed_in():
    def sign_in(user):
        client = Client()
        client.force_login(user)
        return client

    return sign_in


@pytest.fixture
def installation(tmp_path):
    with Installation(tmp_path) as installed:
        yield installed


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        names = ["chromium", "chromium-browser", "google-chrome"]
        path = next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)
        if not Path(path).exists() and not os.environ.get("CI"):
            pytest.skip("No Chromium. Install it, or run: .venv/bin/playwright install chromium")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    page = browser.new_page()
    page.set_default_timeout(15_000)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
    yield page
    page.close()
    assert not errors


@pytest.fixture
def site(shop):
    class Server(ThreadingMixIn, WSGIServer):
        def finish_request(self, request, client_address):
            try:
                super().finish_request(request, client_address)
            finally:
                # Django's test client disconnects the signal that would do this.
                connection.close()

    class Quiet(WSGIRequestHandler):
        timeout = 2

        def log_message(self, *arguments):
            pass

    with make_server("127.0.0.1", 0, application, Server, Quiet) as server:
        server.handle_error = lambda *arguments: None  # Chromium opens sockets that it never uses.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def visit(page, site, signed_in):
    def visit(user, path):
        cookies = signed_in(user).cookies
        page.context.add_cookies(
            [{"name": n, "value": c.value, "url": site} for n, c in cookies.items()]
        )
        page.goto(site + path)

    return visit
