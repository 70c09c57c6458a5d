"""One connection between a caller and the warm process. Either side calls the other's marked functions over it.

A message is its length and then JSON. An empty one only shows that the warm process is still at work.

A connection begins with a greeting that every version can read: the installation, the settings, and the caller's time
zone and token. A process that is at work sends an empty message four times a second. An open file travels as its
descriptor.
"""

import json
import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

from afterchat.errors import AfterchatError
from afterchat.system import sockets
from afterchat.warm import codec, sides

_HEADER_BYTES = 4


class Broken(BaseException):
    """The other process is gone or hung. It is no `Exception`, so that no handler takes it for a call's own failure."""


class Failed(Exception):
    """A function failed in the other process, with an error that is none of ours."""


class Channel:
    def __init__(self, connection: socket.socket, side: sides.Side, keeps_waiting: Callable[[int], bool]) -> None:
        """`keeps_waiting` is asked each time that the socket's timeout passes in silence, with how often it has."""
        self.socket = connection
        self.side = side
        self.keeps_waiting = keeps_waiting
        # When the last message came, if this side has yet to send one in return.
        self.at_work_since: float | None = None
        self.after_the_answer: list[Callable[[], object]] = []
        self._sending = threading.Lock()

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call a function in the other process, and meanwhile answer its calls."""
        self._send_value("call", (name, args, kwargs))
        while True:
            kind, value = self.receive_value()
            if kind == "return":
                return value
            if kind == "return and wait":
                with suppress(Broken):
                    self.receive_value()
                return value
            if kind == "raise":
                raise value
            if kind == "not here":
                raise sides.NotHere
            if kind == "failed":
                raise Failed(value)
            self.answer(*value)

    def answer(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.after_the_answer.clear()
        try:
            result = sides.marked(self.side, name)(*args, **kwargs)
            self._send_value("return and wait" if self.after_the_answer else "return", result)
        except sides.NotHere:
            self._send_value("not here", None)
        except Exception as error:  # noqa: BLE001
            self._send_error(error)
        else:
            for work in self.after_the_answer:
                work()
            if self.after_the_answer:
                self._send_value("done", None)

    def _send_error(self, error: Exception) -> None:
        import traceback

        if self.side == "warm" and not isinstance(error, AfterchatError):
            import logging

            # The caller tries by itself, and may well succeed.
            logging.getLogger(__name__).error("A call failed", exc_info=error)
        try:
            self._send_value("raise", error)
        except TypeError:
            self._send_value("failed", "".join(traceback.format_exception(error)))

    def require_open(self) -> None:
        if sockets.is_closed_by_peer(self.socket):
            raise Broken

    def _send_value(self, kind: str, value: Any) -> None:
        """Send it. Any open file in it is handed over, and closed here."""
        files: list[IO[bytes]] = []
        try:
            self.send([kind, codec.encode(value, files)], [file.fileno() for file in files])
        finally:
            for file in files:
                file.close()

    def receive_value(self) -> tuple[str, Any]:
        (kind, value), descriptors = self.receive()
        try:
            return kind, codec.decode(value, descriptors)
        finally:
            for unused in descriptors:
                os.close(unused)

    def send(self, message: Any, descriptors: Sequence[int] = ()) -> None:
        body = json.dumps(message).encode()
        left = memoryview(len(body).to_bytes(_HEADER_BYTES) + body)
        with self._sending:
            self.at_work_since = None
            while left:
                sent = self._patiently(sockets.send, self.socket, left, descriptors)
                left, descriptors = left[sent:], ()

    def receive(self) -> tuple[Any, list[int]]:
        descriptors: list[int] = []
        size = 0
        while not size:
            size = int.from_bytes(self._read(_HEADER_BYTES, descriptors))
        message = json.loads(self._read(size, descriptors))
        self.at_work_since = time.monotonic()
        return message, descriptors

    def _read(self, size: int, descriptors: list[int]) -> bytearray:
        content = bytearray()
        while len(content) < size:
            piece, more = self._patiently(sockets.receive, self.socket, size - len(content))
            if not piece:
                raise Broken
            content += piece
            descriptors += more
        return content

    def _patiently(self, transfer: Callable[..., Any], *arguments: Any) -> Any:
        silences = 0
        while True:
            try:
                return transfer(*arguments)
            except TimeoutError:
                silences += 1
                if not self.keeps_waiting(silences):
                    raise Broken from None
            except OSError:
                raise Broken from None

    def show_life(self) -> None:
        """Send an empty message, unless that would mean waiting. Another thread than the call's does this."""
        if self._sending.acquire(blocking=False):
            with suppress(OSError):
                if self.at_work_since:
                    sockets.send_if_room(self.socket, bytes(_HEADER_BYTES))
            self._sending.release()
