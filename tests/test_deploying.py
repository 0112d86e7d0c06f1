"""The set-up that docs/deploy.md gives: a database that is not ours, and nginx with TLS."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import httpx2
import pytest
from django.db import connection
from playwright.sync_api import expect

from config.home import Home
from tests.support.installation import ROOT
from tests.support.loopback import free_port
from tests.support.shop import mail, until


@contextmanager
def nginx(folder, *, port, upstream):
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -out support.pem"
    subprocess.run(
        ["openssl", *certificate.split(), "-keyout", "support.key"], cwd=folder, check=True
    )
    server = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deploy.md").read_text(), re.DOTALL)[1]
    for shown, here in {"443": f"127.0.0.1:{port}", "/etc/ssl": folder, "8000": upstream}.items():
        server = re.sub(rf"(?<![\w/-]){shown}\b", str(here), server)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    places = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} "
        f"http {{ access_log off; {places} {server} }}"
    )
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            until((folder / "pid").exists, 10)
            yield
        finally:
            process.terminate()


@pytest.mark.skipif(not (shutil.which("nginx") or os.environ.get("CI")), reason="It needs nginx.")
def test_behind_nginx_with_tls(installation, browser, tmp_path):
    port = free_port()
    url = installation.environment["INTERLOCK_URL"] = f"https://localhost:{port}"
    password = re.search(r"password (\S{16})", installation.serve("up"))[1]

    with (
        nginx(tmp_path, port=port, upstream=installation.environment["PORT"]),
        browser.new_context(ignore_https_errors=True) as context,
    ):
        page = context.new_page()
        answer = page.goto(url)
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Test: Workers").click()

        expect(page.locator("#workers")).to_contain_text("All are running.")
        assert "max-age" in answer.headers["strict-transport-security"]
        assert all(one["secure"] for one in context.cookies() if one["name"] != "zone")
    assert httpx2.get(f"{installation.url}/login/").headers["Location"].startswith("https://")


def test_a_database_user_who_is_no_superuser_can_work_back_up_and_restore(shop, installation):
    """As a managed service gives it: the extension is there, and belongs to someone else."""
    sockets = Home.from_environment().sockets
    with connection.cursor() as cursor:
        cursor.execute("CREATE ROLE tenant LOGIN")
        cursor.execute("CREATE DATABASE managed OWNER tenant")
    with connection.Database.connect(f"host={sockets} user=interlock dbname=managed") as provider:
        provider.execute("CREATE EXTENSION vector")
    installation.environment["DATABASE_URL"] = f"postgres://tenant@/managed?host={sockets}"
    (installation.folder / "one.eml").write_bytes(mail("a@buyer.example", "Hello"))

    installation.run("ingest", "one.eml", "--wait")
    installation.run("backup", "all.zip")
    installation.run("restore", "all.zip", "--replace")

    assert installation.json("show", 1)[0]["messages"][0]["text"] == "Hello"
