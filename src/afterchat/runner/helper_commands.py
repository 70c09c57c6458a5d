"""A command that the helper has started, with pipes or with a terminal."""

from __future__ import annotations

import os
import select
import signal
import struct
import sys
import time
from contextlib import suppress

from afterchat.runner.helper_processes import processes

if sys.platform != "win32":  # The server imports this module there too.
    import fcntl
    import termios

ROWS, COLUMNS = 50, 160
_GRACE_S = 2
_LOOK_S = 0.05
# How long input waits for a command that has printed no prompt, and for one that is busy.
_SILENT_S, _BUSY_S = 1, 5
# So many lines of each input may be answers, and wait for their prompts. The rest is data.
_PACED_LINES = 8
# A terminal drops what is beyond 4,096 bytes of a line, and on macOS beyond 1,024.
_TYPED_BYTES = 1000
_MOST_ENDS = 100
# Places in the list that tcgetattr gives.
_INPUT_MODES, _LOCAL_MODES = 0, 3
_END = b"\x04"
_SIGNAL_KEYS = (b"\x03", b"\x1a", b"\x1c")
_WHERE_IS_THE_CURSOR = b"\x1b[6n"

TYPE_CHECKING = False
if TYPE_CHECKING:
    import subprocess
    from typing import IO, Any


class Command:
    def __init__(
        self, process: subprocess.Popen[bytes], stdin: IO[bytes], stdout: IO[bytes], asked: dict[str, Any]
    ) -> None:
        self.name: str = asked["name"]
        self.process, self.stdin, self.stdout = process, stdin, stdout
        self.deadline: float = time.monotonic() + asked["timeout_s"]
        self.most: int = asked["most_output"]
        self.printed = 0
        self.unsent = b""
        self.closes_stdin = False
        # When to try its input again, if that waits for something other than room.
        self.input_due = float("inf")
        self.why = ""
        for stream in (stdin, stdout):
            os.set_blocking(stream.fileno(), False)

    @property
    def is_running(self) -> bool:
        return self.process.returncode is None

    def signal(self, number: int) -> bool:
        try:
            os.killpg(self.process.pid, number)
        except OSError:
            return False
        return True

    def stop(self, why: str) -> None:
        self.signal(signal.SIGKILL if self.why else signal.SIGTERM)
        self.why = self.why or why
        self.deadline = time.monotonic() + _GRACE_S

    def read(self, most: int) -> bytes | None:
        """Read its output: None if there is none yet, and nothing at its end."""
        return self.stdout.read(most)

    def add_input(self, data: bytes) -> None:
        self.unsent += data

    def send_input(self) -> bool:
        """Send what it takes now. Returns whether more waits for room."""
        try:
            self.unsent = self.unsent[os.write(self.stdin.fileno(), self.unsent) :]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent, self.closes_stdin = b"", True
        if self.closes_stdin and not self.unsent:
            self.close_input()
        return bool(self.unsent)

    def close_input(self) -> None:
        self.unsent = b""
        self.stdin.close()


def open_terminal(*, echoes: bool) -> tuple[IO[bytes], IO[bytes]]:
    """Give a new terminal's two ends: the helper's, and the command's."""
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
    if not echoes:
        modes = termios.tcgetattr(theirs)
        modes[_LOCAL_MODES] &= ~termios.ECHO
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
    return open(ours, "r+b", buffering=0), open(theirs, "r+b", buffering=0)


