"""A caller's side: finding or starting the warm process, and giving it up when it does not answer."""

import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, cast

from afterchat import config
from afterchat.errors import AfterchatError
from afterchat.system import confinement, liveness, sockets
from afterchat.warm import place, sameness, sides
from afterchat.warm.channel import Broken, Channel, Failed
from afterchat.warm.sides import NotHere, P, T

# A process that is at work shows life four times a second. One that is silent and uses the CPU is given longer.
SILENCE_S, _MOST_SILENCES = 1, 8
_ATTEMPTS = 5
# For a process that is ending to close its socket.
_ENDING_S = 0.02
# For another caller, which has the lock, to begin listening.
_START_S = 0.25
_LONGEST_LOG = 1024 * 1024
_KEPT_CONNECTIONS = 2


class Outdated(Exception):
    """Afterchat was upgraded under this process, which can no longer load its own code."""


_idle: list[tuple[dict[str, Any], Channel]] = []
_idle_lock = threading.Lock()
# Set by a process that lasts, and can start itself anew.
is_a_chat = False


def in_warm_process(function: Callable[P, T]) -> Callable[P, T]:
    """Run it in the warm process, or here if that fails. So it may run twice, and a write in it needs a key."""
    name = sides.mark("warm", function)

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        with suppress(NotHere):
            return cast(T, _call(name, args, kwargs))
        return function(*args, **kwargs)

    return run


def _call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call a function in the warm process. Raise NotHere if the caller must run it itself."""
    if not (sockets.ARE_THERE and config.uses_warm_process()) or sameness.names_a_relative_file():
        raise NotHere
    # A wrong value is for the caller to report, since nobody reads the log.
    config.warm_idle_s()
    try:
        hello = greeting()
    except (AfterchatError, OSError):  # A wrong setting is reported by what needs it.
        raise NotHere from None
    for attempt in range(_ATTEMPTS):
        time.sleep(attempt * _ENDING_S)
        with suppress(Broken):
            return _call_over(_idle_channel(hello) or _connect(hello), hello, name, args, kwargs)
    raise NotHere


def _call_over(channel: Channel, hello: dict[str, Any], name: str, args: tuple[Any, ...], kwargs: Any) -> Any:
    is_usable = False
    try:
        result = channel.call(name, args, kwargs)
        is_usable = True
    except (AfterchatError, NotHere):
        is_usable = True
        raise
    except (Failed, OSError, TypeError):
        # If the fault is not the warm process's own, it happens again here, and is reported in full.
        raise NotHere from None
    finally:
        with _idle_lock:
            if is_usable and len(_idle) < _KEPT_CONNECTIONS:
                _idle.append((hello, channel))
            else:
                channel.socket.close()
    return result


def greeting() -> dict[str, Any]:
    """Give a connection's first message. Each version must be able to read that of any other."""
    return {
        "code": sameness.code(),
        "settings": sameness.settings(),
        "variables": config.of_this_caller(),
        "confinement": confinement.degree(),
        "chat": os.getpid() if is_a_chat else None,
    }


def _idle_channel(hello: dict[str, Any]) -> Channel | None:
    with _idle_lock:
        while _idle:
            its_hello, channel = _idle.pop()
            if its_hello == hello:
                return channel
            channel.socket.close()
    return None


def disconnect() -> None:
    with _idle_lock:
        while _idle:
            _idle.pop()[1].socket.close()


def _connect(hello: dict[str, Any]) -> Channel:
    verdict = None
    with suppress(OSError):
        channel, answer = greet(hello, may_start=True)
        verdict = answer["verdict"]
        if verdict == "welcome":
            return channel
        channel.socket.close()
    if is_a_chat and sameness.code_on_disk() != hello["code"]:
        raise Outdated
    raise Broken if verdict == "giving way" else NotHere


def greet(hello: dict[str, Any], *, may_start: bool) -> tuple[Channel, dict[str, Any]]:
    """Connect, and give the warm process's answer to the greeting. Raise OSError if there is none within reach."""
    lock = place.open_lock()
    try:
        connection, is_new = _open_socket(str(place.socket_path(lock)), may_start=may_start)
        channel = Channel(connection, "caller", _HangCheck(may_kill=may_start).keeps_waiting)
        try:
            channel.send(hello, [lock])
            return channel, channel.receive()[0]
        except Broken:
            connection.close()
            if is_new or _is_a_hung_server():
                raise ConnectionError("it does not answer") from None
            raise
    finally:
        os.close(lock)


def _open_socket(path: str, *, may_start: bool) -> tuple[socket.socket, bool]:
    """Connect, and say whether the process was started for this."""
    deadline = time.monotonic() + _START_S
    is_new = False
    while True:
        connection = sockets.new()
        connection.settimeout(SILENCE_S)
        try:
            connection.connect(path)
        except OSError as error:
            connection.close()
            is_missing = isinstance(error, FileNotFoundError | ConnectionRefusedError)
            if not (is_missing and may_start) or is_new or time.monotonic() > deadline:
                raise
        else:
            return connection, is_new
        is_new = _start()
        if not is_new:
            time.sleep(0.005)


def _start() -> bool:
    """Start the warm process, unless another has the lock. It is handed the lock and the socket as its streams."""
    import subprocess

    from afterchat.system import processes

    with os.fdopen(place.open_lock(), "rb+") as lock:
        if not (listener := place.take(lock.fileno())):
            return False
        with listener, os.fdopen(_open_log(), "ab") as log:
            command = [sys.executable, "-P", "-m", "afterchat.cli.warm_process"]
            streams = {"stdin": listener, "stdout": lock, "stderr": log}
            process: subprocess.Popen[bytes] = processes.apart(command, cwd="/", env=sameness.environment(), **streams)
    threading.Thread(target=process.wait, daemon=True).start()
    return True


def _open_log() -> int:
    log = os.open(place.log_file(), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    if os.fstat(log).st_size > _LONGEST_LOG:
        os.ftruncate(log, 0)
    return log


def _is_a_hung_server() -> bool:
    holder = place.holder()
    return bool(holder and holder.is_server)


class _HangCheck:
    """Decides whether a silent process is hung. A hung one is killed, since it may hold the writers' lock."""

    def __init__(self, *, may_kill: bool) -> None:
        self.may_kill = may_kill
        self.holder: place.Holder | None = None

    def keeps_waiting(self, silences: int) -> bool:
        if silences == 1:
            self.holder = place.holder()
        if not self.holder:  # It is still starting, or it cannot be seen from here.
            return silences < _MOST_SILENCES // 2
        if silences < _MOST_SILENCES and liveness.is_busy(self.holder.pid):
            return True
        if self.may_kill and not self.holder.is_server:
            liveness.end(self.holder.process, patience_s=0)
        return False
