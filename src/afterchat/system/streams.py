"""The standard streams, and the terminal."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO, TextIO

_PASTE_S = 0.3
_PIECE = 256 * 1024
_LONGEST_TYPED = 4096 if sys.platform == "linux" else 1024


def prepare() -> None:
    for name in ("stdin", "stdout", "stderr"):
        if not getattr(sys, name):  # The caller has closed it.
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: PTH123, SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A script must get the text as it is, whatever the locale. A terminal gets what it can show.
            as_it_is = {} if stream.isatty() else {"encoding": "utf-8", "newline": "\n"}
            # That only says that no locale is set. Click, which prints for most commands, takes it for UTF-8 too.
            if stream.encoding == "ascii":
                as_it_is["encoding"] = "utf-8"
            stream.reconfigure(errors="backslashreplace", **as_it_is)  # type: ignore[arg-type]
    # Windows calls NUL a terminal, and a question there would never be answered.
    if sys.platform == "win32" and sys.stdin and sys.stdin.isatty() and not _is_a_console(sys.stdin):
        reading, writing = os.pipe()
        os.close(writing)
        sys.stdin = os.fdopen(reading, encoding="utf-8")


def _is_a_console(stream: TextIO) -> bool:
    return not isinstance(getattr(stream.buffer, "raw", None), io.FileIO) or "PYTHONLEGACYWINDOWSSTDIO" in os.environ


def input_to_wait_on() -> BinaryIO:
    """Standard input, for a thread that reads it while others work.

    On Windows all else that looks at a pipe waits for a read to end, and loading numpy looks at standard input.
    """
    if sys.platform == "win32":
        import msvcrt

        import win32api

        private, nothing = os.dup(0), os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        win32api.SetStdHandle(win32api.STD_INPUT_HANDLE, msvcrt.get_osfhandle(0))
        return os.fdopen(private, "rb", closefd=False)
    return sys.stdin.buffer


def pieces_of(stream: BinaryIO, lock: AbstractContextManager[object]) -> Iterator[bytes]:
    """Yield what arrives, with the lock held. Whoever else has the lock knows that nothing is read and not yet yielded.

    Windows cannot wait for a pipe without reading it, so there the lock is taken only after the read.
    """
    while True:
        if sys.platform == "win32":
            piece = os.read(stream.fileno(), _PIECE)
        else:
            import select

            select.select([stream], [], [])
        with lock:
            if sys.platform != "win32":
                piece = os.read(stream.fileno(), _PIECE)
            if not piece:
                return
            yield piece


def terminal() -> TextIO:
    """Open the terminal, whatever standard input is, or raise OSError."""
    return open("CON" if sys.platform == "win32" else "/dev/tty")  # noqa: PTH123


@contextmanager
def keys_unseen() -> Iterator[Callable[[], str]]:
    """Turn the terminal's echo off, and give a function that returns the lines typed since, or Ctrl+D."""
    if sys.platform == "win32":
        yield str
    else:
        import select
        import termios

        def typed() -> str:
            if not select.select([0], [], [], 0)[0]:
                return ""
            return os.read(0, _PIECE).decode(errors="replace") or "\x04"

        usual, quiet = termios.tcgetattr(0), termios.tcgetattr(0)
        try:
            quiet[3] &= ~termios.ECHO
            termios.tcsetattr(0, termios.TCSANOW, quiet)
            yield typed
        finally:
            termios.tcsetattr(0, termios.TCSAFLUSH, usual)


def typed_unseen(prompt: str, most: int) -> bytes | None:
    """Read a secret without echo, with the further lines of a paste, which a usual prompt would drop unseen.

    None if the terminal may have cut a line.
    """
    if sys.platform == "win32":
        import getpass
        import msvcrt
        import time

        secret = getpass.getpass(prompt, sys.stderr) + "\n"
        time.sleep(_PASTE_S)
        while msvcrt.kbhit():
            secret += msvcrt.getwch().replace("\r", "\n")
        return secret.encode(errors="replace")
    else:  # noqa: RET505  mypy skips the other system's branch only so.
        import select
        import termios

        usual, quiet = termios.tcgetattr(0), termios.tcgetattr(0)
        try:
            quiet[3] &= ~termios.ECHO
            termios.tcsetattr(0, termios.TCSANOW, quiet)
            print(prompt, end="", file=sys.stderr, flush=True)
            secret = os.read(0, most)
            if len(secret) >= _LONGEST_TYPED:
                return None
            quiet[3] &= ~termios.ICANON
            termios.tcsetattr(0, termios.TCSANOW, quiet)
            while select.select([0], [], [], _PASTE_S)[0] and (more := os.read(0, most)):
                secret += more
            return secret
        finally:
            termios.tcsetattr(0, termios.TCSAFLUSH, usual)
            print(file=sys.stderr)