def take_the_terminal() -> None:
    """Make standard input the controlling terminal, in the command's new session."""
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class TerminalCommand(Command):
    """Its input is typed as a person would: when it is waited for. A password prompt discards what came before it.

    `stdout` is the helper's end of the terminal. `stdin` is the command's end, which tells what is still unread.
    """

    def __init__(self, process: subprocess.Popen[bytes], ours: IO[bytes], theirs: IO[bytes], asked: dict[str, Any]):
        super().__init__(process, theirs, ours, asked)
        os.set_blocking(theirs.fileno(), True)  # The command shares that setting.
        self.typed_at = self.given_at = time.monotonic()
        self.printed_at = 0.0
        self.paced_lines = self.ends_typed = 0

    def signal(self, number: int) -> bool:
        # An interactive shell gives each of its jobs a group of its own.
        groups = {one.group for one in processes() if one.session == self.process.pid} - {self.process.pid}
        for group in groups:
            with suppress(OSError):
                os.killpg(group, number)
        return super().signal(number) or bool(groups)

    def read(self, most: int) -> bytes | None:
        data = b""
        while len(data) < most // 2:
            try:
                piece = self.stdout.read(most // 2)
            except OSError:  # That is how Linux says that the other end is closed.
                piece = b""
            if not piece:
                break
            data += piece
        if not data:
            return piece
        self.printed_at = time.monotonic()
        if _WHERE_IS_THE_CURSOR in data and not self.stdin.closed and not self._has(termios.ICANON):
            # A line editor waits for the answer. One that wants the size first moves as far as it can.
            self._type(b"\x1b[%d;%dR" % ((ROWS, COLUMNS) if b"999" in data else (1, 1)))
        return data

    def add_input(self, data: bytes) -> None:
        # The Enter key sends a carriage return, and menus take nothing else.
        keys = data.replace(b"\r\n", b"\r").replace(b"\n", b"\r")
        if keys.startswith(_SIGNAL_KEYS) and self._has(termios.ISIG):
            self.unsent = b""
            self._type(keys[:1])
            keys = keys[1:].lstrip(b"\r")
        self.unsent += keys
        self.paced_lines = _PACED_LINES
        self.given_at = time.monotonic()

    def send_input(self) -> bool:
        wants_an_end = self.closes_stdin and self.ends_typed < _MOST_ENDS
        if self.stdout.closed or not (self.unsent or wants_an_end):
            self.input_due = float("inf")
            return False
        is_paced = self.paced_lines > 0 or not self.unsent
        self.input_due = time.monotonic() + (_LOOK_S if is_paced else _LOOK_S / 50)
        if select.select([self.stdin], [], [], 0)[0] or (is_paced and not self._is_waiting()):
            return False
        if self.unsent:
            self._type_some(is_paced)
        else:
            # A terminal cannot be closed for input, so each reader gets its own end.
            self.ends_typed += self._type(_END)
        self.typed_at = time.monotonic()
        return False

    def _is_waiting(self) -> bool:
        now = time.monotonic()
        if now - max(self.typed_at, self.given_at) > _BUSY_S:
            return True
        if any(one.is_busy for one in processes() if one.session == self.process.pid):
            return False
        if not self.printed_at and not self.ends_typed:
            return now - self.typed_at > _SILENT_S / (1 if self.paced_lines == _PACED_LINES else 10)
        return now - self.printed_at > _LOOK_S or now - max(self.typed_at, self.given_at) > _SILENT_S

    def _type_some(self, is_paced: bool) -> None:
        keys = self.unsent[:_TYPED_BYTES]
        keys = keys[: (keys.find(b"\r") if is_paced else keys.rfind(b"\r")) + 1] or keys
        is_by_lines = self._has(termios.ICANON)
        keeps_returns = not self._has(termios.ICRNL, among=_INPUT_MODES)
        typed = self._type(keys.replace(b"\r", b"\n") if is_by_lines and keeps_returns else keys)
        self.unsent = self.unsent[typed:]
        self.paced_lines -= 1
        if is_by_lines and typed == _TYPED_BYTES and not keys.endswith((b"\r", _END)):
            # In the middle of a line, this hands over the part so far, and is itself not read.
            self._type(_END)

    def _has(self, mode: int, among: int = _LOCAL_MODES) -> bool:
        with suppress(termios.error):  # A terminal that was hung up has none.
            return bool(termios.tcgetattr(self.stdin)[among] & mode)
        return False

    def _type(self, keys: bytes) -> int:
        with suppress(OSError, ValueError):
            return os.write(self.stdout.fileno(), keys)
        return 0
