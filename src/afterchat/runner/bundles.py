"""Writing a git bundle from the objects that the collector has printed, with no secret in it.

A bundle is compressed, so its bytes can be neither searched nor masked. Each object is looked at before it is packed,
and one that holds a secret is replaced, as are the trees and commits that lead to it.
"""

import hashlib
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from afterchat.content import leaks
from afterchat.content.masking import MASK, Masker
from afterchat.errors import Refused, TooLarge

_KINDS = {"commit": 1, "tree": 2, "blob": 3, "tag": 4}
_PIECE = 1024 * 1024
# Enough for a private key that lies across two pieces.
_OVERLAP = 16 * 1024
_MOST_IN_MEMORY = 32 * _PIECE
# A shorter secret, such as `postgres`, may as well be a word of the work.
SHORTEST_CERTAIN = 12
_LINK = re.compile(rb"(tree|parent|object) ([0-9a-f]+)\n")
_LFS_POINTER = b"version https://git-lfs"


class _Object(NamedTuple):
    kind: str
    start: int
    size: int


class Objects:
    """The git objects of one repository, which are next in `source`."""

    def __init__(self, source: IO[bytes], count: int, secrets: list[bytes]) -> None:
        self.source, self.masker = source, Masker(secrets)
        self.certain = sorted((one.strip() for one in secrets if len(one.strip()) >= SHORTEST_CERTAIN), key=len)
        self.found: dict[str, _Object] = {}
        for _ in range(count):
            name, kind, size = source.readline(200).decode().split()
            self.found[name] = _Object(kind, source.tell(), int(size))
            source.seek(int(size) + 1, 1)
        self.end = source.tell()
        self.algorithm = "sha256" if len(next(iter(self.found))) == 64 else "sha1"
        self.new_names: dict[str, str] = {}
        self.replaced: dict[str, bytes] = {}
        self.masked_in: set[str] = set()
        # Each version of a folder repeats nearly all of its names.
        self.file_names: dict[bytes, bytes] = {}
        # Whether more than a whole secret was masked, so that putting the secret back may not restore the work.
        self.is_lossy = False
        self.has_lfs_files = False

    def pieces(self, name: str) -> Iterator[bytes]:
        _, start, size = self.found[name]
        self.source.seek(start)
        for at in range(0, size, _PIECE):
            yield self.source.read(min(_PIECE, size - at))

    def content(self, name: str) -> bytes:
        if self.found[name].size > _MOST_IN_MEMORY:
            raise TooLarge("a large file has a secret in it")
        return b"".join(self.pieces(name))

    def masked(self, text: bytes, where: str) -> bytes:
        result = self.masker.feed(text) + self.masker.rest()
        result = leaks.with_masks(result, [(leak.start, leak.end) for leak in _tokens(result)], MASK)
        if result != text:
            for secret in reversed(self.certain):
                text = text.replace(secret, MASK)
            self.is_lossy |= result != text
            self.masked_in.add(where)
        return result

    def cleaned(self, name: str, path: str = "") -> str:
        """Mask an object if it needs that, and return the name under which it is packed."""
        if name in self.found and name not in self.new_names:
            kind = self.found[name].kind
            self.new_names[name] = name
            clean = {"blob": self._blob, "tree": self._tree}.get(kind, self._commit)
            content = clean(name, path)
            if content is not None and content != self.content(name):
                self.replaced[name] = content
                whole = f"{kind} {len(content)}\0".encode() + content
                self.new_names[name] = hashlib.new(self.algorithm, whole).hexdigest()
        return self.new_names.get(name, name)

    def _blob(self, name: str, path: str) -> bytes | None:
        self.masker.has_masked = has_a_token = False
        before = b""
        for number, piece in enumerate(self.pieces(name)):
            self.has_lfs_files |= number == 0 and piece.startswith(_LFS_POINTER)
            self.masker.feed(piece)
            has_a_token = has_a_token or bool(_tokens(before + piece))
            before = piece[-_OVERLAP:]
        self.masker.rest()
        return self.masked(self.content(name), path) if self.masker.has_masked or has_a_token else None

    def _tree(self, name: str, path: str) -> bytes:
        entry = re.compile(rb"([0-7]+) ([^\0]+)\0(.{%d})" % (len(name) // 2), re.DOTALL)
        content, entries = self.content(name), []
        for mode, file_name, target in entry.findall(content):
            if file_name not in self.file_names:
                self.file_names[file_name] = self.masked(file_name, "a file's name")
            label = self.file_names[file_name]
            inner = f"{path}/{label.decode(errors='replace')}".lstrip("/")
            target = bytes.fromhex(self.cleaned(target.hex(), inner))
            entries.append((label + b"/" if mode == b"40000" else label, b"%s %s\0%s" % (mode, label, target)))
        if b"".join(row for _, row in entries) == content:
            return content
        return b"".join(row for _, row in sorted(entries))

    def _commit(self, name: str, path: str) -> bytes:
        """Mask a commit or a tag."""
        content = self.content(name)
        links, at = b"", 0
        while link := _LINK.match(content, at):
            links += b"%s %s\n" % (link[1], self.cleaned(link[2].decode()).encode())
            at = link.end()
        return links + self.masked(content[at:], "a commit's message")

    def write_bundle(self, target: IO[bytes], refs: dict[str, str], needs: list[str], most_bytes: int) -> list[str]:
        """Write a bundle as in gitformat-bundle(5), with a pack that has no deltas. Returns its refs' names."""
        start = target.tell()
        # Parents are listed first, so this never recurses along the history.
        for name in (name for name, one in self.found.items() if one.kind == "commit"):
            self.cleaned(name)
        heads = {self._ref_name(ref): self.cleaned(name) for ref, name in sorted(refs.items())}
        lines = ["# v2 git bundle"] if self.algorithm == "sha1" else ["# v3 git bundle", "@object-format=sha256"]
        lines += [f"-{name} " for name in needs]
        lines += [f"{name} {ref}" for ref, name in heads.items()]
        target.write("\n".join([*lines, "", ""]).encode(errors="surrogateescape"))
        digest = hashlib.new(self.algorithm)
        for piece in self._pack():
            digest.update(piece)
            target.write(piece)
            if target.tell() - start > most_bytes:
                raise TooLarge("it is too large")
        target.write(digest.digest())
        return list(heads)

    def _ref_name(self, ref: str) -> str:
        masked = self.masked(ref.encode(errors="surrogateescape"), "a branch's name")
        return masked.replace(MASK, b"masked").decode(errors="surrogateescape")

    def _pack(self) -> Iterator[bytes]:
        # Only what the refs lead to has been looked at. Two objects may have become the same.
        names = {new: name for name, new in self.new_names.items()}
        yield b"PACK" + struct.pack(">II", 2, len(names))
        for new_name, name in names.items():
            kind, _, size = self.found[name]
            pieces: Iterable[bytes] = self.pieces(name)
            if name in self.replaced:
                pieces, size = [self.replaced[name]], len(self.replaced[name])
            yield _entry_header(kind, size)
            compressor = zlib.compressobj()
            digest = hashlib.new(self.algorithm, f"{kind} {size}\0".encode())
            for piece in pieces:
                digest.update(piece)
                yield compressor.compress(piece)
            if digest.hexdigest() != new_name:
                raise Refused("a file changed while it was read")
            yield compressor.flush()


def _tokens(content: bytes) -> list[leaks.Leak]:
    """The tokens in a text. Binary data has every shape sooner or later, and a mask would break it."""
    return [] if b"\0" in content else leaks.find(content)


def _entry_header(kind: str, size: int) -> bytes:
    """A pack entry's header: the kind, 4 bits of the size, then 7 bits a byte. A high bit says that more follow."""
    header = bytearray([_KINDS[kind] << 4 | size & 0x0F])
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)
