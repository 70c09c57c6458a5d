"""The settings that users give, all from the environment."""

import os
import re
import sys
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from afterchat.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from datetime import tzinfo

_OFF = ("off", "none", "false", "no", "0")
VARIABLES = (
    "AFTERCHAT_HOME",
    "AFTERCHAT_DATABASE_URL",
    "AFTERCHAT_DATABASE_POOL",
    "AFTERCHAT_BACKUPS",
    "AFTERCHAT_BUCKET",
    "AFTERCHAT_LOG",
    "AFTERCHAT_AGENT",
    "AFTERCHAT_SETTINGS",
    "AFTERCHAT_URL",
    "AFTERCHAT_TOKEN",
    "AFTERCHAT_PUBLIC_URL",
    "AFTERCHAT_PREVIEW_URL",
    "AFTERCHAT_PROXIES",
    "AFTERCHAT_RATE_LIMIT",
    "AFTERCHAT_EMBEDDINGS",
    "AFTERCHAT_EMBEDDINGS_MODEL",
    "AFTERCHAT_EMBEDDINGS_KEY",
    "AFTERCHAT_EMBEDDINGS_QUERY_PREFIX",
    "AFTERCHAT_EMBEDDINGS_PASSAGE_PREFIX",
    "AFTERCHAT_FETCH_HOSTS",
    "AFTERCHAT_FUSION",
    "AFTERCHAT_KEY_FILE",
    "AFTERCHAT_CONTAINER_ENGINE",
    "AFTERCHAT_CONTAINER_OPTIONS",
    "AFTERCHAT_WARM",
    "AFTERCHAT_WARM_IDLE",
)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
# Set while the warm process answers a call, to what `of_this_caller` gave in the caller.
callers_variables: ContextVar[dict[str, str | None] | None] = ContextVar("variables", default=None)
DEFAULT_PORT = 8740
DEFAULT_MODEL = "ibm-granite/granite-embedding-311m-multilingual-r2"
SMALL_MODEL = "ibm-granite/granite-embedding-107m-multilingual"


class Embeddings(NamedTuple):
    # A model's name or folder, or an endpoint's URL. The next two are for an endpoint.
    source: str
    model: str = ""
    key: str = ""
    # None leaves it to the model.
    query_prefix: str | None = None
    passage_prefix: str | None = None


def _value(name: str) -> str:
    return os.environ.get(name, "").strip()


def _callers(name: str) -> str | None:
    variables = callers_variables.get()
    return (os.environ if variables is None else variables).get(name)


def _path(name: str) -> Path | None:
    text = os.path.expanduser(_value(name))  # noqa: PTH111  Path's own raises for an unknown user.
    return Path(text).absolute() if text else None


def home() -> Path:
    if folder := _path("AFTERCHAT_HOME"):
        return folder
    return _usual_folder("data", ".local/share")


def _usual_folder(kind: str, on_linux: str) -> Path:
    # platformdirs gives the same on Linux, but loading it is a fifteenth of a command's time.
    base = _value(f"XDG_{kind.upper()}_HOME") or str(Path(os.environ.get("HOME", ""), on_linux))
    if sys.platform == "linux" and base.startswith("/"):
        return Path(base, "afterchat")
    import platformdirs

    return Path(getattr(platformdirs, f"user_{kind}_dir")("afterchat", appauthor=False))


def key_file() -> Path:
    return _path("AFTERCHAT_KEY_FILE") or home() / "credentials.key"


def workspaces_folder() -> Path:
    return home().resolve() / "workspaces"


def database_url() -> str:
    return _value("AFTERCHAT_DATABASE_URL")


def pool_size() -> int:
    text = _value("AFTERCHAT_DATABASE_POOL") or "20"
    if not re.fullmatch("[0-9]{1,4}", text) or int(text) < 5:
        raise Invalid("AFTERCHAT_DATABASE_POOL must be a number of connections, and at least 5.")
    return int(text)


