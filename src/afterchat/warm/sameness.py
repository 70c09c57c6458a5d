"""What a caller and the warm process must share, for an answer to be the one that the caller would have made itself."""

import os
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

import afterchat
from afterchat import config
from afterchat.system import confinement

# It is compared as the settings are, but is no variable. Nor are the limits.
_CACHE = "cache folder"
_OF_A_FILE = re.compile(r"(PG|AWS_).*(FILE|CERT|SSLKEY|CRL|DIR|BUNDLE)")
_WITHOUT_CODE = ("__pycache__", "static", "templates")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
# The warm process gets only the settings and these from its first caller. So it holds nobody's name or token.
_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ", "AFTERCHAT_LOG", "AFTERCHAT_WARM_IDLE")
_INHERITED_FAMILIES = ("LC_", "XDG_", "HF_", "PYTHON", "LD_", "DYLD_", "OMP_", "SSL_CERT_", "REQUESTS_CA_")


def code_on_disk() -> list[Any]:
    """Describe the installed code: its version, when it or a library last changed, and where. Newer is greater."""
    package = Path(afterchat.__file__).parent
    libraries = [folder for folder in sys.path if folder.endswith("-packages") and os.path.isdir(folder)]  # noqa: PTH112
    changes = [os.stat(folder).st_mtime_ns for folder in libraries]  # noqa: PTH116
    # An installer changes the folder of libraries. A clone that is run in place may change in any file.
    if str(package.parent) not in libraries:
        changes.append(_last_change(str(package)))
    version = [int(number) for number in re.findall(r"\d+", afterchat.__version__)[:3]]
    return [version, max(changes), str(package), os.path.realpath(sys.prefix)]


def _last_change(folder: str) -> int:
    # By ctime, since a copy may keep the mtime of its original.
    latest = 0
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.endswith(".py"):
                    latest = max(latest, entry.stat().st_ctime_ns)
                elif entry.name not in _WITHOUT_CODE and entry.is_dir():
                    latest = max(latest, _last_change(entry.path))
    except OSError:  # Git is at work.
        return 0
    return latest


@cache
def code() -> list[Any]:
    """Describe the code as this process first found it."""
    return code_on_disk()


def settings() -> dict[str, str]:
    """Give the variables that shape an operation's answer, each spelled in one way."""
    limits = {name: str(most) for name, most in confinement.limits().items()}
    if url := config.server_url():
        return {"AFTERCHAT_URL": url, **limits, **_for_connections(url)}
    model = config.embeddings() or config.Embeddings("off")
    folder = os.path.expanduser(model.source)  # noqa: PTH111  Path's own raises for an unknown user.
    values = {
        "AFTERCHAT_HOME": os.path.realpath(config.home()),
        "AFTERCHAT_DATABASE_URL": config.database_url(),
        "AFTERCHAT_BUCKET": config.bucket(),
        "AFTERCHAT_KEY_FILE": os.path.realpath(config.key_file()),
        "AFTERCHAT_BACKUPS": "on" if config.takes_backups() else "off",
        "AFTERCHAT_EMBEDDINGS": str(Path(folder).absolute()) if os.path.isdir(folder) else model.source,  # noqa: PTH112
        "AFTERCHAT_EMBEDDINGS_MODEL": model.model,
        "AFTERCHAT_EMBEDDINGS_KEY": model.key,
        "AFTERCHAT_EMBEDDINGS_QUERY_PREFIX": os.environ.get("AFTERCHAT_EMBEDDINGS_QUERY_PREFIX", ""),
        "AFTERCHAT_EMBEDDINGS_PASSAGE_PREFIX": os.environ.get("AFTERCHAT_EMBEDDINGS_PASSAGE_PREFIX", ""),
        "AFTERCHAT_FETCH_HOSTS": " ".join(config.fetch_hosts()),
        "AFTERCHAT_FUSION": config.fusion(),
    }
    if config.embeddings() and "://" not in model.source:
        # Its first caller may have had a scratch home, without the model.
        values[_CACHE] = str(config.cache_folder())
    if config.database_url():
        values |= _starting_with("PG", "KRB5")
    if config.database_url() or config.bucket():
        # It holds their passwords.
        values["HOME"] = os.environ.get("HOME", "")
    if config.bucket():
        values |= _starting_with("AWS_") | _for_connections(os.environ.get("AWS_ENDPOINT_URL", "https://"))
    for name, value in values.items():
        if value and _OF_A_FILE.fullmatch(name) and Path(value).exists():
            values[name] = str(Path(value).absolute())
    return values | limits | _for_connections(model.source)


def names_a_relative_file() -> bool:
    """Whether the database's URL does. That is in the caller's folder, and the warm process has none."""
    return bool(re.search(r"[?&]\w*(cert|key|crl|file)=(?!/|%2[fF]|system\b)", config.database_url()))


def _for_connections(url: str) -> dict[str, str]:
    if "://" not in url:
        return {}
    is_loopback = re.match(r"\w+://(localhost|127\.0\.0\.1|\[::1\])([:/]|$)", url)
    proxies = {name: value for name, value in os.environ.items() if name.lower() in _PROXIES and not is_loopback}
    return proxies | (config.certificates() if url.lower().startswith("https:") else {})


def _starting_with(*starts: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(starts)}


def environment() -> dict[str, str]:
    """Give the environment to start a warm process with."""
    named = {name: value for name, value in os.environ.items() if name in _INHERITED or name.lower() in _PROXIES}
    variables = {name: value for name, value in settings().items() if name.isupper()}
    return named | _starting_with(*_INHERITED_FAMILIES) | config.certificates() | variables
