"""The user's cache of models that are ready to run. All of the user's stores share it."""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from afterchat import config
from afterchat.search.meaning.embedder import EmbeddingsUnavailable

# Raise it whenever preparing a model gives other files.
FORMAT = 2
# The revisions that were measured. A later one could rank otherwise, or be of another shape.
_PINNED = {
    config.DEFAULT_MODEL: "44399559930365213510b1ee2eb15ded83374f0e",
    config.SMALL_MODEL: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
}
MANIFEST = "afterchat.json"
_running: set["subprocess.Popen[str]"] = set()


class Manifest(TypedDict):
    key: str
    pooling: str
    max_tokens: int
    prefixes: list[str]
    matches_tokens: NotRequired[bool]


def source_folder(name: str) -> Path | None:
    path = Path(os.path.expanduser(name))  # noqa: PTH111  Path's own raises for an unknown user.
    return path.absolute() if path.is_dir() else None


def require_name(name: str) -> None:
    if not source_folder(name) and not re.fullmatch(r"\w[\w.-]*/[\w.-]+(@[\w.-]+)?", name):
        raise EmbeddingsUnavailable(
            "AFTERCHAT_EMBEDDINGS takes small, OWNER/MODEL, a folder that exists, a URL, or off"
        )


def on_the_hub(name: str) -> tuple[str, str]:
    """Give the repository and the revision that OWNER/MODEL or OWNER/MODEL@REVISION stands for."""
    repository, _, revision = name.partition("@")
    return repository, revision or _PINNED.get(repository, "main")


def folder_for(name: str) -> Path:
    """A model's folder in the cache. A model from a folder gets another when its files change."""
    state: list[object] = [FORMAT, *on_the_hub(name)]
    if source := source_folder(name):
        files = sorted(file for pattern in ("*", "onnx/*", "1_Pooling/*") for file in source.glob(pattern))
        state = [FORMAT, source]
        state += [(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.is_file()]
    label = re.sub(r"[^\w.-]+", "-", Path(name).name)[:60]
    return config.models_folder() / f"{label}-{hashlib.sha256(repr(state).encode()).hexdigest()[:12]}"


def manifest(folder: Path) -> Manifest | None:
    try:
        return cast(Manifest, json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
    except (OSError, ValueError):
        return None


def folder_with(key: str) -> Path | None:
    """Find the prepared model whose vectors are stored under this key."""
    folders = sorted(file.parent for file in config.models_folder().glob(f"*/{MANIFEST}"))
    return next((one for one in folders if (found := manifest(one)) and found["key"] == key), None)


def prepare(name: str, progress: Callable[[int], None]) -> None:
    """Prepare a model in a child process, to spare this one's memory. `progress` gets the download's percentage."""
    require_name(name)
    command = [sys.executable, "-P", "-m", "afterchat.search.meaning.prepare", name]
    environment = {"HF_HUB_DISABLE_TELEMETRY": "1", **os.environ, "PYTHONIOENCODING": "utf-8"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    last = "it was stopped"
    with subprocess.Popen(command, env=environment, encoding="utf-8", errors="replace", **pipes) as child:  # type: ignore[call-overload]
        _running.add(child)
        try:
            for line in map(str.strip, child.stdout):
                if line.isdecimal():
                    progress(int(line))
                else:
                    last = line or last
        except BaseException:
            child.terminate()
            raise
        finally:
            _running.discard(child)
    if child.returncode:
        raise EmbeddingsUnavailable(f"the model {Path(name).name} is not available: {last[:300]}")


def stop_preparing() -> None:
    for child in list(_running):
        child.terminate()
