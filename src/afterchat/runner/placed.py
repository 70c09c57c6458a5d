"""Where credentials' files have been put. The helper removes them; this is for when it was killed first."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from afterchat.schemas.runners import Binding


def _digest(folder: Path, content: bytes) -> str:
    return hashlib.sha256(folder.name.encode() + content).hexdigest()


def note(folder: Path, files: Mapping[Path, Binding]) -> None:
    """Before they are written, and again after, when their times are known."""
    noted = {}
    for path, binding in files.items():
        time = None
        with suppress(OSError):
            time = path.lstat().st_mtime_ns
        noted[str(path)] = _digest(folder, secret := bytes.fromhex(binding.hex)), len(secret), time
    (folder / "placed.json").write_text(json.dumps(noted))


def clear(folder: Path) -> None:
    """One that has been written since is not ours, wherever a link may lead."""
    with suppress(OSError, ValueError):
        for name, (digest, size, time) in json.loads((folder / "placed.json").read_text()).items():
            with suppress(OSError):
                now = (path := Path(name)).lstat()
                is_same = path.is_file() and now.st_size == size and time in (None, now.st_mtime_ns)
                if is_same and _digest(folder, path.read_bytes()) == digest:
                    path.unlink()
        (folder / "placed.json").unlink()
