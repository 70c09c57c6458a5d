"""Credentials' files among a user's own. The helper removes them; this is for when it was killed first."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from afterchat.errors import Refused
from afterchat.schemas.runners import Binding


def _digest(folder: Path, content: bytes) -> str:
    return hashlib.sha256(folder.name.encode() + content).hexdigest()


def announce(folder: Path, files: dict[Path, Binding]) -> None:
    """Before they are written, and only if the user has none of them."""
    clear(folder)
    for path, binding in files.items():
        if os.path.lexists(path):
            raise Refused(f"{binding.path} exists, and a credential never overwrites a file. Leave that one out")
    noted = {str(path): _digest(folder, bytes.fromhex(binding.hex)) for path, binding in files.items()}
    (folder / "placed.json").write_text(json.dumps(noted))


def clear(folder: Path) -> None:
    """One that has other content by now is the user's."""
    with suppress(OSError, ValueError):
        for name, digest in json.loads((folder / "placed.json").read_text()).items():
            with suppress(OSError):
                if (path := Path(name)).is_file() and _digest(folder, path.read_bytes()) == digest:
                    path.unlink()
        (folder / "placed.json").unlink()
