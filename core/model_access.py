from django.conf import settings


def is_model_configured() -> bool:
    """A cloud provider without credentials is refused at start-up, so choosing one suffices."""
    return settings.MODEL_PROVIDER != "anthropic" or bool(settings.ANTHROPIC_API_KEY)
