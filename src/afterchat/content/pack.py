"""Writing a file's text: UTF-8, with the texts of an archive's members one after another."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

from afterchat.content.unreadable import OverLimit
from afterchat.domain import limits

_LINE_ENDS = re.compile("\r\n?")


@dataclass
class Part:
    """A file, or one member of an archive, with the place of its text in bytes."""

    name: str = ""
    size: int = 0
    media_type: str = ""
    encoding: str = ""
    start: int = 0
    end: int = 0
    # Where each page, slide or sheet starts.
    pages: list[int] = field(default_factory=list)
    why_no_text: str = ""
    # Its place among the archive's entries, or None for one that is never unpacked.
    entry: int | None = None


class Pack:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = 0
        self.in_a_line = False

    def write(self, data: bytes) -> None:
        if self.size + len(data) > limits.UNPACKED_BYTES:
            raise OverLimit(f"its text is over the limit of {limits.in_words(limits.UNPACKED_BYTES)}")
        self.size += self.file.write(data)
        self.in_a_line = not data.endswith(b"\n") if data else self.in_a_line

    def end_line(self) -> None:
        if self.in_a_line:
            self.write(b"\n")

    def write_lines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(f"{_LINE_ENDS.sub(chr(10), line).rstrip()}\n".encode(errors="replace"))

    def write_pages(self, part: Part, pages: Iterable[Iterable[str]]) -> None:
        for page in pages:
            part.pages.append(self.size)
            self.write_lines(page)

    @contextmanager
    def writing(self, part: Part) -> Iterator[None]:
        """Record where a part's text lies. One whose reading fails leaves none behind."""
        part.start = self.size
        try:
            yield
            self.end_line()
        except Exception:
            self.size = self.file.seek(part.start)
            self.in_a_line = False
            part.pages = []
            self.file.truncate()
            raise
        finally:
            part.end = self.size
