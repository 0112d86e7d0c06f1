"""How a request differs by provider and model. Runs store and digest the unadapted request."""

from django.conf import settings

from agent.tape import Request

MODELS_WITHOUT_EFFORT = ("claude-haiku-4-5", "claude-sonnet-4-5")
CREDENTIAL_SETTINGS = {
    "anthropic": "ANTHROPIC_API_KEY, ANTHROPIC_WORKSPACE_ID",
    "bedrock": "the AWS credentials, AWS_REGION, INTERLOCK_BEDROCK_PROFILE",
    "vertex": "GOOGLE_APPLICATION_CREDENTIALS, ANTHROPIC_VERTEX_PROJECT_ID, CLOUD_ML_REGION",
    "foundry": "ANTHROPIC_FOUNDRY_API_KEY, ANTHROPIC_FOUNDRY_RESOURCE",
}


def describe_endpoint() -> str:
    if settings.MODEL_PROVIDER == "anthropic":
        return str(settings.ANTHROPIC_BASE_URL)
    return str(settings.MODEL_CLIENT_OPTIONS.get("base_url", settings.MODEL_PROVIDER_NAME))


def get_provider_model_id(model: str) -> str:
    """On Bedrock, an Anthropic id becomes an inference profile's. Other ids are sent as given."""
    if settings.MODEL_PROVIDER != "bedrock" or not model.startswith("claude-"):
        return model
    # By default, requests from a US or EU region stay in that geography.
    geography = settings.MODEL_CLIENT_OPTIONS["aws_region"].partition("-")[0]
    profile = settings.BEDROCK_PROFILE or (geography if geography in {"us", "eu"} else "global")
    return f"{profile}.anthropic.{model}"


def adapt_request(request: Request) -> Request:
    adapted: Request = request | {"model": get_provider_model_id(request["model"])}
    if any(model in request["model"] for model in MODELS_WITHOUT_EFFORT):
        output_config = adapted.pop("output_config", {})
        if "format" in output_config:
            adapted["output_config"] = {"format": output_config["format"]}
    if settings.MODEL_PROVIDER == "bedrock" and "cache_control" in adapted:
        # Bedrock rejects it at the top level. On the last block it has the same effect.
        *earlier_messages, message = adapted["messages"]
        blocks = message["content"]
        *earlier_blocks, block = (
            [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
        )
        content = [*earlier_blocks, block | {"cache_control": adapted.pop("cache_control")}]
        adapted["messages"] = [*earlier_messages, message | {"content": content}]
    return adapted


def strip_thinking_blocks(request: Request) -> Request:
    messages = [
        message | {"content": [one for one in message["content"] if "thinking" not in one["type"]]}
        if isinstance(message["content"], list)
        else message
        for message in request["messages"]
    ]
    return request | {"messages": messages}
