"""A turn's prompt and output. The role uses files that have no name, and only masked copies of them are kept.

Masking covers recognised tokens, and the values of secret-looking variables in the environment, in the run's commands,
and in the `.env` files at the top of the checkout and of the worktree.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from afterchat.content import masking
from afterchat.content.text import shown

_PIECE = 1024**2


class Printed:
    """One of a role's two outputs. It is a file, since some clients lose the end of what they write to a pipe."""

    def __init__(self, file: IO[bytes], copy: IO[bytes], secrets: list[bytes]) -> None:
        self.file, self.copy = file, copy
        self.masker = masking.Masker(secrets, tokens=True)
        self.copied = 0

    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def _read(self, start: int, size: int) -> bytes:
        if sys.platform == "win32":
            self.file.seek(start)
            return self.file.read(size)
        return os.pread(self.file.fileno(), size, start)

    def tail(self, size: int) -> str:
        """The end of the output, not masked."""
        return shown(self._read(max(self.size() - size, 0), size))

    def follow(self) -> None:
        """Copies some more while the role runs, for a person who watches the file."""
        # On Windows, reading would move the position at which the role writes.
        if sys.platform != "win32":
            self._copy_piece()

    def finish(self) -> None:
        end = self.size()
        while self._copy_piece() and self.copied < end:
            pass
        self.copy.write(self.masker.rest())

    def _copy_piece(self) -> bool:
        if self.size() < self.copied:  # `>/dev/stderr` empties the file.
            self.copied = 0
        data = self._read(self.copied, _PIECE)
        self.copied += len(data)
        self.copy.write(self.masker.feed(data))
        self.copy.flush()
        return bool(data)


@dataclass
class Streams:
    prompt: IO[bytes]
    output: Printed
    errors: Printed


@contextmanager
def opened(folder: Path, prompt: str, secrets: list[bytes]) -> Iterator[Streams]:
    """Open a turn's streams. Their masked copies are the files `prompt`, `output` and `errors` in that folder."""
    (folder / "prompt").write_text(masking.masked(prompt, secrets, tokens=True), encoding="utf-8")
    with ExitStack() as stack:

        def nameless() -> IO[bytes]:
            return stack.enter_context(tempfile.TemporaryFile(dir=folder))

        def printed(name: str) -> Printed:
            stream = Printed(nameless(), stack.enter_context((folder / name).open("wb")), secrets)
            stack.callback(stream.finish)
            return stream

        stdin = nameless()
        stdin.write(prompt.encode())
        stdin.seek(0)
        yield Streams(stdin, printed("output"), printed("errors"))
