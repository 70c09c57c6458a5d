"""Texts, archives and folders of any size, in the shapes that are most likely to cost too much."""

import gzip
import http.server
import io
import random
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

MB = 2**20


def filled(size: int, unit: str | Callable[[int], str], *, in_bytes: bool = True) -> str:
    pieces, length = [unit * (size // len(unit) + 1)] if isinstance(unit, str) else [], 0
    while callable(unit) and length < size:
        pieces.append(unit(len(pieces)))
        length += len(pieces[-1])
    return "".join(pieces).encode()[:size].decode(errors="ignore") if in_bytes else "".join(pieces)[:size]


def word(number: int) -> str:
    return "".join("bcdfghklmn"[int(digit)] + "aeo"[at % 3] for at, digit in enumerate(str(number * 7919 % 1_000_003)))


# KEY stands for the trial's project.
SHAPES: dict[str, str | Callable[[int], str]] = {
    "prose": lambda n: word(n % 5000) + (" " if n % 12 else ".\n"),
    "no word twice": lambda n: f"{word(n)}{n} ",
    "one word": "a",
    "camelCase": "aB",
    "capitals": "A",
    "underscores": "_",
    "newlines": lambda n: "\n" * 100_000 + "x",
    "spaces": lambda n: " " * 100_000 + "x",
    "short lines": "a\n",
    "refs": lambda n: f"KEY-N{n + 1} ",
    "false citations": lambda n: f"OTHER-F{n % 100 + 1}:a",
    "boxes": lambda n: f"- [ ] {word(n)}\n",
    "combining marks": "\u0301\u0316",
    "ligatures": "\ufdfa",
    "Han": lambda n: chr(0x4E00 + n * n % 19_997),
    "token starts": "eyJaaaaaaaaaaaa.-----BEGIN PRIVATE KEY-----\nAb: ",
}
MARKDOWN: dict[str, str | Callable[[int], str]] = {
    "quotes": "> ",
    "lists": "- ",
    "list items": "- a\n",
    "brackets": "[",
    "links": "[a](",
    "images": "![",
    "emphasis": "*a **a ",
    "backticks": lambda n: "`" * n + "a",
    "addresses": "http://a.b/",
    "at signs": "a@b.",
    "entities": "&#x",
    "a wide table": lambda n: ("a|" * 5000 + "\n" + "-|" * 5000 + "\n") if not n else "a\n",
    "definitions": lambda n: "[a]: http://a.b/" + "c" * 10_000 + "\n\n" if not n else "[a] ",
}


def zipped(members: int) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for number in range(members):
            archive.writestr(f"logs/{number}.txt", f"{word(number)}\n")
    return content.getvalue()


def zeros(size: int) -> bytes:
    """A tar.gz with one member."""
    member = tarfile.TarInfo("zeros")
    member.size = size
    return gzip.compress(member.tobuf()) + gzip.compress(bytes(MB)) * (size // MB + 1)


def noise(size: int) -> Iterator[bytes]:
    piece = random.Random(0).randbytes(MB)
    return (piece for _ in range(size // MB))


def markdown_folder(folder: Path, files: int, suffix: str = ".md") -> Path:
    folder.mkdir()
    for number in range(files):
        (folder / f"{number}{suffix}").write_text(f"# {word(number)}\n\nSee [[{number + 1}]].\n")
    return folder


def sheet_of(file: Path, rows: int, chars: int = 0) -> Path:
    with file.open("w") as out:
        out.write("title,description\n")
        out.writelines(f"{word(n)} {n},{filled(chars, f'{word(n)} ')}\n" for n in range(rows))
    return file


class Mock(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(302 if self.path == "/circle" else 200)
        self.send_header("Location", "/circle")
        self.end_headers()
        with suppress(OSError, ValueError):
            self.wfile.writelines(noise(int(self.path[1:])))

    def log_message(self, *_: Any) -> None:
        pass
