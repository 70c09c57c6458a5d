"""The private file that a client's commands name. Clients pass on no environment, and their own files are shared."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from afterchat import config
from afterchat.errors import AfterchatError, Refused
from afterchat.system import disk

_OF_A_LOCAL_STORE = (
    *("AFTERCHAT_DATABASE_URL", "AFTERCHAT_FETCH_HOSTS", "AFTERCHAT_FUSION", "AFTERCHAT_KEY_FILE"),
    *("AFTERCHAT_EMBEDDINGS", "AFTERCHAT_EMBEDDINGS_MODEL", "AFTERCHAT_EMBEDDINGS_KEY", "AFTERCHAT_BACKUPS"),
    *("AFTERCHAT_EMBEDDINGS_QUERY_PREFIX", "AFTERCHAT_EMBEDDINGS_PASSAGE_PREFIX"),
)
_OF_ANY_STORE = ("AFTERCHAT_WARM", "AFTERCHAT_WARM_IDLE")


def path_for(client: str, project: str | None) -> Path:
    store = config.server_url() or f"{config.home()} {config.database_url()}"
    name = "-".join(filter(None, [client, (project or "").lower(), hashlib.sha256(os.fsencode(store)).hexdigest()[:8]]))
    return config.settings_folder() / f"{name}.json"


def store_in(values: Mapping[str, str]) -> str:
    """Describe the store that these variables name, in words that hold no password."""
    if url := values.get("AFTERCHAT_URL"):
        return f"the server {url}"
    if url := values.get("AFTERCHAT_DATABASE_URL"):
        return f"the database {url.partition('?')[0].rpartition('@')[2]}"
    return f"the store in {values['AFTERCHAT_HOME']}" if "AFTERCHAT_HOME" in values else ""


def our_store() -> str:
    named = {"AFTERCHAT_URL": config.server_url(), "AFTERCHAT_DATABASE_URL": config.database_url()}
    return store_in(named | {"AFTERCHAT_HOME": str(config.home())})


def other_store(path: Path | None) -> str:
    """The store that this file names, if this process uses another."""
    its = store_in(saved(path)) if path else ""
    return "" if its == our_store() else its


def saved(path: Path) -> dict[str, str]:
    with suppress(AfterchatError):
        return config.read_settings(path)
    return {}


def save(path: Path, agent: str, token: str) -> None:
    if url := config.server_url():
        values = {"AFTERCHAT_URL": url, "AFTERCHAT_TOKEN": token}
    else:
        values = {name: os.environ[name] for name in _OF_A_LOCAL_STORE if os.environ.get(name)}
        values["AFTERCHAT_HOME"] = str(config.home())
        if (model := values.get("AFTERCHAT_EMBEDDINGS")) and os.path.isdir(model):  # noqa: PTH112  It never raises.
            values["AFTERCHAT_EMBEDDINGS"] = str(Path(model).absolute())
    values |= {name: os.environ[name] for name in _OF_ANY_STORE if os.environ.get(name)}
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Some people keep their whole config folder in git.
        (path.parent / ".gitignore").write_text("*\n")
        disk.write_private(path, json.dumps(values | {"AFTERCHAT_AGENT": agent}, indent=2).encode() + b"\n")
    except OSError as error:
        raise Refused(f"{path} cannot be written: {error.strerror}. No client's file was changed.") from None
