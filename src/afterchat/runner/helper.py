"""The one process that stays inside a workspace. It gets commands and secrets over a pipe, which leaves no trace.

Its source, with that of the `helper_` modules, is sent down that pipe to whichever Python 3.8 or later is there. So
they may use only the standard library.
It has one thread, so that it still answers when no further process or thread may be made.
"""

from __future__ import annotations

import json
import os
import selectors
import signal
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from afterchat.runner.helper_commands import Command, TerminalCommand, open_terminal, take_the_terminal
from afterchat.runner.helper_files import PIECE, Changed, Draft, Unusable, read, take_back, within, without
from afterchat.runner.helper_processes import processes

if sys.platform != "win32":  # The server imports this module there too.
    import resource

HEADER = struct.Struct(">II")
_SLOWED_FROM = 8 * 1024**2
_SET_NAME, _SET_CHILD_SUBREAPER = 15, 36
# The command is in no argument, so no other user can read it, and `pkill -f` does not hit the shell that runs it.
_SHELL = 'eval "unset AFTERCHAT_COMMAND; $AFTERCHAT_COMMAND"'

TYPE_CHECKING = False  # Importing these would add a third to a sandbox's start.
if TYPE_CHECKING:
    from typing import Any

    Said = dict[str, Any]


def frame(said: Said, data: bytes = b"") -> bytes:
    encoded = json.dumps(said).encode()
    return HEADER.pack(len(encoded), len(data)) + encoded + data


def _send(said: Said, data: bytes = b"") -> None:
    sys.stdout.buffer.write(frame(said, data))
    sys.stdout.buffer.flush()


def _read_exactly(size: int) -> bytes:
    """Read from standard input, unbuffered, or a request could wait in a buffer that the selector cannot see."""
    data = bytearray()
    while len(data) < size:
        if not (piece := os.read(0, size - len(data))):
            raise EOFError
        data += piece
    return bytes(data)


