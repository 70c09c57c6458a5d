"""Bytes, stored once under their SHA-256."""

import filecmp
import hashlib
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from django.core.files import File as Content
from django.core.files.storage import FileSystemStorage
from django.db import connection
from filelock import FileLock, Timeout

from afterchat import config
from afterchat.content.unreadable import is_disk_full
from afterchat.domain import limits
from afterchat.errors import TooLarge, Unavailable
from afterchat.store import bucket
from afterchat.store.models import File
from afterchat.system import disk

# In a scratch folder, it names stored bytes that no record may have come to use.
_IN_DOUBT = ".in-doubt"
# Left free, so that a file never takes the room that the database needs to go on.
_SPARE_BYTES = 16 * 1024 * 1024
_PIECE_BYTES, _CACHE_BYTES = 1024**2, 5 * 1024**3
# For so long, whoever was given a cached file's path may be about to open it.
_IN_USE_S = 600


@dataclass(frozen=True)
class Staged:
    """Bytes in the scratch folder."""

    path: Path
    sha256: str
    size: int


class DurableStorage(FileSystemStorage):
    """Storage that flushes and renames. Django's own writes in place, so a crash could leave a part of a file."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: Any) -> str:
        final, staged = Path(self.path(name)), Path(content.name)
        final.parent.parent.mkdir(mode=0o700, exist_ok=True)
        final.parent.mkdir(mode=0o700, exist_ok=True)
        # The staged file stays, in case a purge of the same bytes comes between this and the record.
        twin = staged.with_name(uuid.uuid4().hex)
        try:
            twin.hardlink_to(staged)
        except OSError:
            shutil.copyfile(staged, twin)
        disk.flush(twin)
        try:
            twin.replace(final)
        except PermissionError:
            # Windows replaces no file that somebody is reading.
            if not (final.exists() and filecmp.cmp(twin, final, shallow=False)):
                raise
        for folder in final.parents[:3]:
            disk.flush(folder)
        return name


# Each new one registers for a signal, at a cost that grows with the number of those before it.
_storage_in = lru_cache(maxsize=4)(DurableStorage)


def _storage() -> DurableStorage:
    """The local folder of bytes. With a bucket, it is only a cache."""
    return _storage_in(config.home() / ("cache" if config.bucket() else "files"))


def _name(sha256: str) -> str:
    return f"{sha256[:2]}/{sha256}"


def keep(staged: Staged) -> None:
    """Store the bytes durably. Any that are there already are replaced, which repairs damaged ones."""
    bucket.require_the_stores_own()
    (staged.path.parent / f"{staged.sha256}{_IN_DOUBT}").touch()
    put(staged)


def put(staged: Staged) -> None:
    """Store the bytes where this process's settings say, without asking the store, and with nothing to sweep them."""
    if config.bucket():
        bucket.put(_name(staged.sha256), staged.path)
    _put_here(staged)


def _put_here(staged: Staged) -> None:
    _storage().save(_name(staged.sha256), Content(None, str(staged.path)))


def has(sha256: str, size: int) -> bool:
    return bucket.size(_name(sha256)) == size if config.bucket() else _is_here(sha256, size)


def _is_here(sha256: str, size: int) -> bool:
    return _storage().exists(_name(sha256)) and _storage().size(_name(sha256)) == size


def pieces(sha256: str) -> Iterator[bytes]:
    """Read the bytes as they are kept, and never from the cache. It raises FileNotFoundError."""
    if config.bucket():
        yield from bucket.pieces(_name(sha256))
        return
    with _storage().open(_name(sha256)) as content:
        yield from content.chunks(_PIECE_BYTES)


def is_intact(sha256: str) -> bool:
    digest = hashlib.sha256()
    with suppress(FileNotFoundError):
        for piece in pieces(sha256):
            digest.update(piece)
        return digest.hexdigest() == sha256
    return False


def path(sha256: str, size: int, ref: str, *, in_a_hurry: bool = False) -> Path:
    here = Path(_storage().path(_name(sha256)))
    if config.bucket():
        with suppress(FileNotFoundError):
            if not _is_here(sha256, size):
                _fetch(sha256, in_a_hurry=in_a_hurry or connection.in_atomic_block)
            os.utime(here)
    if not _is_here(sha256, size):
        bucket.require_the_stores_own()
        where, name = ("bucket", _name(sha256)) if config.bucket() else ("data folder", f"files/{_name(sha256)}")
        raise Unavailable(
            f"The bytes of {ref} are missing from the {where}, or cut short. Put {name} back from a backup, or store "
            "the same file again."
        )
    return here


def _fetch(sha256: str, *, in_a_hurry: bool) -> None:
    with scratch() as folder, receiving(folder) as receiver, suppress(FileNotFoundError):
        for piece in bucket.pieces(_name(sha256), in_a_hurry=in_a_hurry):
            receiver.write(piece)
        staged = receiver.staged()
        if staged.sha256 == sha256:
            _put_here(staged)


