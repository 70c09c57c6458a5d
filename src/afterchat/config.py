"""The settings that users give, all from the environment."""

import os
from pathlib import Path

VARIABLES = ("AFTERCHAT_HOME", "AFTERCHAT_DATABASE_URL", "AFTERCHAT_AGENT")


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