class Helper:
    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        # Those that run, or that have left processes in their group.
        self.commands: dict[str, Command] = {}
        # With the secret, where the file lies among the user's own.
        self.secret_files: dict[str, bytes] = {}
        self.top = self.home = self.cleared = ""
        self.draft = Draft()
        self.environment = dict(os.environ)

    def serve(self) -> None:
        woken, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker)
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        self.selector.register(woken, selectors.EVENT_READ, partial(self.reap, woken))
        self.selector.register(0, selectors.EVENT_READ, self.answer)
        _send({"ready": True})
        while True:
            running = [one for one in self.commands.values() if one.is_running]
            for command in (one for one in running if one.deadline <= time.monotonic()):
                command.stop("timed_out")
            for command in (one for one in running if one.input_due <= time.monotonic()):
                self.write_stdin(command)
            due = min((min(one.deadline, one.input_due) for one in running), default=time.monotonic() + 3600)
            for key, _ in self.selector.select(max(due - time.monotonic(), 0)):
                if self.selector.get_map().get(key.fd) is key:
                    key.data()

    def answer(self) -> None:
        sizes = HEADER.unpack(_read_exactly(HEADER.size))
        asked, data = json.loads(_read_exactly(sizes[0])), _read_exactly(sizes[1])
        action: Callable[[Said, bytes], tuple[Said, bytes]] = getattr(self, "do_" + asked["do"])
        try:
            answer, data = action(asked, data)
        except (OSError, ValueError, Unusable) as error:
            why = getattr(error, "strerror", None) or str(error)
            answer, data = {"error": why, "is_missing": isinstance(error, FileNotFoundError)}, b""
        _send({"answer": answer}, data)

    def do_start(self, asked: Said, data: bytes) -> tuple[Said, bytes]:
        self.top = os.path.realpath(asked["top"])
        self.home = os.path.realpath(asked["home"])
        self.cleared = asked["cleared"]
        if not asked["is_users_home"]:
            self.environment["PATH"] = f"{self.home}/.local/bin:{os.environ.get('PATH', os.defpath)}"
        self.environment.update(asked["env"])
        if os.getpid() != 1:
            _prctl(_SET_CHILD_SUBREAPER, 1)
        if asked["most_processes"]:
            _lower_limit("RLIMIT_NPROC", asked["most_processes"])
        for file in asked["files"]:
            try:
                self.place(file)
            except (OSError, Unusable):
                # Later, a command may have put a folder in its place, which must not lock the work away.
                if asked["is_new"]:
                    raise
        return {"is_limited": _has_limits()}, b""

    def resolve(self, given: str) -> str:
        """The real path within the workspace's folder. A user's folder may be named from their home."""
        return within(self.top, self.home + given[1:] if (given + "/").startswith("~/") else given)

    def place(self, file: Said) -> None:
        given = file["path"]
        path = within(self.home, given[2:]) if given.startswith("~/") else within(self.top, given)
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        with suppress(FileNotFoundError):
            if not file["is_among_users"]:
                os.unlink(path)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            self.secret_files[path] = bytes.fromhex(file["hex"]) if file["is_among_users"] else b""
            stream.write(bytes.fromhex(file["hex"]))
        os.chmod(path, file["mode"])

    def do_run(self, asked: Said, data: bytes) -> tuple[Said, bytes]:
        import subprocess

        folder = self.resolve(asked["cwd"])
        if not os.path.isdir(folder):
            raise Unusable("it is not a folder")
        bash = next((one for one in ("/bin/bash", "/usr/bin/bash") if os.path.exists(one)), "/bin/sh")
        most, has_terminal = asked.get("most_file_bytes"), asked.get("tty", False)
        ends = None
        try:
            # Input that is given in advance may hold a password, and cannot know when its prompt comes.
            ends = open_terminal(echoes=not data) if has_terminal else None
            process = subprocess.Popen(
                [bash, "-c", _SHELL, os.path.basename(bash)],
                cwd=folder,
                env={**self.environment, "PWD": folder, **asked["env"], "AFTERCHAT_COMMAND": asked["command"]},
                stdin=ends[1] if ends else subprocess.PIPE,
                stdout=ends[1] if ends else subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,
                preexec_fn=partial(_prepare, has_terminal, most) if has_terminal or most else None,
            )
        except OSError as error:
            for end in ends or ():
                end.close()
            if isinstance(error, BlockingIOError):
                return {"crowded_by": list(self.commands)}, b""
            return {"unstarted": error.strerror}, b""
        if ends:
            command: Command = TerminalCommand(process, *ends, asked)
        else:
            assert process.stdin and process.stdout
            command = Command(process, process.stdin, process.stdout, asked)
        self.commands[command.name] = command
        self.selector.register(command.stdout, selectors.EVENT_READ, partial(self.read_output, command))
        self.write_stdin(command, data, asked["close_stdin"])
        return {}, b""

    def do_control(self, asked: Said, data: bytes) -> tuple[Said, bytes]:
        command = self.commands.get(asked["name"])
        if command and asked["cancel"]:
            command.stop("cancelled") if command.is_running else command.signal(signal.SIGKILL)
        elif not asked["cancel"]:
            if not command or command.stdin.closed or command.closes_stdin:
                raise Unusable("its input is closed")
            if len(command.unsent) > 4 * PIECE:
                raise Unusable("it has not read what was sent before")
            self.write_stdin(command, data, asked["close_stdin"])
        return {"had_processes": bool(command)}, b""

    def do_read(self, asked: Said, data: bytes) -> tuple[Said, bytes]:
        path = self.resolve(asked["path"])
        about, piece = read(path, asked["offset"])
        return {"path": os.path.relpath(path, self.top), **about}, piece

    def do_write(self, asked: Said, data: bytes) -> tuple[Said, bytes]:
        """Write one piece. An edit names the digest that the file must still have."""
        path = self.resolve(asked["path"])
        if os.path.isdir(path):
            raise Unusable("it is a folder. Name a file in it")
        was_there = os.path.exists(path)
        try:
            if asked["is_first"]:
                self.draft.begin(path)
            size = self.draft.add(data)
            if asked["is_last"] and "if_digest" in asked:
                self.draft.replace_if_unchanged(path, asked["if_digest"])
            elif asked["is_last"]:
                self.draft.replace(path)
        except Changed:
            self.draft.drop()
            return {"has_changed": True}, b""
        except (OSError, Unusable):
            self.draft.drop()
            raise
        return {"path": os.path.relpath(path, self.top), "size": size, "replaced": was_there}, b""

    def write_stdin(self, command: Command, data: bytes = b"", closes: bool = False) -> None:
        if data:
            command.add_input(data)
        command.closes_stdin |= closes
        with suppress(KeyError):
            self.selector.unregister(command.stdin)
        if command.send_input():
            self.selector.register(command.stdin, selectors.EVENT_WRITE, partial(self.write_stdin, command))

    def read_output(self, command: Command) -> None:
        """Send on a command's output. After it has ended, that is dropped, or a background process would block."""
        if (data := command.read(PIECE)) == b"":
            self.selector.unregister(command.stdout)
            command.stdout.close()
        elif data:
            command.printed += len(data)
            if command.is_running:
                _send({"output": command.name}, data)
                if command.printed > command.most and not command.why:
                    command.stop("too_much")
            if command.printed > _SLOWED_FROM:
                time.sleep(0.001)

    def reap(self, woken: int) -> None:
        os.read(woken, 4096)
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                for command in (one for one in self.commands.values() if one.process.pid == ended[0]):
                    status = ended[1]
                    self.end(command, os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status))
        self.commands = {name: one for name, one in self.commands.items() if one.is_running or one.signal(0)}

    def end(self, command: Command, exit_code: int) -> None:
        """Report a command's exit, without waiting for the end of its output, which a server may hold open."""
        if not command.is_running:
            return
        if command.why:
            command.signal(signal.SIGKILL)
        if not command.stdout.closed:
            self.read_output(command)
        if not command.stdin.closed:
            with suppress(KeyError):
                self.selector.unregister(command.stdin)
            command.close_input()
        command.process.returncode = exit_code
        _send({"ended": command.name, "exit_code": exit_code, "why": command.why})

    def leave_nothing(self) -> None:
        for command in self.commands.values():
            command.signal(signal.SIGKILL)
        self.draft.drop()
        for path, secret in self.secret_files.items():
            with suppress(OSError):
                take_back(path, partial(without, secret)) if secret else os.unlink(path)
        with suppress(OSError):
            if self.secret_files:
                os.close(os.open(self.cleared, os.O_CREAT | os.O_EXCL, 0o600))
        # Where this is not the first process of a namespace, whose end is the end of all. Orphans keep coming to it.
        with suppress(OSError):
            while os.getpid() != 1 and (children := _children()):
                for pid in children:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


