"""Which of this shell's variables a service gets. A service manager passes on none of them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from afterchat import config
from afterchat.errors import Invalid

# These say who is at this shell. The settings file's values are in the environment by now.
_OF_THE_SHELL = ("AFTERCHAT_AGENT", "AFTERCHAT_SETTINGS")
_OF_THE_SYSTEM = ("LANG", "LC_ALL", "TZ", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
_OF_THE_MODEL_HUB = ("HF_HOME", "HF_ENDPOINT", "HF_HUB_OFFLINE")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_MAY_BE_SECRET = re.compile(r"AFTERCHAT_(DATABASE_URL|TOKEN|EMBEDDINGS_KEY|CONTAINER_OPTIONS)|HF_ENDPOINT")


def for_a_service(named: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Give the plain variables, and those that may hold a secret. `named` are those that the user asks for."""
    names = [name for name in (*config.VARIABLES, *_OF_THE_SYSTEM, *_OF_THE_MODEL_HUB) if name not in _OF_THE_SHELL]
    plain = {name: os.environ[name] for name in names if os.environ.get(name)}
    plain |= config.certificates() | _absolute_paths(plain)

    secret = [name for name in plain if _MAY_BE_SECRET.fullmatch(name)]
    if "://" in plain.get("AFTERCHAT_EMBEDDINGS", ""):
        secret.append("AFTERCHAT_EMBEDDINGS")
    secrets = {name: plain.pop(name) for name in secret}
    secrets |= {name: value for name, value in os.environ.items() if _is_for_a_connection(name)}
    for name in named:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise Invalid("--env takes only a variable's name. Set its value in this shell.")
        if name not in os.environ:
            raise Invalid(f"{name} is not set in this shell. Export it, or leave out --env {name}.")
        if name not in plain:
            secrets[name] = os.environ[name]
    return plain, secrets


def _absolute_paths(given: dict[str, str]) -> dict[str, str]:
    folders = [folder for folder in os.get_exec_path() if Path(folder).is_absolute()]
    paths = {"PATH": os.pathsep.join(dict.fromkeys(folders)), "AFTERCHAT_HOME": str(config.home())}
    if "AFTERCHAT_KEY_FILE" in given:
        paths["AFTERCHAT_KEY_FILE"] = str(config.key_file())
    model = given.get("AFTERCHAT_EMBEDDINGS")
    if model and os.path.isdir(model):  # noqa: PTH112  It never raises.
        paths["AFTERCHAT_EMBEDDINGS"] = str(Path(model).absolute())
    return paths


def _is_for_a_connection(name: str) -> bool:
    if re.fullmatch("PG[A-Z]+", name):
        return bool(config.database_url())
    if re.fullmatch(r"AWS_[A-Z0-9_]+", name):
        return bool(config.bucket())
    return name.lower() in _PROXIES
