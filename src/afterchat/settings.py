"""Django's settings."""

from pathlib import Path
from typing import Any

from afterchat import config
from afterchat.domain.limits import LOCK_WAIT_S, REQUEST_BYTES
from afterchat.errors import Unavailable


def database() -> dict[str, Any]:
    if url := config.database_url():
        return _postgresql(url)
    return {
        "ENGINE": "afterchat.store.sqlite",
        "NAME": str(config.home() / "afterchat.db"),
        "OPTIONS": {
            # A deferred transaction fails at once when it turns from reading to writing; an immediate one waits.
            "transaction_mode": "IMMEDIATE",
            "timeout": LOCK_WAIT_S,
            # FULL flushes the log on every commit. macOS needs fullfsync for a flush to reach the disk itself.
            # What is deleted, as a workspace's output is, must not stay in free pages.
            "init_command": "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON",
        },
    }


def _postgresql(url: str) -> dict[str, Any]:
    import dj_database_url

    # The URL is never repeated, because it may hold a password.
    wrong = Unavailable(
        "AFTERCHAT_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE, with special "
        "characters percent-encoded. Unset it to use SQLite."
    )
    try:
        parsed: dict[str, Any] = dict(dj_database_url.parse(url))
    except ValueError:
        raise wrong from None
    if parsed["ENGINE"] != "django.db.backends.postgresql" or not parsed["NAME"]:
        raise wrong
    try:
        import psycopg  # noqa: F401
    except ImportError:
        # Its wheel for Windows on Arm comes without that library.
        raise Unavailable(
            "PostgreSQL's client library, libpq, was not found. Install it, and put it on the PATH."
        ) from None
    parsed["OPTIONS"] = {"connect_timeout": 10, **parsed.get("OPTIONS", {})}
    return parsed


DATABASES = {"default": database()}
STORE_APP = "afterchat.store"
INSTALLED_APPS = [
    STORE_APP,
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "oauth2_provider",
]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

ROOT_URLCONF = "afterchat.serving.urls"
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "afterchat.web.middleware.protect_pages",
    "afterchat.web.long_forms.read_in_pieces",
    "afterchat.web.middleware.Sessions",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "afterchat.web.middleware.use_browser_time_zone",
    "afterchat.web.middleware.redirect_htmx_to_login",
    "afterchat.web.middleware.ExplainErrors",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [Path(__file__).parent / face / "templates" for face in ("web", "oauth")],
        "OPTIONS": {
            "context_processors": ["django.template.context_processors.request"],
            "builtins": ["afterchat.web.tags"],
        },
    }
]
ALLOWED_HOSTS = ["*"]  # guard.py checks the host, for Django and MCP alike.
# A body is in memory already, and must not need room on a disk as well.
DATA_UPLOAD_MAX_MEMORY_SIZE = FILE_UPLOAD_MAX_MEMORY_SIZE = REQUEST_BYTES

# A server takes SECRET_KEY from the store.
AUTH_USER_MODEL = "store.Actor"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}", "OPTIONS": options}
    for name, options in (
        ("UserAttributeSimilarityValidator", {"user_attributes": ["name"]}),
        ("MinimumLengthValidator", {"min_length": 10}),
        ("CommonPasswordValidator", {}),
        ("NumericPasswordValidator", {}),
    )
]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher", "afterchat.oauth.hashers.RandomSecretHasher"]
LOGIN_URL = "/sign-in"
LOGIN_REDIRECT_URL = "/"
# Cookies take no notice of ports, and other Django sites on localhost use the usual names.
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "afterchat_session", "afterchat_csrf"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "afterchat.web.pages.stale_form"
SECURE_HSTS_SECONDS = 30 * 86_400

OAUTH2_PROVIDER = {
    "OAUTH2_SERVER_CLASS": "oauthlib.oauth2.WebApplicationServer",
    "OAUTH2_VALIDATOR_CLASS": "afterchat.oauth.validator.Validator",
    "ACCESS_TOKEN_GENERATOR": "afterchat.oauth.validator.new_token",
    "CLIENT_SECRET_HASHER": "random_secret",
    # Rights are the agent's grants, which can change without a new sign-in.
    "SCOPES": {"mcp": "Use Afterchat as an agent"},
    "ACCESS_TOKEN_EXPIRE_SECONDS": 3600,
    "REFRESH_TOKEN_EXPIRE_SECONDS": 90 * 86_400,
    "REFRESH_TOKEN_REUSE_PROTECTION": True,
    "ALLOWED_REDIRECT_URI_SCHEMES": ["https", "http", "cursor", "vscode", "vscode-insiders"],
    "ALLOW_LOCALHOST_LOOPBACK": True,
    "OAUTH2_RESPONSE_TYPES_SUPPORTED": ["code"],
    "OAUTH2_GRANT_TYPES_SUPPORTED": ["authorization_code", "refresh_token"],
    "OAUTH2_TOKEN_ENDPOINT_AUTH_METHODS_SUPPORTED": ["none", "client_secret_basic", "client_secret_post"],
    "OAUTH2_PROTECTED_RESOURCE_NAME": "Afterchat",
    "DCR_ENABLED": True,
    "CIMD_ENABLED": True,
    "CIMD_METADATA_FETCHER": "afterchat.oauth.clients.Fetcher",
    "CIMD_REGISTRATION_PERMISSION_CLASSES": ["afterchat.oauth.clients.AskedForByAPerson"],
    "CIMD_FAILURE_BACKOFF_SECONDS": 5,
    "COMPLIANT_BCP_RFC9700_IMPLICIT_GRANT": True,
    "COMPLIANT_BCP_RFC9700_PASSWORD_GRANT": True,
    "COMPLIANT_BCP_RFC9700_PKCE_METHOD": True,
    "COMPLIANT_BCP_RFC9700_ACCESS_TOKEN_TRANSPORT": True,
    "COMPLIANT_BCP_RFC9700_AUTHZ_RESPONSE_ISS": True,
    "COMPLIANT_BCP_RFC9700_TOKEN_STORAGE": True,
}

IS_DEMO = False

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"
LOGGING_CONFIG = None