def _children() -> list[int]:
    return [one.pid for one in processes() if one.parent == os.getpid()]


def _prepare(has_terminal: bool, most_file_bytes: int | None) -> None:
    """Prepare a command's own process, before it becomes the shell."""
    if has_terminal:
        take_the_terminal()
        # Or the shell's end would kill what it has started, even with nohup, which by then has hardly begun.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if most_file_bytes:
        _lower_limit("RLIMIT_FSIZE", most_file_bytes)


def _prctl(option: int, value: int | bytes) -> None:
    with suppress(ImportError, AttributeError, OSError):
        import ctypes

        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def _lower_limit(name: str, most: int) -> None:
    """Lower a soft limit, and the hard one too, so that no command can raise it."""
    which = getattr(resource, name)
    hard = resource.getrlimit(which)[1]
    most = most if hard == resource.RLIM_INFINITY else min(most, hard)
    resource.setrlimit(which, (most, most))


def _has_limits() -> bool:
    for path in ("/sys/fs/cgroup/pids.max", "/sys/fs/cgroup/pids/pids.max"):
        with suppress(OSError), open(path) as file:
            return file.read().strip().isdigit()
    return False


def main() -> None:
    # So that `pkill python` in a workspace spares it.
    try:
        with open("/proc/self/comm", "w") as name:
            name.write("afterchat")
    except OSError:
        _prctl(_SET_NAME, b"afterchat")
    helper = Helper()
    try:
        with suppress(EOFError, BrokenPipeError):
            helper.serve()
    finally:
        helper.leave_nothing()
    os._exit(0)


if __name__ == "__main__":
    main()
