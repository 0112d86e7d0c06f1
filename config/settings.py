"""Settings come from the environment; docs/reference.md lists them."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import django_stubs_ext
import environ
from django.core.exceptions import ImproperlyConfigured
from django.utils.csp import CSP

from config.connections import build_anymail_mailer, build_smtp_mailer, require_redis_certificate
from config.database import ServingConnection
from config.home import Home, cache_path
from config.model_providers import PROVIDER_NAMES, read_client_options

django_stubs_ext.monkeypatch()

env = environ.Env()
env.ENVIRON = {name: value for name, value in os.environ.items() if value}
home = Home.from_environment()


def number(name: str, default: int) -> int:
    value = env.str(name, str(default))
    if not value.isdecimal() or int(value) == 0:
        raise ImproperlyConfigured(f"{name} must be a whole number above zero, not {value!r}.")
    return int(value)


def single_sign_on(issuer: str, client: str, secret: str, *, trust_email: bool) -> dict[str, Any]:
    options = {"server_url": issuer, "oauth_pkce_enabled": True, "verified_email": trust_email}
    provider = {"provider_id": "sso", "name": "Single sign-on", "settings": options}
    return {"openid_connect": {"APPS": [{**provider, "client_id": client, "secret": secret}]}}


BASE_DIR = Path(__file__).resolve().parent.parent
HOME_DIR = home.path
CACHE_DIR = cache_path()
SAMPLE_SHOP = home.sample_name
IS_SCRATCH = home.scratch_marker.exists() and "DATABASE_URL" not in env.ENVIRON
SECRET_KEY = env.str("SECRET_KEY", home.secret_key)
SECRET_KEY_FALLBACKS = env.list("SECRET_KEY_FALLBACKS", default=[])
DEBUG = False
TIME_ZONE = env.str("INTERLOCK_TIME_ZONE", "UTC")
USE_I18N = False
FORMAT_MODULE_PATH = "config.formats"

# Web

BIND_ADDRESS = env.str("INTERLOCK_BIND", "127.0.0.1")
PORT = number("PORT", 8000)
PUBLIC_URL = env.str("INTERLOCK_URL", f"http://127.0.0.1:{PORT}").rstrip("/")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", urlsplit(PUBLIC_URL).hostname]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SILENCED_SYSTEM_CHECKS = [
    "mail.W001",  # Without a mail server, replies are kept and shown.
    "security.W021",  # Whether a domain goes on browsers' preload list is not ours to decide.
]
if PUBLIC_URL.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^metrics$"]
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS, SECURE_HSTS_INCLUDE_SUBDOMAINS = 365 * 86_400, True
    ALLAUTH_TRUSTED_PROXY_COUNT = 1
elif BIND_ADDRESS in {"127.0.0.1", "::1"} and "INTERLOCK_URL" not in env.ENVIRON:
    # These ask for TLS, which a site that only its own machine can reach has no use for.
    SILENCED_SYSTEM_CHECKS += [f"security.W0{number:02}" for number in (4, 8, 12, 16)]
# Browsers share cookies between ports, and two homes may run side by side.
SESSION_COOKIE_NAME = f"interlock_session_{PORT}"
SECURE_CSP = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],  # The QR code for two-factor codes.
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}
DATA_UPLOAD_MAX_MEMORY_SIZE = 60_000_000  # The largest mail, encoded once more.
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"  # Some hold secrets.
API_REQUESTS_A_MINUTE = number("INTERLOCK_API_RATE", 3000)
ROOT_URLCONF = "config.urls"
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

INSTALLED_APPS = [
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "config",
    "desk",
    "evals",
    "agent",
    "approvals",
    "memory",
    "tickets",
    "billing",
    "core",
    "unfold",
    "django_htmx",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "desk.middleware.serve_probes",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "desk.middleware.ContentSecurityPolicyOutsideAdmin",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "desk.middleware.limit_bodies",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "desk.middleware.require_a_second_factor",
    "desk.middleware.in_the_readers_zone",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "desk.navigation.page_frame",
            ],
            "builtins": ["core.formats"],
        },
    }
]
UNFOLD = {
    "SITE_TITLE": "Interlock",
    "SITE_HEADER": "Interlock",
    "SITE_ICON": "/static/desk/icon.svg",
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": "/static/desk/icon.svg"}],
    "SHOW_HISTORY": False,
    "SIDEBAR": {"navigation": "desk.navigation.admin_sidebar"},
    "COLORS": {
        "primary": {
            str(shade): f"oklch({lightness}% 0.1 175)"
            for shade, lightness in zip(
                (50, *range(100, 1000, 100), 950),
                (97, 94, 89, 82, 74, 66, 50, 44, 38, 32, 24),
                strict=True,
            )
        }
    },
}

AUTH_USER_MODEL = "core.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
LOGIN_URL = LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_ADAPTER = "desk.sign_in.Accounts"
ACCOUNT_FORMS = {"login": "desk.sign_in.SignInForm"}
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_RATE_LIMITS = {"login_failed": "30/m/ip,5/15m/key"}
# Failed sign-ins are counted here, where every host sees them and a restart does not forget them.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "core_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
MFA_ADAPTER = "desk.sign_in.SecondFactor"
MFA_ALLOW_UNVERIFIED_EMAIL = MFA_RECOVERY_CODES_SHOW_ONCE = True
MFA_TOTP_ISSUER, MFA_TOTP_TOLERANCE = "Interlock", 1
REQUIRE_TWO_FACTOR = env.bool("INTERLOCK_REQUIRE_TWO_FACTOR", False)
SOCIALACCOUNT_ADAPTER = "desk.sign_in.SingleSignOn"
SOCIALACCOUNT_LOGIN_ON_GET = True  # The CSP keeps a form from leading to another site.
if issuer := env.str("INTERLOCK_OIDC_ISSUER", ""):
    SOCIALACCOUNT_PROVIDERS = single_sign_on(
        issuer,
        env.str("INTERLOCK_OIDC_CLIENT_ID"),
        env.str("INTERLOCK_OIDC_SECRET"),
        trust_email=env.bool("INTERLOCK_OIDC_TRUST_EMAIL", False),
    )

# Storage and work

database = env.db_url("DATABASE_URL", home.database_url)
database["HOST"] = unquote(database["HOST"])
database["OPTIONS"] = {
    "connect_timeout": 10,
    **database.get("OPTIONS", {}),
    "pool": {"min_size": 1, "max_size": number("INTERLOCK_DATABASE_CONNECTIONS", 4)},
}
if env.bool("INTERLOCK_IS_SERVING", False):  # Set by `up`, for the processes that it starts.
    database["OPTIONS"]["pool"]["connection_class"] = ServingConnection
DATABASES = {"default": {**database, "CONN_HEALTH_CHECKS": True}}

REDIS_URL = require_redis_certificate(env.str("REDIS_URL", home.redis_url))
LEASE_SECONDS = number("INTERLOCK_LEASE_SECONDS", 30)
WORKER_THREADS = {"money": 16, "live": 64, "bulk": number("INTERLOCK_CONVERSATIONS", 200)}
KEEP_LAPS_DAYS = number("INTERLOCK_KEEP_LAPS_DAYS", 36_500)
CELERY_BROKER_URL = REDIS_URL.replace("unix://", "redis+socket://")
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 2, "socket_timeout": 5}
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_REDIRECT_STDOUTS = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "core.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "interlock": {"level": env.str("INTERLOCK_LOG_LEVEL", "WARNING").upper()},
        # These quote what they could not read.
        **{name: {"level": "CRITICAL"} for name in ("bs4", "pypdf", "mcp")},
    },
}
METRICS_TOKEN = env.str("INTERLOCK_METRICS_TOKEN", "")

# The agent

MODEL_PROVIDER = env.str("INTERLOCK_MODEL_PROVIDER", "anthropic")
MODEL_CLIENT_OPTIONS = read_client_options(env, MODEL_PROVIDER)
MODEL_PROVIDER_NAME = PROVIDER_NAMES[MODEL_PROVIDER]
BEDROCK_PROFILE = env.str("INTERLOCK_BEDROCK_PROFILE", "")
ANTHROPIC_WORKSPACE_ID = env.str("ANTHROPIC_WORKSPACE_ID", "")
ANTHROPIC_API_KEY = env.str("ANTHROPIC_API_KEY", "")
ANTHROPIC_BASE_URL = env.str("ANTHROPIC_BASE_URL", "https://api.anthropic.com")
LARGE_MODEL = env.str("INTERLOCK_LARGE_MODEL", "claude-sonnet-5-6")
SMALL_MODEL = env.str("INTERLOCK_SMALL_MODEL", "claude-haiku-5-5")
MODEL_TIMEOUT_SECONDS = number("INTERLOCK_MODEL_TIMEOUT", 120)
EMBEDDING_MODEL = env.str("INTERLOCK_EMBEDDING_MODEL", "Xenova/all-MiniLM-L6-v2")
TOOL_MODULES = env.list("INTERLOCK_TOOLS", default=[])
PRIVATE_NETWORKS = env.list("INTERLOCK_PRIVATE_NETWORKS", default=[])
MAX_LAPS = number("INTERLOCK_MAX_LAPS", 8)
MAX_TOKENS = number("INTERLOCK_MAX_TOKENS", 150_000)
MAX_CENTS = number("INTERLOCK_MAX_CENTS", 25)
MAX_IDENTICAL_CALLS = number("INTERLOCK_MAX_IDENTICAL_CALLS", 1)

# Money

PROCESSORS = {
    "manual": "billing.processors.Manual",
    "sandbox": "billing.processors.Sandbox",
    "stripe": "billing.stripe.processor.Stripe",
    **env.dict("INTERLOCK_PROCESSORS", default={}),
}
SHOPS = {
    "manual": "billing.shops.Manual",
    "sandbox": "billing.shops.Sandbox",
    "http": "billing.http_shop.Http",
    **env.dict("INTERLOCK_SHOPS", default={}),
}
DEFAULT_SHOP = env.str("INTERLOCK_SHOP", "sandbox" if SAMPLE_SHOP or IS_SCRATCH else "manual")
SHOP_URL = env.str("INTERLOCK_SHOP_URL", "").rstrip("/")
SHOP_SECRET = env.str("INTERLOCK_SHOP_SECRET", "")
if DEFAULT_SHOP not in SHOPS:
    raise ImproperlyConfigured(f"INTERLOCK_SHOP must be one of: {', '.join(SHOPS)}.")
if SHOP_SECRET and not re.fullmatch(r"(whsec_)?([\w+/]{4}){7,}[\w+/=]{4}", SHOP_SECRET):
    raise ImproperlyConfigured("Make INTERLOCK_SHOP_SECRET with: openssl rand -base64 32")
STRIPE_API_KEY = env.str("STRIPE_API_KEY", "")
STRIPE_API_BASE = env.str("STRIPE_API_BASE", "https://api.stripe.com")
STRIPE_WEBHOOK_SECRET = env.str("STRIPE_WEBHOOK_SECRET", "")

# Mail

DEFAULT_FROM_EMAIL = env.str("INTERLOCK_FROM", "support@localhost")
NOTIFY_WEBHOOK = env.str("INTERLOCK_NOTIFY_WEBHOOK", "")
MAILERS: dict[str, dict[str, Any]] = {}
POLL_SECONDS = number("INTERLOCK_POLL_SECONDS", 15)
ANYMAIL = {
    name.removeprefix("ANYMAIL_"): value
    for name, value in env.ENVIRON.items()
    if name.startswith("ANYMAIL_")
}
if service := ANYMAIL.pop("SERVICE", ""):
    MAILERS["default"] = build_anymail_mailer(service)
elif email_url := env.str("EMAIL_URL", ""):
    MAILERS["default"] = build_smtp_mailer(email_url)