def bucket() -> str:
    """Give the bucket's name, and after a slash any prefix. Empty where the files are in the data folder."""
    if not (text := _value("AFTERCHAT_BUCKET")):
        return ""
    found = re.fullmatch(r"(?:s3://)?([\w.-]{3,255}(?:/[\w.-]+)*)/?", text, re.ASCII)
    if not found or ".." in text:
        raise Invalid("AFTERCHAT_BUCKET must look like s3://BUCKET/PREFIX. The server goes in AWS_ENDPOINT_URL.")
    return found[1]


def logs_json() -> bool:
    return _value("AFTERCHAT_LOG").lower() == "json"


def agent() -> str:
    return _value("AFTERCHAT_AGENT")


def server_url() -> str:
    """Give the address of the server to use in place of a local store."""
    return _origin("AFTERCHAT_URL")


def token() -> str:
    return (_callers("AFTERCHAT_TOKEN") or "").strip()


def certificates() -> dict[str, str]:
    """Give this process's variables that name certificates to trust, as absolute paths."""
    return {name: str(Path(value).absolute()) for name in _CERTIFICATES if (value := os.environ.get(name))}


def of_this_caller() -> dict[str, str | None]:
    """Give the variables that the warm process takes from each caller."""
    return {name: os.environ.get(name) for name in ("AFTERCHAT_TOKEN", "TZ")} | certificates()


def has_other_certificates() -> bool:
    """Whether the caller trusts other certificates than this process does."""
    theirs = callers_variables.get()
    return theirs is not None and any(theirs.get(name) != certificates().get(name) for name in _CERTIFICATES)


def time_zone() -> "tzinfo | None":
    """Give the caller's time zone, or None for this process's own. Raises for one that only the C library can read."""
    name = _callers("TZ")
    if name == os.environ.get("TZ"):
        return None
    from zoneinfo import ZoneInfo

    if name is not None:
        return ZoneInfo(name.removeprefix(":"))
    with Path("/etc/localtime").open("rb") as file:
        return ZoneInfo.from_file(file)


def uses_warm_process() -> bool:
    return _value("AFTERCHAT_WARM").lower() not in _OFF


def warm_idle_s() -> float:
    text = _value("AFTERCHAT_WARM_IDLE") or "900"
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        raise Invalid("AFTERCHAT_WARM_IDLE must be a number of seconds, such as 900.")
    return float(text)


def public_url() -> str:
    return _origin("AFTERCHAT_PUBLIC_URL")


def preview_url() -> str:
    """Give the address under which each preview has a name, behind a public URL."""
    if not (url := _origin("AFTERCHAT_PREVIEW_URL")):
        return ""
    # Names that differ in their last two parts can share no cookie, whatever the list of public suffixes says.
    theirs, ours = ((urlsplit(one).hostname or "").rstrip(".").split(".")[-2:] for one in (url, public_url()))
    if not (public_url().startswith("https:") and url.startswith("https:")) or theirs == ours:
        raise Invalid(
            "AFTERCHAT_PREVIEW_URL and the public URL must both be https addresses, and their last two parts must "
            "differ, as in https://example.net beside https://memory.example.com."
        )
    return url


def last_address_file() -> Path:
    return home() / "served"


def served_at() -> str:
    """Give the public address, or else the one at which this store was last served. Empty if it never was."""
    with suppress(OSError, ValueError):
        return public_url() or last_address_file().read_text().rstrip("/")
    return ""


def _origin(name: str) -> str:
    return origin(text, name) if (text := _value(name)) else ""


def origin(text: str, name: str) -> str:
    """Spell an address as browsers and clients do. The error never repeats it, as it might hold a password."""
    with suppress(ValueError):
        url = urlsplit(text)
        host = f"[{url.hostname}]" if ":" in (url.hostname or "") else (url.hostname or "").encode("idna").decode()
        # MCP's address is the one that people have at hand.
        is_bare = url.path.rstrip("/") in ("", "/mcp") and not (url.query or url.fragment or "@" in url.netloc)
        usual = {"http": 80, "https": 443}.get(url.scheme)
        if usual and is_bare and re.fullmatch(r"[\w.:\[\]-]+", host):
            return f"{url.scheme}://{host}" + ("" if url.port in (None, usual) else f":{url.port}")
    raise Invalid(f"{name} must be an address such as https://memory.example.com, with no path and no password.")


