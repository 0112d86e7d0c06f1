"""Reads which service Claude is called through, and that service's credentials.

Credentials are always explicit. No SDK searches profiles or a cloud's metadata service for them.
"""

import environ
from django.core.exceptions import ImproperlyConfigured

PROVIDER_NAMES = {
    "anthropic": "Anthropic",
    "bedrock": "Amazon Bedrock",
    "vertex": "Google Vertex AI",
    "foundry": "Microsoft Foundry",
}
# For each group of alternatives, the first whose variables are all set is used.
# An alternative maps arguments of the provider's client to variables.
_REQUIRED_VARIABLES: dict[str, list[list[dict[str, str]]]] = {
    "bedrock": [
        [{"aws_region": "AWS_REGION"}],
        [
            {"api_key": "AWS_BEARER_TOKEN_BEDROCK"},
            {"aws_access_key": "AWS_ACCESS_KEY_ID", "aws_secret_key": "AWS_SECRET_ACCESS_KEY"},
        ],
    ],
    "vertex": [
        [{"region": "CLOUD_ML_REGION"}],
        [{"project_id": "ANTHROPIC_VERTEX_PROJECT_ID"}],
        [{"key_file": "GOOGLE_APPLICATION_CREDENTIALS"}],
    ],
    "foundry": [
        [{"api_key": "ANTHROPIC_FOUNDRY_API_KEY"}],
        [{"base_url": "ANTHROPIC_FOUNDRY_BASE_URL"}, {"resource": "ANTHROPIC_FOUNDRY_RESOURCE"}],
    ],
}


def read_client_options(env: environ.Env, provider: str) -> dict[str, str]:
    """The arguments for the client of a cloud provider. Empty for Anthropic's own API."""
    if provider not in PROVIDER_NAMES:
        raise ImproperlyConfigured(
            f"INTERLOCK_MODEL_PROVIDER is {provider!r}, not one of: {', '.join(PROVIDER_NAMES)}."
        )
    options: dict[str, str] = {}
    for alternatives in _REQUIRED_VARIABLES.get(provider, []):
        complete = [one for one in alternatives if set(one.values()) <= env.ENVIRON.keys()]
        if not complete:
            names = ", or ".join(" and ".join(one.values()) for one in alternatives)
            raise ImproperlyConfigured(f"INTERLOCK_MODEL_PROVIDER={provider} requires {names}.")
        options |= {argument: env.str(name) for argument, name in complete[0].items()}
    if "aws_access_key" in options and (session_token := env.str("AWS_SESSION_TOKEN", "")):
        options["aws_session_token"] = session_token
    if base_url := env.str(f"ANTHROPIC_{provider.upper()}_BASE_URL", ""):
        options["base_url"] = base_url
    return options
