"""Bytes, stored once under their SHA-256."""

import hashlib
import os
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from django.core.files import File as Content
from django.core.files.storage import FileSystemStorage
from django.db.models import Q

from afterchat import config
from afterchat.content.unreadable import is_disk_full
from afterchat.errors import TooLarge, Unavailable
from afterchat.schemas import limits
from afterchat.store.models import File

_ABANDONED_AFTER_S = 6 * 3600
# Left free, so that a file never takes the room that the database needs to go on.
_SPARE_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class Staged:
    """Bytes in the scratch folder."""

    path: Path
    sha256: str
    size: int


class DurableStorage(FileSystemStorage):
    """Django's own writes in place and never flushes, so a crash could leave a part of the bytes under their name."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: Any) -> str:
        final, staged = Path(self.path(name)), Path(content.file.name)
        final.parent.parent.mkdir(mode=0o700, exist_ok=True)
        final.parent.mkdir(mode=0o700, exist_ok=True)
        # The staged file stays, in case a purge of the same bytes comes between this and the record.
        twin = staged.with_name(uuid.uuid4().hex)
        try:
            twin.hardlink_to(staged)
        except OSError:
            shutil.copyfile(staged, twin)
        _flush(twin)
        twin.replace(final)
        for folder in final.parents[:3] if sys.platform != "win32" else ():
            _flush(folder)
        return name


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        if sys.platform == "darwin":
            import fcntl

            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        else:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _storage() -> DurableStorage:
    return DurableStorage(config.home() / "files")


def _name(sha256: str) -> str:
    return f"{sha256[:2]}/{sha256}"


def keep(staged: Staged) -> None:
    """They are durable when this returns. Bytes that are there already are replaced, which mends damaged ones."""
    with staged.path.open("rb") as file:
        _storage().save(_name(staged.sha256), Content(file))


def has(sha256: str, size: int) -> bool:
    return _storage().exists(_name(sha256)) and _storage().size(_name(sha256)) == size


def path(sha256: str, size: int, ref: str) -> Path:
    if not has(sha256, size):
        raise Unavailable(
            f"The bytes of {ref} are missing from the data folder, or cut short. Put files/{_name(sha256)} back from a "
            "backup, or store the same file again."
        )
    return Path(_storage().path(_name(sha256)))


def drop_unused(*digests: str) -> None:
    """Call it inside `writing`, which keeps anyone from taking them into use meanwhile."""
    for sha256 in filter(None, digests):
        if not File.objects.filter(Q(sha256=sha256) | Q(text_sha256=sha256)).exists():
            _storage().delete(_name(sha256))


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder on the same disk as the stored bytes, which goes with all that is in it."""
    try:
        config.home().mkdir(mode=0o700, parents=True, exist_ok=True)
        (parent := config.home() / "incoming").mkdir(mode=0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        if is_disk_full(error):
            raise _disk_full() from None
        raise Unavailable(f"The data folder cannot be used: {error.strerror}. Check AFTERCHAT_HOME.") from None


def clear_abandoned() -> None:
    """The scratch folders of processes that were killed."""
    for folder in (config.home() / "incoming").glob("*"):
        with suppress(OSError):
            if time.time() - max(one.stat().st_mtime for one in (folder, *folder.iterdir())) > _ABANDONED_AFTER_S:
                shutil.rmtree(folder)


def _disk_full() -> Unavailable:
    return Unavailable("The disk of Afterchat's data folder is full, and nothing was stored. Make room, and try again.")


def require_room(folder: Path, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise TooLarge(
            f"It is over the limit of {limits.in_words(limits.FILE_BYTES)} for a file, and nothing was stored. "
            "Compress it, or split it."
        )
    if size + _SPARE_BYTES > shutil.disk_usage(folder).free:
        raise _disk_full()


class Receiver:
    """Stages bytes as they come."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.digest, self.size = file, hashlib.sha256(), 0

    def write(self, data: bytes) -> None:
        if self.size + len(data) > limits.FILE_BYTES:
            require_room(Path(self.file.name), self.size + len(data))
        self.digest.update(data)
        self.size += self.file.write(data)

    def staged(self) -> Staged:
        self.file.flush()
        return Staged(Path(self.file.name), self.digest.hexdigest(), self.size)


@contextmanager
def receiving(folder: Path) -> Iterator[Receiver]:
    with (folder / "bytes").open("wb") as file:
        yield Receiver(file)
