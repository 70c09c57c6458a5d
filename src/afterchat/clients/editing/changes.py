"""Edits to several files, which can be shown first, and are all made or all left."""

import codecs
import difflib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from afterchat.clients.editing.jsonc import Jsonc
from afterchat.clients.editing.marked import Marked
from afterchat.clients.editing.toml import Toml
from afterchat.clients.editing.tree import Tree, Unfit
from afterchat.errors import Refused
from afterchat.local import git

_LARGEST = 64 * 1024**2
_SECRET = re.compile(r"""\baf[co]_[\w-]{20,}|(?<=Bearer )[^\s"']+|(?<=://)[^\s/@"']+(?=@)""")
_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))


@dataclass
class _File:
    stored: bytes | None
    mark: bytes
    encoding: str
    newline: str
    before: str
    text: str

    def content(self) -> bytes:
        return self.mark + self.text.replace("\n", self.newline).encode(self.encoding, "surrogateescape")


def _stored(path: Path) -> bytes | None:
    try:
        if not path.is_file() and path.exists():
            raise Unfit("it is not a file")
        if path.stat().st_size > _LARGEST:
            raise Unfit("it is over 64 MB")
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _read(path: Path) -> _File:
    stored = _stored(path)
    mark, encoding = next((one for one in _MARKS if (stored or b"").startswith(one[0])), (b"", "utf-8"))
    # Bytes of a legacy encoding go back as they came.
    text = (stored or b"")[len(mark) :].decode(encoding, "surrogateescape")
    if "\0" in text:
        raise Unfit("it is not text in UTF-8")
    newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
    text = text.replace(newline, "\n")
    return _File(stored, mark, encoding, newline, text, text)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (Unfit, UnicodeError, OSError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise Refused(f"{path} cannot be used: {why}. Nothing was changed. Mend it, and run this again.") from None


class Changes:
    def __init__(self) -> None:
        self._files: dict[Path, _File] = {}

    def _file(self, path: Path) -> _File:
        # A link is written through, and two names of one file get one edit.
        if (real := Path(os.path.realpath(path))) not in self._files:
            with _explained(path):
                self._files[real] = _read(real)
        return self._files[real]

    def text(self, path: Path) -> str:
        return self._file(path).text

    def put(self, path: Path, text: str) -> None:
        self._file(path).text = text

    def read(self, path: Path) -> Tree:
        with _explained(path):
            return (Toml if path.suffix == ".toml" else Jsonc)(self.text(path))

    @contextmanager
    def tree(self, path: Path) -> Iterator[Tree]:
        before = (tree := self.read(path)).text
        with _explained(path):
            yield tree
        if tree.text != before:
            self.put(path, "" if tree.text.strip() in ("", "{}") and not _is_kept(path) else tree.text)

    @contextmanager
    def marked(self, path: Path) -> Iterator[Marked]:
        with _explained(path):
            yield (page := Marked(self.text(path)))
        self.put(path, page.text)

    @property
    def paths(self) -> list[Path]:
        return [path for path, file in self._files.items() if file.text != file.before]

    def diff(self) -> str:
        """With no lines of context, which may hold other servers' keys."""
        parts = []
        for path in self.paths:
            file = self._files[path]
            state = "new" if file.stored is None else "changed" if file.text or is_tracked(path) else "removed"
            parts.append("\n".join([f"{path} ({state})", *_differing(file.before, file.text)]))
        return _SECRET.sub("***", "\n\n".join(parts))

    def make(self) -> None:
        for path in self.paths:
            with _explained(path):
                if _stored(path) != self._files[path].stored:
                    raise Unfit("another program has just changed it")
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
    """A line that only gains a comma is left out, and of one that is added to, all but the addition."""
    old, new = before.splitlines(), after.splitlines()
    bare_old, bare_new = ([line.replace(",", "") for line in side] for side in (old, new))
    matcher = difflib.SequenceMatcher(None, bare_old, bare_new)
    for tag, start, end, first, last in matcher.get_opcodes():
        gone, come = ("\n".join(lines) for lines in (old[start:end], new[first:last]))
        head = len(os.path.commonprefix([gone, come]))  # noqa: RUF071  It is by characters on purpose.
        tail = len(os.path.commonprefix([gone[head:][::-1], come[head:][::-1]]))  # noqa: RUF071
        if tag == "replace" and head + tail == min(len(gone), len(come)) > 0:
            gone, come = (
                f"…{part}…" * bool(part) for part in (gone[head : len(gone) - tail], come[head : len(come) - tail])
            )
        if tag != "equal":
            yield from (sign + line for sign, part in (("-", gone), ("+", come)) for line in part.splitlines())


def _write(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            if path.parent.name.startswith(".") or path.parent.name == "plugins":
                path.parent.rmdir()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        (new := Path(folder, path.name)).write_bytes(content)
        if path.exists():
            if not os.access(path, os.W_OK):
                raise Unfit("it is read-only")
            shutil.copymode(path, new)
        else:
            # A client may keep its own keys in the file later.
            new.chmod(0o600)
        new.replace(path)


def _is_kept(path: Path) -> bool:
    return path.is_symlink() or is_tracked(path)


def is_tracked(path: Path) -> bool:
    return path.exists() and git.run(path.parent, "ls-files", "--error-unmatch", "--", path.name) is not None


def is_committed(path: Path, words: str) -> bool:
    """Whether the file has them in the last commit."""
    real = path.resolve()
    return words in (git.run(real.parent, "cat-file", "blob", f"HEAD:./{real.name}") or "")