def trim_cache() -> None:
    """Drop from the cache what was purged through another node, and then what was used longest ago."""
    cached = {}
    # On Windows the models are in this folder too.
    for one in (config.home() / "cache").glob("??/*"):
        with suppress(FileNotFoundError):
            cached[one] = one.stat()
    room = _CACHE_BYTES
    for one, status in sorted(cached.items(), key=lambda pair: -pair[1].st_mtime):
        room -= status.st_size
        if not _is_used(one.name) or (room < 0 and time.time() - status.st_mtime > _IN_USE_S):
            one.unlink(missing_ok=True)


def _is_used(sha256: str) -> bool:
    return File.objects.holding(sha256).exists()


def drop_unused(*digests: str) -> None:
    """Delete the bytes that no file uses. Call it inside `writing`, so that nobody starts to use them meanwhile."""
    if not bucket.is_the_stores_own():
        return  # What is in this place may be another store's.
    for sha256 in filter(None, digests):
        if not _is_used(sha256):
            _storage().delete(_name(sha256))
            if config.bucket():
                bucket.delete(_name(sha256))


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder on the same disk as the stored bytes, which goes with all that is in it."""
    try:
        with ExitStack() as stack:
            with _incoming() as parent:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)))
                stack.enter_context(FileLock(folder / "in-use"))
            yield folder
    except OSError as error:
        if is_disk_full(error):
            raise _disk_full() from None
        raise Unavailable(f"The data folder cannot be used: {error.strerror}. Check AFTERCHAT_HOME.") from None


@contextmanager
def _incoming() -> Iterator[Path]:
    """Lock the folder of scratch folders, so that a new one is never taken for an abandoned one."""
    config.home().mkdir(mode=0o700, parents=True, exist_ok=True)
    parent = config.home() / "incoming"
    parent.mkdir(mode=0o700, exist_ok=True)
    with FileLock(config.home() / "incoming.lock", mode=0o600):
        yield parent


def doom(digests: Iterable[str]) -> None:
    """Leave these bytes to `clear`, which whoever comes next will do if this process dies first."""
    with _incoming() as parent:
        folder = Path(tempfile.mkdtemp(dir=parent))
        for sha256 in filter(None, digests):
            (folder / f"{sha256}{_IN_DOUBT}").touch()


def abandoned() -> list[Path]:
    """The scratch folders of processes that were killed.

    Only bytes that these name are ever swept. A sweep of all unused ones would, after a database was put back from a
    backup or swapped for another, destroy files that somebody still wants.
    """
    found = []
    if any((config.home() / "incoming").glob("*")):
        with _incoming() as parent:
            for folder in parent.iterdir():
                with suppress(Timeout, OSError), FileLock(folder / "in-use", blocking=False):
                    found.append(folder)
    return found


def clear(folders: Iterable[Path]) -> None:
    """Remove abandoned scratch folders, and the unused bytes that they name. Call it inside `writing`."""
    if not bucket.is_the_stores_own():
        return  # They are left to a process that has the right bucket.
    for folder in folders:
        # Windows deletes no file that somebody is reading. Its marker stays for the next time.
        with suppress(PermissionError):
            drop_unused(*(marker.stem for marker in folder.glob(f"*{_IN_DOUBT}")))
            shutil.rmtree(folder, ignore_errors=True)


def lingers(sha256: str) -> bool:
    return _storage().exists(_name(sha256)) and not _is_used(sha256)


def _disk_full() -> Unavailable:
    return Unavailable("The disk of Afterchat's data folder is full, and nothing was stored. Make room, and try again.")


def require_room(folder: Path, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise TooLarge(
            f"The file is over the limit of {limits.in_words(limits.FILE_BYTES)} for a file, and nothing was stored. "
            "Compress it, or split it."
        )
    if size + _SPARE_BYTES > shutil.disk_usage(folder).free:
        raise _disk_full()


class Receiver:
    """Stages bytes as they come."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.digest = hashlib.sha256()
        self.size = 0

    def write(self, data: bytes) -> None:
        if self.size + len(data) > limits.FILE_BYTES:
            require_room(Path(self.file.name), self.size + len(data))
        if (self.size + len(data)) // _SPARE_BYTES > self.size // _SPARE_BYTES:
            require_room(Path(self.file.name), _SPARE_BYTES)
        self.digest.update(data)
        self.size += self.file.write(data)

    def write_all(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            self.write(piece)

    def staged(self) -> Staged:
        self.file.close()  # Windows renames no file that is open.
        return Staged(Path(self.file.name), self.digest.hexdigest(), self.size)


@contextmanager
def receiving(folder: Path) -> Iterator[Receiver]:
    with (folder / "bytes").open("wb") as file:
        yield Receiver(file)