def proxies() -> list[str]:
    return _value("AFTERCHAT_PROXIES").replace(",", " ").split() or ["127.0.0.1", "::1"]


def rate_limit() -> int:
    text = _value("AFTERCHAT_RATE_LIMIT") or "6000"
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise Invalid("AFTERCHAT_RATE_LIMIT must be a number of requests a minute, such as 6000.")
    return int(text)


def settings_folder() -> Path:
    return _usual_folder("config", ".config") / "clients"


def read_settings(file: Path) -> dict[str, str]:
    import json

    try:
        # A repository could bring a file that names somebody else's server, but git makes no private ones.
        if os.name == "posix" and file.stat().st_mode & 0o077:
            raise ValueError("others may read it")
        # Windows has no such modes, so there the place must tell.
        if os.name != "posix" and not file.resolve().is_relative_to(settings_folder().resolve()):
            raise ValueError(f"it is not in {settings_folder()}")
        return {name: str(value) for name, value in json.loads(file.read_bytes()).items() if name in VARIABLES}
    except (OSError, ValueError, AttributeError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise Unavailable(
            f"The settings in {file} cannot be used: {why}. Run `afterchat connect CLIENT` again."
        ) from None


def use_settings(named: str | None) -> None:
    """Load a settings file. A `named` one wins; one from the environment gives way if that names another store."""
    if not (file := named or _value("AFTERCHAT_SETTINGS")):
        return
    values = read_settings(Path(file))
    ways = ("AFTERCHAT_HOME", "AFTERCHAT_DATABASE_URL", "AFTERCHAT_URL")
    if named or not any(os.environ.get(name) not in (None, "", values.get(name)) for name in ways):
        is_local = "AFTERCHAT_HOME" in values and "AFTERCHAT_DATABASE_URL" not in values
        if is_local and not os.path.exists(Path(values["AFTERCHAT_HOME"], "afterchat.db")):  # noqa: PTH110  It never raises.
            raise Unavailable(
                f"The store in {values['AFTERCHAT_HOME']} is gone. Put it back, or connect the client again."
            )
        for name in (*ways, "AFTERCHAT_TOKEN"):
            os.environ.pop(name, None)
        os.environ.update(values | ({"AFTERCHAT_AGENT": agent()} if agent() else {}))


def store_variables() -> list[str]:
    """List the variables that are set and that say which store is meant."""
    names = ("AFTERCHAT_HOME", "AFTERCHAT_DATABASE_URL", "AFTERCHAT_BUCKET", "AFTERCHAT_KEY_FILE")
    return [name for name in names if os.environ.get(name)]


def embeddings() -> Embeddings | None:
    source, model, key = (_value(f"AFTERCHAT_EMBEDDINGS{end}") for end in ("", "_MODEL", "_KEY"))
    if source.lower() in _OFF:
        return None
    source = {"": DEFAULT_MODEL, "small": SMALL_MODEL}.get(source.lower(), source)
    return Embeddings(source, model, key, _prefix("QUERY"), _prefix("PASSAGE"))


def _prefix(of: str) -> str | None:
    # It is not stripped, since most end in a space.
    prefix = os.environ.get(f"AFTERCHAT_EMBEDDINGS_{of}_PREFIX") or None
    return "" if prefix == "none" else prefix


def cache_folder() -> Path:
    return _usual_folder("cache", ".cache")


def models_folder() -> Path:
    return cache_folder() / "models"


def takes_backups() -> bool:
    """Whether daily backups are taken. They are only for a SQLite store on this machine."""
    is_off = _value("AFTERCHAT_BACKUPS").lower() in _OFF
    return not (is_off or database_url() or server_url())


def fusion() -> str:
    return _value("AFTERCHAT_FUSION").lower() or "gated"


def fetch_hosts() -> list[str]:
    return _value("AFTERCHAT_FETCH_HOSTS").replace(",", " ").split()
