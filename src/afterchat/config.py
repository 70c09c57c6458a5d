"""The settings that users give, all from the environment."""

import os
from pathlib import Path
from typing import NamedTuple

VARIABLES = (
    "AFTERCHAT_HOME",
    "AFTERCHAT_DATABASE_URL",
    "AFTERCHAT_AGENT",
    "AFTERCHAT_EMBEDDINGS",
    "AFTERCHAT_EMBEDDINGS_MODEL",
    "AFTERCHAT_EMBEDDINGS_KEY",
    "AFTERCHAT_FETCH_HOSTS",
    "AFTERCHAT_FUSION",
)
DEFAULT_MODEL = "ibm-granite/granite-embedding-107m-multilingual"


class Embeddings(NamedTuple):
    # A model's name or folder, or an endpoint's URL. The other two are for an endpoint.
    source: str
    model: str
    key: str


def home() -> Path:
    if folder := os.environ.get("AFTERCHAT_HOME", "").strip():
        return Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111  Path's own raises for an unknown user.
    from platformdirs import user_data_path

    return user_data_path("afterchat", appauthor=False)


def database_url() -> str:
    return os.environ.get("AFTERCHAT_DATABASE_URL", "").strip()


def agent() -> str:
    return os.environ.get("AFTERCHAT_AGENT", "").strip()


def store_variables() -> list[str]:
    """The names of those that are set and that say which store is meant."""
    return [name for name in ("AFTERCHAT_HOME", "AFTERCHAT_DATABASE_URL") if os.environ.get(name)]


def embeddings() -> Embeddings | None:
    source, model, key = (os.environ.get(f"AFTERCHAT_EMBEDDINGS{end}", "").strip() for end in ("", "_MODEL", "_KEY"))
    return (
        None
        if source.lower() in ("off", "none", "false", "no", "0")
        else Embeddings(source or DEFAULT_MODEL, model, key)
    )


def models_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("afterchat", appauthor=False) / "models"


def fusion() -> str:
    return os.environ.get("AFTERCHAT_FUSION", "").strip().lower() or "gated"


def fetch_hosts() -> list[str]:
    return os.environ.get("AFTERCHAT_FETCH_HOSTS", "").replace(",", " ").split()
