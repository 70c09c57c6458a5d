"""What a chat has been told, so that nothing is said twice. It holds refs, and nothing of a prompt.

Each fact is an empty file in the chat's folder. Only one of several hooks that run at once can make a file.
"""

import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal

from afterchat.warm import place

# A record that it was told; one that fitted a goal; a file that it was told of; and two marks without a name.
Kind = Literal["told", "goal", "file", "prompted", "timed-out"]
_KEPT_S = 30 * 86_400
_TIDIED_EVERY_S = 86_400


class Chat:
    """A subagent is a chat of its own, since it has its own context. One without an id remembers nothing."""

    def __init__(self, chat: str, subagent: str = "") -> None:
        self.folder: Path | None = None
        if chat:
            # Beside the lock, which is the one place that a local store, PostgreSQL and a server all have.
            lock = place.lock_file()
            plain = _plain(chat) + _plain(subagent)
            self.folder = lock.with_name("chats") / f"{plain}-{short(ascii([lock.name, chat, subagent]))}"

    def marked(self, kind: Kind) -> list[str]:
        with suppress(OSError):
            names = os.listdir(self.folder) if self.folder else []  # noqa: PTH208
            return [name.removeprefix(f"{kind}.") for name in names if name.startswith(f"{kind}.")]
        return []

    def mark(self, kind: Kind, name: str = "it") -> bool:
        """Return False if it was marked already. Where nothing can be written, all is new each time."""
        if not self.folder:
            return True
        try:
            if not self.folder.is_dir():
                _make(self.folder)
            os.close(os.open(self.folder / f"{kind}.{name}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            return False
        except OSError:
            pass
        return True

    def has_lately(self, kind: Kind, seconds: float) -> bool:
        """Whether it was marked within this time. An older mark is removed."""
        with suppress(OSError):
            if self.folder and _age_s(mark := self.folder / f"{kind}.it") < seconds:
                return True
            if self.folder:
                mark.unlink()
        return False

    def forget(self) -> None:
        if self.folder:
            _remove(self.folder)


def short(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def _plain(name: str) -> str:
    return "".join(letter for letter in name[-40:] if letter.isascii() and letter.isalnum())


def _make(folder: Path) -> None:
    for one in (folder.parent.parent, folder.parent, folder):
        one.mkdir(mode=0o700, parents=True, exist_ok=True)
    tidied = folder.with_name("tidied")
    if tidied.exists() and _age_s(tidied) < _TIDIED_EVERY_S:
        return
    tidied.touch()
    for other in folder.parent.iterdir():
        with suppress(OSError):
            if _age_s(other) > _KEPT_S:
                _remove(other)


def _age_s(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _remove(folder: Path) -> None:
    with suppress(OSError):
        for mark in folder.iterdir():
            mark.unlink(missing_ok=True)
        folder.rmdir()
