"""Walking a zip or a tar, and unpacking a compressed file. A member's name is never used as a path."""

import bz2
import gzip
import io
import lzma
import stat
import sys
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, cast
from zipfile import ZipFile, ZipInfo

from afterchat.content import encodings, media
from afterchat.content.unreadable import OverLimit, Unreadable
from afterchat.domain import limits
from afterchat.text.unicode import in_form

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_UNPACKERS: dict[str, Any] = {media.GZIP: gzip, media.BZIP2: bz2, media.XZ: lzma, media.ZSTD: zstd}
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_LONGEST_NAME = 500
# Folders are not members, but there must be an end to them too.
_MOST_ENTRIES = 10 * limits.MEMBERS
_NO_FILE = "it is a link or a device, and not a file"


@dataclass
class Member:
    name: str
    size: int
    open: Callable[[], IO[bytes]]
    # Why it is never unpacked.
    refusal: str = ""


class Allowance:
    """How much more may be unpacked from one file."""

    def __init__(self) -> None:
        self.left = limits.UNPACKED_BYTES

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            limit = limits.in_words(limits.UNPACKED_BYTES)
            raise OverLimit(f"it unpacks to more than the limit of {limit}; store the parts that matter on their own")


def unpacking(stream: IO[bytes], media_type: str) -> IO[bytes]:
    stream.seek(0)
    return cast(IO[bytes], _UNPACKERS[media_type].open(stream, "rb")) if media_type in _UNPACKERS else stream


def is_archive(stream: IO[bytes], media_type: str) -> bool:
    if media_type in (media.TAR, *media.COMPRESSED):
        return media.by_signature(unpacking(stream, media_type).read(512)) == media.TAR
    return media_type == media.ZIP


def members(stream: IO[bytes], media_type: str, allowance: Allowance) -> Iterator[Member]:
    """Yield the members, with unique names. Open each before asking for the next."""
    taken: dict[str, int] = {}
    walk = _zip(stream, allowance) if media_type == media.ZIP else _tar(unpacking(stream, media_type), allowance)
    for number, member in enumerate(walk, 1):
        _require_few(number, limits.MEMBERS)
        steps = [step for step in member.name.replace("\\", "/").split("/") if step not in ("", ".")]
        if ".." in steps:
            member.refusal = "its name leads out of the archive"
        printable = "".join(letter if letter.isprintable() else "_" for letter in in_form("NFC", "/".join(steps)))
        name = first = printable[:_LONGEST_NAME].strip() or "unnamed"
        while name in taken:
            taken[first] += 1
            name = f"{first}~{taken[first]}"
        taken[name] = 1
        member.name = name
        yield member


def _require_few(count: int, most: int) -> None:
    if count > most:
        raise OverLimit(f"it has more than the limit of {limits.MEMBERS:,} members; split it into smaller archives")


def _zip(stream: IO[bytes], allowance: Allowance) -> Iterator[Member]:
    archive = ZipFile(stream)
    entries = [entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\"))]
    _require_few(len(entries), limits.MEMBERS)
    # zipfile never gives more of a member than its stated size.
    allowance.spend(sum(entry.file_size for entry in entries))
    # Without the flag, a name is in the code page of the machine that made it.
    unflagged = {entry: entry.filename.encode("cp437") for entry in entries if _is_in_a_code_page(entry)}
    encoding = encodings.detect(io.BytesIO(b"\n".join(unflagged.values()))) or "cp437"
    for entry in entries:
        name = unflagged[entry].decode(encoding, "replace") if entry in unflagged else entry.filename
        yield Member(name, entry.file_size, partial(archive.open, entry), _zip_refusal(entry))


def _is_in_a_code_page(entry: ZipInfo) -> bool:
    # From Python 3.12 on, zipfile takes the name from a Unicode extra field where there is one.
    return not entry.flag_bits & _UTF8_NAME and entry.filename == ZipInfo(entry.orig_filename).filename


def _zip_refusal(entry: ZipInfo) -> str:
    if entry.flag_bits & _ENCRYPTED:
        return "it is encrypted; store a copy without the password"
    return _NO_FILE if stat.S_ISLNK(entry.external_attr >> 16) else ""


def _tar(stream: IO[bytes], allowance: Allowance) -> Iterator[Member]:
    with tarfile.open(fileobj=stream, mode="r:", encoding="utf-8", errors="replace") as archive:
        for number, entry in enumerate(archive, 1):
            _require_few(number, _MOST_ENTRIES)
            allowance.spend(max(entry.size, 0))
            if not entry.isdir():
                opener = cast(Callable[[], IO[bytes]], partial(archive.extractfile, entry))
                yield Member(entry.name, max(entry.size, 0), opener, "" if entry.isreg() else _NO_FILE)
        # tarfile takes a header that is cut short for the end, and a checksum is only met by reading on to it.
        if stream.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise Unreadable("it is cut short")
        for piece in encodings.pieces(stream):
            allowance.spend(len(piece))
