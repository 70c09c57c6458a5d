"""An export or a backup on disk: a folder or a zip, with a manifest that has the checksums of the rest."""

import base64
import hashlib
import json
import os
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import IO, Any

from afterchat.content import encodings
from afterchat.errors import Refused
from afterchat.schemas.copies import MANIFEST, VERSION, Manifest
from afterchat.system import disk

Row = dict[str, Any]
_LINE_BYTES = 256 * 1024**2
UNREADABLE = (OSError, KeyError, EOFError, RuntimeError, NotImplementedError, zipfile.BadZipFile, zlib.error)


def table_path(table: str) -> str:
    return f"data/{table.removeprefix('store_')}.jsonl"


def _plain(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat(timespec="microseconds") if isinstance(value, datetime) else str(value)


class Writer:
    def __init__(self, place: Path | zipfile.ZipFile) -> None:
        self.place = place
        self.digests: dict[str, str] = {}

    def _open(self, name: str) -> IO[bytes]:
        if isinstance(self.place, Path):
            (self.place / name).parent.mkdir(parents=True, exist_ok=True)
            return (self.place / name).open("wb")
        return self.place.open(name, "w", force_zip64=True)

    def put(self, name: str, pieces: Iterable[bytes]) -> str:
        digest = hashlib.sha256()
        rest = iter(pieces)
        first = next(rest, b"")  # What cannot be read leaves no empty file in its name.
        with self._open(name) as file:
            for piece in chain([first], rest):
                digest.update(piece)
                file.write(piece)
            if isinstance(self.place, Path):
                file.flush()
                disk.flush_open(file.fileno())
        self.digests[name] = digest.hexdigest()
        return self.digests[name]

    def page(self, name: str, text: str) -> None:
        """Write a page for people. It has no checksum, so they may change it."""
        with self._open(name) as file:
            file.write(text.encode(errors="replace"))

    def table(self, table: str, rows: Iterable[Row]) -> None:
        lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":"), default=_plain) + "\n" for row in rows)
        self.put(table_path(table), (line.encode(errors="backslashreplace") for line in lines))

    def finish(self, manifest: Manifest) -> None:
        self.page(MANIFEST, manifest.model_copy(update={"files": self.digests}).model_dump_json(indent=1) + "\n")


@contextmanager
def writing(path: Path, *, as_zip: bool) -> Iterator[Writer]:
    """Write a copy that appears whole or not at all, private to its owner, and never in the place of anything."""
    try:
        if os.path.lexists(path) and (as_zip or not path.is_dir() or any(path.iterdir())):
            raise Refused(
                f"{path} already exists, and was not overwritten. Name a new {'file' if as_zip else 'folder'}."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        # A folder that is there may be a disk of its own.
        parent = path if path.exists() else path.parent
        with tempfile.TemporaryDirectory(dir=parent, prefix=".afterchat-partial-") as scratch:
            made = Path(scratch, "made")
            if as_zip:
                made.touch(mode=0o600)
                with made.open("r+b") as file:
                    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                        yield Writer(archive)
                    file.flush()
                    disk.flush_open(file.fileno())
                made.replace(path)
                disk.flush(path.parent)
                return
            made.mkdir(mode=0o700)
            yield Writer(made)
            if not path.exists():
                made.rename(path)
                return
            # The folder itself stays, since somebody's shell may be in it.
            with suppress(PermissionError):
                path.chmod(0o700)
            for one in sorted(made.iterdir(), key=lambda one: one.name == MANIFEST):
                one.rename(path / one.name)
    except OSError as error:
        raise Refused(f"{path} cannot be written: {error.strerror}. Make room, or name another place.") from error


def dated(name: str) -> str:
    return f"{name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"


class Reader:
    def __init__(self, path: Path, place: Path | zipfile.ZipFile, top: str) -> None:
        self.path, self.place, self.top = path, place, top
        try:
            said = json.loads(b"".join(self.pieces(MANIFEST)))
            if said["version"] > VERSION:
                raise Refused(f"{path} was written by a newer Afterchat. Upgrade this one to read it.")
            self.manifest = Manifest.model_validate(said)
        except (ValueError, LookupError, TypeError, RecursionError):
            raise self.damaged(f"{MANIFEST} cannot be understood") from None
        self.paths = {digest: name for name, digest in self.manifest.files.items()}

    def damaged(self, how: str) -> Refused:
        return Refused(f"{self.path} is damaged: {how}. Use another copy of it, or make it again.")

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        try:
            if isinstance(self.place, Path):
                file = (self.place / name).resolve()
                if not (file.is_relative_to(self.place) and file.is_file()):
                    raise FileNotFoundError
                opened: IO[bytes] = file.open("rb")
            else:
                opened = self.place.open(self.top + name)
            with opened:
                yield opened
        except (*UNREADABLE, ValueError):
            raise self.damaged(f"{name[:300]} is missing or cannot be read") from None

    def pieces(self, name: str) -> Iterator[bytes]:
        with self._open(name) as file:
            yield from encodings.pieces(file)

    def verify(self) -> None:
        for name, expected in self.manifest.files.items():
            digest = hashlib.sha256()
            for piece in self.pieces(name):
                digest.update(piece)
            if digest.hexdigest() != expected:
                raise self.damaged(f"{name[:300]} has changed since it was written")

    def has_table(self, table: str) -> bool:
        return table_path(table) in self.manifest.files

    def rows(self, table: str, columns: Sequence[str] = ()) -> Iterator[Row]:
        """Give a table's rows, with at least these columns. By default they have all."""
        if self.has_table(table):
            with self._open(table_path(table)) as file:
                yield from (dict(json.loads(line)) for line in iter(lambda: file.readline(_LINE_BYTES), b""))
