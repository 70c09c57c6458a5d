"""The files that a caller names."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from afterchat import config
from afterchat.domain.uploads import Upload
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Refused
from afterchat.local import git
from afterchat.system import disk
from afterchat.text.controls import UNSTORABLE
from afterchat.warm.sides import in_callers_process


@contextmanager
def streaming(stream: IO[bytes]) -> Iterator[Upload]:
    def pieces() -> Iterator[bytes]:
        try:
            yield from iter(lambda: stream.read(1024 * 1024), b"")
        except OSError as error:
            raise Refused(f"It cannot be read to its end: {error.strerror}. Nothing was stored.") from None

    status = os.fstat(stream.fileno())
    yield Upload(pieces(), status.st_size if stat.S_ISREG(status.st_mode) else None)


@dataclass(frozen=True)
class Opened:
    """A file that the caller's process has opened. The warm process reads it, and opens no caller's path itself."""

    stream: IO[bytes]
    name: str
    # As it is recorded.
    path: str
    from_checkout: bool = False

    @contextmanager
    def upload(self) -> Iterator[Upload]:
        with self.stream, streaming(self.stream) as upload:
            yield replace(upload, name=self.name, path=self.path, from_checkout=self.from_checkout)


def any_file(given: str) -> AbstractContextManager[Upload]:
    """Open any file. This is for the command line, whose user could read it anyway."""
    path = resolved(given)
    top = git.worktree(git.here())
    return _opened(given, Path(given), path.relative_to(top) if top and path.is_relative_to(top) else path).upload()


def in_checkout(given: str) -> AbstractContextManager[Upload]:
    """Open a file of the checkout only, since a model could be talked into publishing any of its user's files."""
    return _opened_in_checkout(given).upload()


@in_callers_process
def _opened_in_checkout(given: str) -> Opened:
    instead = "Pass its content as text or base64, or ask your person to run `afterchat file add PATH`."
    if not (top := git.worktree(git.here())):
        raise Refused(f"path takes only files in the project's git checkout, and this folder is none. {instead}")
    path = resolved(disk.without_scheme(given))
    if not os.path.lexists(path) and os.path.lexists(top / given):
        path = resolved(str(top / given))
    home = config.home().resolve()
    # On macOS and Windows, the harness's worktrees are in the data folder.
    is_ours = path.is_relative_to(top) and (not disk.lies_in(path, home) or top.parent == home / "worktrees")
    if is_ours and ".git" in (step.lower() for step in path.relative_to(top).parts):
        raise Refused(f"{quoted(given)} is git's own, and may hold passwords. {instead}")
    if not is_ours:
        if given.startswith("/workspace/"):
            instead = "For a workspace's file, pass source, as in WS-2:a.log."
        raise Refused(f"{quoted(given)} is outside the files of this checkout, {top}, or links out of them. {instead}")
    if os.path.lexists(path) and not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113  These never raise.
        raise Refused(f"{quoted(given)} is a pipe, a device or a broken link. Give the path of an ordinary file.")
    return replace(_opened(given, path, path.relative_to(top)), from_checkout=True)


@in_callers_process
def exists(path: Path) -> bool:
    return path.exists()


@in_callers_process
def is_file(path: Path) -> bool:
    return path.is_file()


def resolved(given: str) -> Path:
    return Path(os.path.realpath(git.here() / os.path.expanduser(given)))  # noqa: PTH111  Path's own may raise.


def _opened(given: str, path: Path, recorded: Path) -> Opened:
    try:
        stream = path.open("rb")
    except OSError as error:
        if os.path.isdir(path):  # noqa: PTH112  It never raises.
            raise Refused(f"{quoted(given)} is a folder. Store one file, or a zip or tar of the folder.") from None
        raise Refused(f"{quoted(given)} cannot be read: {error.strerror}. Check the path.") from None
    return Opened(stream, Path(given).name, UNSTORABLE.sub("\ufffd", recorded.as_posix()))


@in_callers_process
def with_scope_from_top(arguments: dict[str, Any], name: str = "scope", *, top: Path | None = None) -> dict[str, Any]:
    """Make an argument's paths count from the checkout's top. They may be absolute, or from the current folder."""
    top = top or git.worktree(git.here()) or git.here()

    def from_top(path: str) -> str:
        here = git.here().resolve()
        is_from_here = here != top and (path.startswith(".") or not os.path.lexists(top / path.partition("/")[0]))
        full = resolved(path) if is_from_here or Path(path).is_absolute() else None
        return full.relative_to(top).as_posix() if full and full.is_relative_to(top) else path

    scope = arguments.get(name)
    paths = [scope] if isinstance(scope, str) and "," not in scope and not scope.startswith("[") else scope
    if not isinstance(paths, list) or not all(isinstance(path, str) and path.isprintable() for path in paths):
        return arguments
    return arguments | {name: [from_top(path.strip()) for path in paths if path.strip()]}


def write_copy(source: Path, target: Path, name: str, *, overwrite: bool) -> Path:
    """Copy a file so that the target is either whole or as it was."""
    try:
        target = target / disk.local_name(name) if target.is_dir() else target
        if os.path.lexists(target) and not overwrite:
            raise Refused(f"{target} exists. Name another target, or pass --force.")
        if target.exists() and not target.is_file():
            with source.open("rb") as stream, target.open("wb") as device:
                shutil.copyfileobj(stream, device)
            return target
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            shutil.copyfile(source, Path(folder, "copy")).replace(target)
    except OSError as error:
        raise Refused(f"{target} cannot be written: {error.strerror}. Name another target.") from None
    return target
