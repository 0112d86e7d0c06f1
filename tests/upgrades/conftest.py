"""Each release's fixture is upgraded once by each route. Each test gets a copy of the result."""

import itertools
import json
import shutil
import subprocess
import zipfile
from contextlib import contextmanager
from datetime import datetime, timedelta

import psycopg
import pytest
import time_machine
from django.contrib.contenttypes.models import ContentType
from django.db import connection

from config import servers
from config.programs import program
from core import pulse
from tests.fixtures.releases.scenarios import run_command
from tests.support.claude import call, reply
from tests.support.installation import ROOT, Installation
from tests.support.shop import Conversation, Shop
from tests.support.stripe import Stripe

RELEASE_DIRECTORIES = sorted(
    path.parent for path in ROOT.glob("tests/fixtures/releases/*/backup.zip")
)


class UpgradedRelease:
    def __init__(self, directory, route, installation):
        self.directory, self.route, self.installation = directory, route, installation
        self.expected = json.loads((directory / "expected.json").read_text())
        self.scenarios = self.expected["scenarios"]

    def load_stripe_objects(self, stripe):
        stripe.objects.update(json.loads((self.directory / "stripe.json").read_text()))
        stripe.numbers = itertools.count(10_000)

    def load_home(self):
        """Copy the home's files, and load its database without migrating it."""
        home = self.installation.home
        with zipfile.ZipFile(self.directory / "backup.zip") as archive:
            dump = b"CREATE EXTENSION vector;\n" + archive.read("database.sql")
        command = [program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", home.database_url]
        subprocess.run(command, input=dump, stdout=subprocess.DEVNULL, check=True)

    def execute_sql(self, statement):
        url = self.installation.home.database_url
        with psycopg.connect(url, dbname="template1", autocommit=True) as maintenance:
            maintenance.execute(statement)


class UpgradedShop(Shop):
    def __init__(self, directory, clock, release, claude):
        super().__init__(directory, clock)
        self.release, self.claude, self.scenarios = release, claude, release.scenarios
        # Windows, leases and resend timeouts depend on the clock, so it starts at the backup.
        clock.move_to(datetime.fromisoformat(release.expected["created_at"]) + timedelta(minutes=2))

    def get_ticket(self, name):
        scenario = self.scenarios[name]
        return Conversation(self.writer(scenario["address"]), scenario["ticket_id"])

    def get_calls(self, name):
        return [call(block["name"], **block["input"]) for block in self.scenarios[name]["calls"]]

    def script_model(self, name, calls):
        self.claude.triage["lane"] = self.scenarios[name]["lane"]
        self.claude.laps = [[*calls, reply()], [call("hand_off", summary="It was denied.")]]

    def request_actions(self, name, calls):
        """Open a new ticket for the scenario's customer, in which the model makes `calls`."""
        self.script_model(name, calls)
        return self.get_ticket(name).buyer.writes("Please refund it.")


@contextmanager
def use_database(**overrides):
    def reconnect(values):
        connection.close()
        connection.close_pool()
        connection.settings_dict.update(values)
        ContentType.objects.clear_cache()

    original_values = {name: connection.settings_dict[name] for name in overrides}
    reconnect(overrides)
    try:
        yield
    finally:
        reconnect(original_values)


@pytest.fixture(scope="package", params=RELEASE_DIRECTORIES, ids=lambda path: path.name)
def release_directory(request):
    return request.param


@pytest.fixture(scope="package", params=["first start", "restore"])
def release(request, release_directory, tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("release"))
    release, home = (
        UpgradedRelease(release_directory, request.param, installation),
        installation.home,
    )
    if release.route == "first start":
        shutil.copytree(release_directory / "home", home.path)
    else:
        home.path.mkdir(parents=True)
        home.salt_file.write_text("salt")  # Fixes the socket path before the servers start.
    with servers.running(home):
        if release.route == "first start":
            release.load_home()
            installation.run("levers")
        else:
            with Stripe() as stripe:
                release.load_stripe_objects(stripe)
                installation.uses(stripe=stripe)
                installation.run("restore", release_directory / "backup.zip")
        yield release


@pytest.fixture
def shop(release, django_db_blocker, settings, tmp_path, claude, stripe, smtp):
    """A copy of the upgraded database, on which no job has run yet."""
    home = release.installation.home
    settings.SECRET_KEY, settings.DEFAULT_SHOP = home.secret_key, "manual"
    settings.IS_SCRATCH = False
    release.load_stripe_objects(stripe)
    release.execute_sql("CREATE DATABASE copy TEMPLATE postgres")
    try:
        with (
            django_db_blocker.unblock(),
            use_database(HOST=str(home.sockets), NAME="copy"),
            time_machine.travel(0, tick=True) as clock,
        ):
            upgraded_shop = UpgradedShop(tmp_path, clock, release, claude)
            if release.route == "restore":
                run_command("levers", "--no-limit-zero")
            yield upgraded_shop
    finally:
        release.execute_sql("DROP DATABASE copy WITH (FORCE)")
        pulse.broker().flushall()
