"""Django's settings."""

from typing import Any

from afterchat import config
from afterchat.errors import Unavailable
from afterchat.schemas.limits import LOCK_WAIT_S, REQUEST_BYTES


def database() -> dict[str, Any]:
    if url := config.database_url():
        return _postgresql(url)
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": str(config.home() / "afterchat.db"),
        "OPTIONS": {
            # A deferred transaction fails at once when it turns from reading to writing; an immediate one waits.
            "transaction_mode": "IMMEDIATE",
            "timeout": LOCK_WAIT_S,
            # FULL flushes the log on every commit. macOS needs fullfsync for a flush to reach the disk itself.
            "init_command": "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON",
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
    parsed["OPTIONS"] = {"connect_timeout": 10, **parsed.get("OPTIONS", {})}
    return parsed


DATABASES = {"default": database()}
INSTALLED_APPS = ["afterchat.store"]
AUTH_USER_MODEL = "store.Actor"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

ROOT_URLCONF = "afterchat.api.urls"
MIDDLEWARE = ["django.middleware.security.SecurityMiddleware"]
ALLOWED_HOSTS = ["*"]  # server.py checks the host, for Django and MCP alike.
DATA_UPLOAD_MAX_MEMORY_SIZE = REQUEST_BYTES

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"
LOGGING_CONFIG = None
