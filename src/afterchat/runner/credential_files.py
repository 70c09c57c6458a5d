"""Where credentials' files have been put. The helper takes them back; this is for when it was killed first."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from afterchat.runner import git_excludes, helper_files
from afterchat.runner.fingerprints import salted_digest
from afterchat.schemas.runners import Binding

# The helper leaves it in the workspace's own home once it has done so. What is in those places then is the user's.
DONE = ".afterchat-cleared"


def note(folder: Path, files: Mapping[Path, Binding]) -> None:
    """Record the files' places and digests. Call it before they are written."""
    noted = {}
    for path, binding in files.items():
        secret = bytes.fromhex(binding.hex)
        lines = [salted_digest(folder, line.strip()) for line in secret.splitlines()]
        noted[os.path.realpath(path)] = len(secret), salted_digest(folder, secret), lines
    with suppress(OSError):
        (folder / "home" / DONE).unlink()
    (folder / "placed.json").write_text(json.dumps(noted))


def hide_from_git(folder: Path, path: Path, files: Path) -> bool:
    """Exclude a file from git before it is written. Returns whether `git add` will leave it out."""
    path, files = Path(os.path.realpath(path)), Path(os.path.realpath(files))
    places = git_excludes.places(path, files, is_users=not path.is_relative_to(folder.resolve()))
    for exclude, top in places.items():
        with (folder / "excludes").open("a") as noted:
            print(json.dumps([str(path), str(exclude), str(top)]), file=noted)
        git_excludes.add(folder.name, path, exclude, top)
    return not any(git_excludes.would_add(path, top) for top in places.values())


def clear(folder: Path) -> None:
    with suppress(OSError, ValueError):
        if not os.path.lexists(folder / "home" / DONE):
            for name, noted in json.loads((folder / "placed.json").read_text()).items():
                with suppress(OSError):
                    _take_back(folder, Path(name), *noted)
        (folder / "placed.json").unlink()
    with suppress(OSError, ValueError):
        for line in (folder / "excludes").read_text().splitlines():
            path, exclude, top = map(Path, json.loads(line))
            # A file that was rewritten is left, and may still hold the secret in another layout.
            if not os.path.lexists(path):
                git_excludes.remove(folder.name, path, exclude, top)
        (folder / "excludes").unlink()


def _take_back(folder: Path, path: Path, size: int, whole: str, lines: list[str]) -> None:
    def without_the_secret(content: bytes) -> bytes:
        rest = content[size:] if salted_digest(folder, content[:size]) == whole else content
        return b"".join(line for line in rest.splitlines(True) if salted_digest(folder, line.strip()) not in lines)

    helper_files.take_back(str(path), without_the_secret)
