"""Where credentials' files have been put. The helper takes them back; this is for when it was killed first."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from afterchat.runner import helper
from afterchat.schemas.runners import Binding

# The helper leaves it in the workspace's own home once it has done so. What is in those places then is the user's.
DONE = ".afterchat-cleared"


def _digest(folder: Path, content: bytes) -> str:
    return hashlib.sha256(folder.name.encode() + content).hexdigest()


def note(folder: Path, files: Mapping[Path, Binding]) -> None:
    """Before they are written."""
    noted = {}
    for path, binding in files.items():
        secret = bytes.fromhex(binding.hex)
        lines = [_digest(folder, line.strip()) for line in secret.splitlines()]
        noted[os.path.realpath(path)] = len(secret), _digest(folder, secret), lines
    with suppress(OSError):
        (folder / "home" / DONE).unlink()
    (folder / "placed.json").write_text(json.dumps(noted))


def clear(folder: Path) -> None:
    with suppress(OSError, ValueError):
        if not os.path.lexists(folder / "home" / DONE):
            for name, noted in json.loads((folder / "placed.json").read_text()).items():
                with suppress(OSError):
                    _take_back(folder, Path(name), *noted)
        (folder / "placed.json").unlink()


def _take_back(folder: Path, path: Path, size: int, whole: str, lines: list[str]) -> None:
    def without_the_secret(content: bytes) -> bytes:
        rest = content[size:] if _digest(folder, content[:size]) == whole else content
        return b"".join(line for line in rest.splitlines(True) if _digest(folder, line.strip()) not in lines)

    helper.take_back(str(path), without_the_secret)
