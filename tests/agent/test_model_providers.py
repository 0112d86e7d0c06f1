"""Claude through each provider's client, and errors that are about the account."""

import socket
from contextlib import ExitStack
from pathlib import Path

import environ
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from django.core.exceptions import ImproperlyConfigured

from agent.claude import ask_claude, price
from agent.providers import get_provider_model_id
from agent.stops import NoAccess, Overloaded, Stop
from config.model_providers import PROVIDER_NAMES, read_client_options
from core.models import Alert
from desk.doctor import run_check
from evals.replay import replay_ticket
from tests.support.claude import call, error, follow_the_brief
from tests.support.cloud_providers import Bedrock, Foundry, Vertex
from tests.support.loopback import Answer

SERVER_CLASSES = {"bedrock": Bedrock, "vertex": Vertex, "foundry": Foundry}
REQUEST = {
    "model": "claude-sonnet-5-6",
    "max_tokens": 16,
    "messages": [{"role": "user", "content": "Hello"}],
}


@pytest.fixture(autouse=True)
def restrict_to_loopback(monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    for name in ("AWS_PROFILE", "AWS_BEARER_TOKEN_BEDROCK"):
        monkeypatch.delenv(name, raising=False)
    resolve, blocked_hosts = socket.getaddrinfo, []

    def resolve_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            blocked_hosts.append(host)
            raise socket.gaierror(f"{host} is not loopback")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    yield
    assert blocked_hosts == []


def read_options(provider, variables):
    env = environ.Env()
    env.ENVIRON = variables
    return read_client_options(env, provider)


@pytest.fixture
def start_provider(settings, tmp_path):
    def start(provider, **variables):
        server = stack.enter_context(SERVER_CLASSES[provider]())
        variables = server.get_environment(tmp_path) | variables
        settings.MODEL_PROVIDER, settings.MODEL_PROVIDER_NAME = provider, PROVIDER_NAMES[provider]
        settings.MODEL_CLIENT_OPTIONS = read_options(provider, variables)
        return server

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("provider", SERVER_CLASSES)
def test_provider_serves_a_run_that_replays_under_the_default(
    shop, settings, start_provider, provider
):
    server = start_provider(provider)
    server.laps = [[call("no_such_tool")], follow_the_brief]

    ticket = shop.charged_twice("40.00").writes()

    assert (ticket.refunds, server.rejected) == ([("40.00", "done")], [])
    last_request = server.lap_requests[-1]
    cached = last_request["messages"][-1]["content"][-1] if provider == "bedrock" else last_request
    assert cached["cache_control"] == {"type": "ephemeral"}
    assert PROVIDER_NAMES[provider] in (result := run_check("Model")).text
    assert result.state == "ok"
    settings.MODEL_PROVIDER = "anthropic"
    assert replay_ticket(ticket.id)[0].departures == []


def test_bedrock_accepts_an_api_key(shop, start_provider):
    server = start_provider("bedrock", AWS_BEARER_TOKEN_BEDROCK=Bedrock.key)
    server.laps, server.secret_key = ["end_turn"], "revoked"

    assert ask_claude(REQUEST).stop_reason == "end_turn"


@pytest.mark.parametrize(
    ("provider", "attribute", "value", "expected_text"),
    [
        ("bedrock", "secret_key", "rotated", "security token"),
        ("vertex", "private_key", rsa.generate_private_key(65537, 2048), "invalid_grant"),
        ("foundry", "key", "rotated", "subscription key"),
    ],
)
def test_rejected_credentials_are_an_access_error(
    shop, start_provider, provider, attribute, value, expected_text
):
    setattr(start_provider(provider), attribute, value)

    with pytest.raises(NoAccess, match=expected_text):
        ask_claude(REQUEST)


def test_missing_service_account_file_is_an_access_error(shop, settings, start_provider):
    start_provider("vertex")
    Path(settings.MODEL_CLIENT_OPTIONS["key_file"]).unlink()

    with pytest.raises(NoAccess, match="GOOGLE_APPLICATION_CREDENTIALS"):
        ask_claude(REQUEST)


@pytest.mark.parametrize(
    ("provider", "variables", "expected_text"),
    [
        ("azure", {}, "one of: anthropic"),
        ("bedrock", {"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "A"}, "AWS_SECRET_ACCESS_KEY"),
        ("vertex", {"CLOUD_ML_REGION": "eu", "ANTHROPIC_VERTEX_PROJECT_ID": "p"}, "GOOGLE_APP"),
        ("foundry", {"ANTHROPIC_FOUNDRY_API_KEY": "k"}, "ANTHROPIC_FOUNDRY_RESOURCE"),
    ],
)
def test_incomplete_provider_settings_are_refused(provider, variables, expected_text):
    with pytest.raises(ImproperlyConfigured, match=expected_text):
        read_options(provider, variables)


@pytest.mark.parametrize(
    ("region", "profile", "expected_prefix", "expected_price"),
    [
        ("eu-west-1", "", "eu", 2200),
        ("ap-south-1", "", "global", 2000),
        ("us-east-1", "global", "global", 2000),
    ],
)
def test_bedrock_model_id_and_price_follow_the_profile(
    settings, region, profile, expected_prefix, expected_price
):
    settings.MODEL_PROVIDER, settings.BEDROCK_PROFILE = "bedrock", profile
    settings.MODEL_CLIENT_OPTIONS = {"aws_region": region}
    model = "claude-sonnet-5-6"

    assert get_provider_model_id(model) == f"{expected_prefix}.anthropic.{model}"
    assert price({"input_tokens": 1000, "output_tokens": 0}, model) == expected_price


@pytest.mark.parametrize(
    ("response", "expected_error"),
    [
        (error(400, "invalid_request_error", error_code="organization_on_hold"), NoAccess),
        (error(400, "invalid_request_error", error_code="inference_geo_required"), NoAccess),
        (error(400, "invalid_request_error", error_code="cmek_key_disabled"), NoAccess),
        (Answer(400, {"message": "The provided model identifier is invalid."}), NoAccess),
        (Answer(400, [{"error": {"status": "FAILED_PRECONDITION"}}]), NoAccess),
        (Answer(424, {"message": "The model failed."}), Overloaded),
        (Answer(502, b"<html>Bad gateway</html>"), Overloaded),
        (error(400, "invalid_request_error", error_code="image_dimensions_too_large"), Stop),
    ],
)
def test_errors_are_classified(shop, claude, response, expected_error):
    claude.laps = [response]

    with pytest.raises(expected_error):
        ask_claude(REQUEST)


def test_missing_workspace_id_alerts_once_and_tickets_resume(shop, claude, settings, smtp, staff):
    staff("oncall", "On call")
    claude.workspace_id = "wrkspc_1"
    tickets = [shop.charged_twice("40.00").writes() for _ in range(2)]
    shop.time_passes(minutes=12)
    assert [ticket.status for ticket in tickets] == ["with_staff"] * 2
    assert "anthropic-workspace-id" in Alert.objects.get().text

    settings.ANTHROPIC_WORKSPACE_ID = "wrkspc_1"
    shop.time_passes(minutes=10)

    assert [ticket.refunds for ticket in tickets] == [[("40.00", "done")]] * 2
    assert not Alert.objects.exists()
    assert sum("cannot be used" in mail["Subject"] for mail in smtp.mails) == 1


def test_model_without_effort_can_serve(shop, claude, settings):
    settings.SMALL_MODEL = settings.LARGE_MODEL = "claude-haiku-4-5"

    assert shop.charged_twice("40.00").writes().refunds == [("40.00", "done")]


def test_rejected_thinking_signature_is_retried_without_thinking(shop, claude):
    rejection = error(400, "invalid_request_error", "Invalid `signature` in `thinking` block")
    claude.laps = [[call("no_such_tool")], rejection, follow_the_brief]

    ticket = shop.charged_twice("40.00").writes()

    assert ticket.refunds == [("40.00", "done")]
    assert ["thinking" in str(one["messages"]) for one in claude.lap_requests[1:]] == [True, False]
