"""Edits to several files, which can be shown first, and are all made or all left."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from afterchat.clients.editing.jsonc import Jsonc
from afterchat.clients.editing.marked import Marked
from afterchat.clients.editing.toml import Toml
from afterchat.clients.editing.tree import Tree, Unusable
from afterchat.errors import Refused
from afterchat.local import git

_LARGEST = 64 * 1024**2
_SECRET = re.compile(r"""\baf[co]_[\w-]{20,}|(?<=Bearer )[^\s"']+|(?<=://)[^\s/@"']+(?=@)""")
_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))


class _File:
    def __init__(self, stored: bytes | None, mark: bytes, encoding: str, newline: str, text: str) -> None:
        self.stored, self.mark, self.encoding, self.newline = stored, mark, encoding, newline
        self.before = self.text = text

    def content(self) -> bytes:
        return self.mark + self.text.replace("\n", self.newline).encode(self.encoding, "surrogateescape")


def _stored(path: Path) -> bytes | None:
    try:
        if not path.is_file() and path.exists():
            raise Unusable("it is not a file")
        if path.stat().st_size > _LARGEST:
            raise Unusable("it is over 64 MB")
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _read(path: Path) -> _File:
    stored = _stored(path)
    mark, encoding = next((one for one in _MARKS if (stored or b"").startswith(one[0])), (b"", "utf-8"))
    # Bytes of a legacy encoding go back as they came.
    text = (stored or b"")[len(mark) :].decode(encoding, "surrogateescape")
    if "\0" in text:
        raise Unusable("it is not text in UTF-8")
    is_crlf = "\n" in text and text.count("\r\n") == text.count("\n")
    newline = "\r\n" if is_crlf else "\n"
    text = text.replace(newline, "\n")
    return _File(stored, mark, encoding, newline, text)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (Unusable, UnicodeError, OSError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise Refused(f"{path} cannot be used: {why}. Nothing was changed. Fix the file, and run this again.") from None


class Changes:
    def __init__(self) -> None:
        self._files: dict[Path, _File] = {}
        self._last_read: dict[Path, Tree] = {}

    def _file(self, path: Path) -> _File:
        # A link is written through, and two names of one file get one edit.
        real = Path(os.path.realpath(path))
        if real not in self._files:
            with _explained(path):
                self._files[real] = _read(real)
        return self._files[real]

    def text(self, path: Path) -> str:
        return self._file(path).text

    def put(self, path: Path, text: str) -> None:
        self._file(path).text = text

    def read(self, path: Path) -> Tree:
        """Give the file's tree, only to be read."""
        if path not in self._last_read or self._last_read[path].text is not self.text(path):
            self._last_read[path] = self._parsed(path)
        return self._last_read[path]

    def _parsed(self, path: Path) -> Tree:
        with _explained(path):
            return (Toml if path.suffix == ".toml" else Jsonc)(self.text(path))

    @contextmanager
    def tree(self, path: Path) -> Iterator[Tree]:
        tree = self._parsed(path)
        before = tree.text
        with _explained(path):
            yield tree
        if tree.text != before:
            is_dropped = tree.text.strip() in ("", "{}") and not (path.is_symlink() or is_tracked(path))
            self.put(path, "" if is_dropped else tree.text)

    @contextmanager
    def marked(self, path: Path) -> Iterator[Marked]:
        with _explained(path):
            page = Marked(self.text(path))
            yield page
        self.put(path, page.text)

    @property
    def paths(self) -> list[Path]:
        return [path for path, file in self._files.items() if file.text != file.before]

    def diff(self) -> str:
        """The changes as a diff. It has no lines of context, which may hold other servers' keys."""
        parts = []
        for path in self.paths:
            file = self._files[path]
            state = "changed" if file.text or is_tracked(path) else "removed"
            if file.stored is None:
                state = "new"
            parts.append("\n".join([f"{path} ({state})", *_differing(file.before, file.text)]))
        return _SECRET.sub("***", "\n\n".join(parts))

    def make(self) -> None:
        for path in self.paths:
            with _explained(path):
                if _stored(path) != self._files[path].stored:
                    raise Unusable("another program has just changed it")
        done = []
        try:
            for path in self.paths:
                file = self._files[path]
                with _explained(path):
                    _write(path, file.content() if file.text or is_tracked(path) else None)
                done.append(path)
        except BaseException:
            for path in done:
                _write(path, self._files[path].stored)
            raise


def _differing(before: str, after: str) -> Iterator[str]:
    """The removed and added lines. A new comma is no change, and of a longer line only the addition is shown."""
    import difflib

    from afterchat.text.differences import shared_ends

    old, new = before.splitlines(), after.splitlines()
    bare_old, bare_new = ([line.replace(",", "") for line in side] for side in (old, new))
    matcher = difflib.SequenceMatcher(None, bare_old, bare_new)
    for tag, start, end, first, last in matcher.get_opcodes():
        if tag == "equal":
            continue
        removed = "\n".join(old[start:end])
        added = "\n".join(new[first:last])
        head, tail = shared_ends(removed, added)
        is_shortened = tag == "replace" and removed and added and head + tail == min(len(removed), len(added))
        for sign, part in (("-", removed), ("+", added)):
            if is_shortened:
                middle = part[head : len(part) - tail]
                part = f"…{middle}…" if middle else ""
            yield from (sign + line for line in part.splitlines())


def _write(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            if path.parent.name.startswith(".") or path.parent.name == "plugins":
                path.parent.rmdir()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        new = Path(folder, path.name)
        new.write_bytes(content)
        if path.exists():
            if not os.access(path, os.W_OK):
                raise Unusable("it is read-only")
            shutil.copymode(path, new)
        else:
            # A client may keep its own keys in the file later.
            new.chmod(0o600)
        new.replace(path)


def is_tracked(path: Path) -> bool:
    return path.exists() and git.run(path.parent, "ls-files", "--error-unmatch", "--", path.name) is not None


def is_committed(path: Path, words: str) -> bool:
    """Whether the file has these words in the last commit."""
    real = path.resolve()
    return words in (git.run(real.parent, "cat-file", "blob", f"HEAD:./{real.name}") or "")
