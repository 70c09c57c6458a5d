"""`afterchat mcp`: the process that a client on this machine starts for a chat, in the chat's folder.

It only passes each request on to `stdio.py`, which runs in the warm process, and does what that asks of this machine.
"""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import cache, partial
from types import ModuleType
from typing import Any

from afterchat import config
from afterchat.errors import AfterchatError, Unavailable
from afterchat.mcp import progress
from afterchat.mcp.requests import Chat, Request
from afterchat.system import liveness, streams
from afterchat.warm import client, sides

# These threads last, and so do their connections. Requests beyond them get a thread for themselves.
_LASTING_THREADS = 4
# Names the descriptor from which a chat that has started itself anew reads how it stood.
_STATE = "AFTERCHAT_CHAT_STATE"
_INTERNAL_ERROR = -32603


def serve(agent: str | None) -> None:
    client.is_a_chat = True
    _Session(agent).run()


@client.in_warm_process
def answer(request: Request) -> str | None:
    reply: str | None = _stdio().answer(request)
    return reply


@cache
def _stdio() -> ModuleType:
    with sides.loading:
        from afterchat.mcp import stdio

    return stdio


class _Session:
    def __init__(self, agent: str | None) -> None:
        self.chat = Chat(agent, os.getpid(), liveness.this_process())
        self.input = streams.input_to_wait_on()
        # Whatever else is printed must not reach the client.
        self.output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        # The client's `initialize`, in the protocols that have one.
        self.opening: str | None = None
        # By key: each request that has no answer yet, and its id.
        self.pending: dict[str, tuple[str, Any]] = {}
        self.unread = bytearray()
        self.lock = threading.RLock()
        self.threads = ThreadPoolExecutor(_LASTING_THREADS, thread_name_prefix="afterchat-chat")
        self.running = 0
        self.has_seen_the_store = False

    def run(self) -> None:
        self._go_on_from_before()
        for piece in streams.pieces_of(self.input, self.lock):
            self._read(piece)
        with self.lock:
            self._read(b"\n")
        self.threads.shutdown()

    def _read(self, piece: bytes) -> None:
        self.unread += piece
        if b"\n" in piece:
            self._take_lines()

    def _take_lines(self) -> None:
        while (end := self.unread.find(b"\n")) >= 0:
            line = self.unread[:end].decode(errors="surrogateescape")
            del self.unread[: end + 1]
            self._take(line, os.urandom(16).hex())

    def _take(self, line: str, key: str, *, is_resumed: bool = False) -> None:
        try:
            message = json.loads(line)
        except json.JSONDecodeError:
            return
        except (ValueError, RecursionError):  # The SDK says what is wrong with it.
            message = {"method": None, "id": None}
        if not isinstance(message, dict) or "method" not in message:
            return
        has_an_id = type(message.get("id")) in (str, int)
        # Some clients give a notification an id of null.
        if "id" not in message or (str(message["method"]).startswith("notifications/") and not has_an_id):
            self._take_notice(message)
            return
        is_opening = message["method"] == "initialize"
        is_extra = self.running >= _LASTING_THREADS
        # A resumed call's count would begin again, and progress may only increase.
        token = (
            progress.token_in(message.get("params")) if message["method"] == "tools/call" and not is_resumed else None
        )
        request = Request(self.chat, None if is_opening else self.opening, line, key, is_extra, token is not None)
        self.pending[key] = line, message["id"]
        self.running += 1
        if is_opening:
            # Its answer must come before that of any request that has not waited for it.
            if "result" in json.loads(self._answer(request, message["id"]) or "{}"):
                self.opening = line
        elif is_extra:
            threading.Thread(target=self._answer, args=[request, message["id"], token]).start()
        else:
            self.threads.submit(self._answer, request, message["id"], token)

    def _take_notice(self, message: dict[str, Any]) -> None:
        # The work goes on, since some clients cancel each call that has handed a job off. Only its answer is dropped.
        if message["method"] == "notifications/cancelled" and isinstance(params := message.get("params"), dict):
            self.pending = {key: one for key, one in self.pending.items() if one[1] != params.get("requestId")}

    def _answer(self, request: Request, request_id: Any, token: progress.Token | None = None) -> str | None:
        notify = partial(self._notify, request.key)
        try:
            with nullcontext() if token is None else progress.in_a_thread(request.key, token, notify):
                reply = self._reply(request)
        except Exception as error:  # noqa: BLE001
            if not isinstance(error, AfterchatError):
                sys.excepthook(type(error), error, error.__traceback__)
            why = (
                str(error)
                if isinstance(error, AfterchatError)
                else "The call failed with an internal error in Afterchat."
            )
            reply = json.dumps({"jsonrpc": "2.0", "id": request_id, "error": {"code": _INTERNAL_ERROR, "message": why}})
        with self.lock, suppress(OSError):
            self.running -= 1
            if self.pending.pop(request.key, None) and reply:
                self.output.write(reply.encode() + b"\n")
                self.output.flush()
        return reply

    def _notify(self, key: str, notification: bytes) -> None:
        with self.lock, suppress(OSError):
            # None may follow the answer, or a cancel.
            if key in self.pending:
                self.output.write(notification + b"\n")
                self.output.flush()

    def _reply(self, request: Request) -> str | None:
        self._require_the_store()
        try:
            return answer(request)
        except client.Outdated:
            self._start_anew()
            raise Unavailable("Afterchat is being upgraded, or its installation is broken. Try again.") from None

    def _require_the_store(self) -> None:
        """Refuse to begin an empty store in place of one that was moved or deleted during the chat."""
        if config.server_url() or config.database_url():
            return
        if os.path.lexists(config.home() / "afterchat.db"):
            self.has_seen_the_store = True
        elif self.has_seen_the_store:
            raise Unavailable(
                f"The store in {config.home()} is gone. Tell your user to put it back, or to restart this client."
            )

    def _start_anew(self) -> None:
        """Become the newly installed Afterchat, in the same process, so that the client and any claim keep it.

        The requests that have no answer yet are sent again with their keys. This returns only if it cannot be done.
        """
        import subprocess
        import tempfile

        program = [sys.executable, "-P", "-m", "afterchat", "mcp"]
        if subprocess.run([*program, "--help"], stdin=subprocess.DEVNULL, capture_output=True).returncode:
            return
        with self.lock, tempfile.TemporaryFile("w+") as state:
            lines = {key: line for key, (line, _) in self.pending.items()}
            json.dump({"opening": self.opening, "pending": lines, "unread": self.unread.hex()}, state)
            state.seek(0)
            os.set_inheritable(state.fileno(), True)
            os.dup2(self.output.fileno(), 1)
            # The settings that its options named are in the environment by now.
            environment = os.environ | {_STATE: str(state.fileno()), "AFTERCHAT_AGENT": self.chat.agent or ""}
            environment.pop("AFTERCHAT_SETTINGS", None)
            os.execve(sys.executable, program, environment)

    def _go_on_from_before(self) -> None:
        if descriptor := os.environ.pop(_STATE, None):
            with os.fdopen(int(descriptor)) as file, self.lock:
                state = json.load(file)
                self.opening, self.unread = state["opening"], bytearray.fromhex(state["unread"])
                for key, line in state["pending"].items():
                    self._take(line, key, is_resumed=True)
                self._take_lines()
