"""TLS defaults of EMAIL_URL and REDIS_URL, and the accepted Anymail services."""

import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from importlib import import_module

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import EmailMessage
from kombu import Connection
from redis import RedisError

from config import connections
from config.connections import (
    ANYMAIL_SERVICES,
    build_anymail_mailer,
    build_smtp_mailer,
    require_redis_certificate,
)
from core.jobs import DestinationUnavailableError
from core.mail import send_with_default_mailer
from tests.support.smtp import Smtp


@pytest.fixture
def tls_context(tmp_path):
    """A server context with a self-signed certificate for 127.0.0.1, in cert.pem."""
    arguments = (
        "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
        "-addext keyUsage=digitalSignature,keyCertSign -out cert.pem -keyout key.pem"
    )
    subprocess.run(["openssl", *arguments.split()], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    return context


def send_test_mail():
    send_with_default_mailer(EmailMessage("Help", "Hello", to=["pat@buyer.example"]))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("smtp://user:password@mail.example:587", (587, True, False)),
        ("smtp://user:password@mail.example", (25, True, False)),
        ("smtp://user:password@mail.example:465", (465, False, True)),
        ("smtps://user:password@mail.example:587", (587, True, False)),
        ("smtp+tls://mail.example", (None, True, False)),
        ("smtp+ssl://mail.example:2465", (2465, False, True)),
        ("smtp://user:password@localhost:2525", (2525, False, False)),
        ("smtp://user:password@[::1]:2525", (2525, False, False)),
        ("smtp://relay.example", (25, False, False)),
        ("smtp+insecure://user:password@relay.example:25", (25, False, False)),
    ],
)
def test_email_url_selects_port_and_encryption(url, expected):
    options = build_smtp_mailer(url)["OPTIONS"]

    assert (options["port"], options["use_tls"], options["use_ssl"]) == expected


def test_loopback_relay_takes_credentials_without_tls(shop, settings):
    with Smtp(username="a@shop.example", password="p:/w") as server:
        url = f"smtp://a%40shop.example:p%3A%2Fw@127.0.0.1:{server.port}"
        settings.MAILERS = {"default": build_smtp_mailer(url)}
        send_test_mail()

    assert len(server.mails) == 1


def test_remote_server_needs_a_trusted_certificate(
    shop, settings, monkeypatch, tls_context, tmp_path
):
    monkeypatch.setattr(connections, "needs_tls", lambda host: True)
    with Smtp(password="password", tls_context=tls_context) as server:
        url = f"smtp://user:password@127.0.0.1:{server.port}"
        settings.MAILERS = {"default": build_smtp_mailer(url)}
        with pytest.raises(DestinationUnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
            send_test_mail()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        send_test_mail()

    assert len(server.mails) == 1


def test_broker_rejects_an_untrusted_redis_certificate(tls_context):
    def accept_handshake():
        with suppress(OSError), tls_context.wrap_socket(listener.accept()[0], server_side=True):
            pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept_handshake, daemon=True).start()
        url = require_redis_certificate(f"rediss://127.0.0.1:{listener.getsockname()[1]}/0")
        broker = Connection(url, transport_options={"socket_timeout": 2})
        with pytest.raises(RedisError, match="CERTIFICATE_VERIFY_FAILED"):
            broker.transport.establish_connection()


@pytest.mark.parametrize(
    "url", ["redis://redis", "unix:///run/redis.sock", "rediss://redis?ssl_cert_reqs=none"]
)
def test_other_redis_urls_are_unchanged(url):
    assert require_redis_certificate(url) == url


@pytest.mark.parametrize("service", ANYMAIL_SERVICES)
def test_accepted_service_needs_no_missing_package(service):
    module_name, _, class_name = build_anymail_mailer(service)["BACKEND"].rpartition(".")

    assert getattr(import_module(module_name), class_name).esp_name.lower() == service


@pytest.mark.parametrize("service", ["amazon_ses", "mailersend", "brevo", "console", "base"])
def test_unusable_service_is_refused(service):
    with pytest.raises(ImproperlyConfigured, match="set EMAIL_URL"):
        build_anymail_mailer(service)
