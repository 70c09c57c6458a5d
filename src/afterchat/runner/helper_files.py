"""The helper's work on files."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress

from afterchat.runner.helper_processes import writer_of

PIECE = 1024 * 1024
_MOST_LISTED = 10_000


class Unusable(Exception):
    pass


class Changed(Exception):
    """The file is not the one that an edit was made to."""


def within(top: str, given: str) -> str:
    is_named = (given + "/").startswith("/workspace/") and not (given + "/").startswith(top + "/")
    real = os.path.realpath(os.path.join(top, given[len("/workspace/") :].lstrip("/") if is_named else given))
    if given.startswith("~") or not (real + "/").startswith(top + "/"):
        raise Unusable("it is outside the workspace's folder, or a link leads out. Use /workspace, or a command")
    return real


def read(path: str, offset: int) -> tuple[dict[str, object], bytes]:
    """Read a piece of a file, or of a folder's list."""
    about = os.stat(path)
    if stat.S_ISDIR(about.st_mode):
        names = sorted(one.name + "/" if one.is_dir() else one.name for one in os.scandir(path))
        if len(names) > _MOST_LISTED:
            names[_MOST_LISTED:] = [f"[and {len(names) - _MOST_LISTED} more]"]
        listed = os.fsencode("".join(name.replace("\n", "\\n") + "\n" for name in names))
        return {"size": len(listed), "is_folder": True}, listed[offset:][:PIECE]
    if not stat.S_ISREG(about.st_mode):
        raise Unusable("it is not an ordinary file")
    with open(path, "rb") as file:
        file.seek(offset)
        return {"size": about.st_size}, file.read(PIECE)


class Draft:
    """A file's new content. It is written beside the file, which is replaced only by a whole one."""

    def __init__(self) -> None:
        self.path = ""

    def begin(self, target: str) -> None:
        self.drop()
        os.makedirs(os.path.dirname(target), exist_ok=True)
        self.path = os.path.join(os.path.dirname(target), f".afterchat-{os.urandom(8).hex()}")
        mode = 0o600 if os.path.exists(target) else 0o666
        os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))

    def add(self, data: bytes) -> int:
        with open(os.open(self.path, os.O_WRONLY | os.O_APPEND), "ab") as file:
            file.write(data)
        return os.path.getsize(self.path)

    def replace(self, target: str) -> None:
        if os.path.exists(target):
            self._take_on(target, more_bits=stat.S_IWUSR)
        os.replace(self.path, target)

    def replace_if_unchanged(self, target: str, digest: str) -> None:
        import hashlib

        with open(self.path, "ab") as draft:
            os.fsync(draft.fileno())
        self._take_on(target)
        writer = writer_of(target)
        if writer:
            raise Unusable(f"the process {writer} has it open for writing, and would lose what it writes. End it first")
        before = _version(target)
        with open(target, "rb") as file:
            now = hashlib.sha256(file.read(before[1] + 1)).hexdigest()
        if now != digest or _version(target) != before:
            raise Changed
        os.replace(self.path, target)

    def _take_on(self, target: str, more_bits: int = 0) -> None:
        """Give the draft the file's owner, attributes and mode. In a container, root edits the user's files."""
        about = os.stat(target)
        if sys.platform != "win32":
            with suppress(OSError):
                os.chown(self.path, about.st_uid, about.st_gid)
        if sys.platform == "linux":
            with suppress(OSError):
                for name in os.listxattr(target):
                    os.setxattr(self.path, name, os.getxattr(target, name))
        os.chmod(self.path, stat.S_IMODE(about.st_mode) | more_bits)

    def drop(self) -> None:
        with suppress(OSError):
            os.unlink(self.path)


def _version(path: str) -> tuple[int, int, int]:
    about = os.stat(path)
    return about.st_ino, about.st_size, about.st_ctime_ns


def without(secret: bytes, content: bytes) -> bytes:
    lines = {line.strip() for line in secret.splitlines()}
    return b"".join(line for line in content.replace(secret, b"", 1).splitlines(True) if line.strip() not in lines)


def take_back(path: str, without_the_secret: Callable[[bytes], bytes]) -> None:
    """Remove a secret from a credential's file. What else it holds now may be the user's. No link is followed."""
    if os.path.realpath(path) != path or not os.path.isfile(path) or os.path.getsize(path) > 16 * PIECE:
        return
    with open(path, "rb") as file:
        content = file.read()
    rest = without_the_secret(content)
    if not rest.strip():
        os.unlink(path)
    elif rest != content:
        os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) | stat.S_IWUSR)
        with open(path, "wb") as rewritten:
            rewritten.write(rest)
