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

DEFAULT_PORT = 8740
DEFAULT_MODEL = "ibm-granite/granite-embedding-311m-multilingual-r2"
SMALL_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
_OFF = ("off", "none", "false", "no", "0")
_POOL_SIZE = "20"
_RATE_LIMIT = "6000"
_WARM_IDLE = "900"
_PROXIES = "127.0.0.1,::1"
_FUSION = "gated"
# By topic: each variable's default, and what it does. docs/settings.md is generated from this.
SETTINGS = {
    "The store": {
        "AFTERCHAT_HOME": (
            "~/.local/share/afterchat",
            "The data folder. Give each store its own. macOS and Windows default to their usual folder for app data.",
        ),
        "AFTERCHAT_DATABASE_URL": ("", "Use PostgreSQL instead of SQLite: `postgresql://USER:PASSWORD@HOST/DATABASE`."),
        "AFTERCHAT_DATABASE_POOL": (_POOL_SIZE, "The most connections that one node opens to PostgreSQL. At least 5."),
        "AFTERCHAT_BUCKET": ("", "Keep stored files in S3 instead of the data folder: `s3://BUCKET/PREFIX`."),
        "AFTERCHAT_KEY_FILE": ("credentials.key", "The key that encrypts credentials. By default in the data folder."),
        "AFTERCHAT_BACKUPS": ("on", "`off` stops the daily backups of a SQLite store."),
    },
    "Commands and clients": {
        "AFTERCHAT_AGENT": (
            "",
            "The agent to act as, like `--agent`. `{project}` in it stands for the folder's project.",
        ),
        "AFTERCHAT_URL": ("", "The address of a server to use instead of a store on this machine."),
        "AFTERCHAT_TOKEN": ("", "The token of a person or an agent on that server."),
        "AFTERCHAT_SETTINGS": (
            "",
            "A settings file that `afterchat connect` wrote. It is ignored if other variables name another store.",
        ),
        "AFTERCHAT_WARM": ("on", "`off` stops commands from using the background process that makes them fast."),
        "AFTERCHAT_WARM_IDLE": (_WARM_IDLE, "How many seconds that process stays running without a caller."),
    },
    "The server": {
        "AFTERCHAT_PUBLIC_URL": ("", "The server's address behind a proxy or a tunnel. The same as `--public-url`."),
        "AFTERCHAT_PROXIES": (_PROXIES, "The addresses or networks of proxies whose `X-Forwarded-For` is trusted."),
        "AFTERCHAT_PREVIEW_URL": ("", "A second domain, for previews of dev servers when there is a public address."),
        "AFTERCHAT_RATE_LIMIT": (_RATE_LIMIT, "How many requests one token may make in a minute."),
        "AFTERCHAT_LOG": ("", "`json` writes the log as JSON lines, with one line for each call."),
        "AFTERCHAT_FETCH_HOSTS": (
            "",
            "Private hosts that file downloads and notifications may reach, such as `wiki.lan,ci.lan:8080`.",
        ),
    },
    "Search": {
        "AFTERCHAT_EMBEDDINGS": (
            DEFAULT_MODEL,
            "The model for semantic search: `small`, a Hugging Face name, a folder, an endpoint's URL, or `off`.",
        ),
        "AFTERCHAT_EMBEDDINGS_MODEL": ("", "The name of the model at that endpoint, which must be OpenAI-compatible."),
        "AFTERCHAT_EMBEDDINGS_KEY": ("", "The endpoint's API key, sent as a bearer token."),
        "AFTERCHAT_EMBEDDINGS_QUERY_PREFIX": (
            "",
            "Text to put before each query instead of the model's own prefix. Include any final space, or use `none`.",
        ),
        "AFTERCHAT_EMBEDDINGS_PASSAGE_PREFIX": ("", "The same for stored text. After a change, all is embedded again."),
        "AFTERCHAT_FUSION": (_FUSION, "`rrf` combines keyword and semantic results by reciprocal rank fusion."),
    },
    "Workspaces": {
        "AFTERCHAT_CONTAINER_ENGINE": ("", "The command that runs containers. If unset, `podman`, or else `docker`."),
        "AFTERCHAT_CONTAINER_OPTIONS": ("", "Extra options for the engine's `run`, such as `--network bridge`."),
    },
}
VARIABLES = tuple(name for topic in SETTINGS.values() for name in topic)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
# Set while the warm process answers a call, to what `of_this_caller` gave in the caller.
callers_variables: ContextVar[dict[str, str | None] | None] = ContextVar("variables", default=None)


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
    text = _value("AFTERCHAT_DATABASE_POOL") or _POOL_SIZE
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
    text = _value("AFTERCHAT_WARM_IDLE") or _WARM_IDLE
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
            "differ, as https://example.net and https://memory.example.com do."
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
    raise Invalid(f"{name} must be an address such as https://memory.example.com with no path and no password.")


def proxies() -> list[str]:
    return _value("AFTERCHAT_PROXIES").replace(",", " ").split() or _PROXIES.split(",")


def rate_limit() -> int:
    text = _value("AFTERCHAT_RATE_LIMIT") or _RATE_LIMIT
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
    return _value("AFTERCHAT_FUSION").lower() or _FUSION


def fetch_hosts() -> list[str]:
    return _value("AFTERCHAT_FETCH_HOSTS").replace(",", " ").split()
