"""A running helper, from the runner's side. Whatever is in the workspace could speak for it, so nothing is trusted."""

import json
import queue
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from afterchat.errors import NotFound, Refused, Unavailable
from afterchat.runner import helper, helper_commands, helper_files, helper_processes
from afterchat.runner.executors import Start

Said = dict[str, Any]
_ANSWER_S = 30
# The first start of a container may have to fetch its image.
_START_S = 15 * 60
_LEAVE_S = 5
_MOST_ERRORS = 2000


def _source() -> bytes:
    """One program that makes the helper's modules, each after those that it imports, and then runs the helper."""
    lines = []
    for module in (helper_processes, helper_files, helper_commands):
        name, text = module.__name__, Path(str(module.__file__)).read_bytes()
        lines.append(f"sys.modules[{name!r}] = part = type(sys)({name!r}); exec({text!r}, vars(part))")
    return "\n".join([*lines, f"exec({Path(helper.__file__).read_bytes()!r})"]).encode()


_SOURCE = _source()


class Pipe:
    def __init__(self, start: Start, on_event: Callable[[Said, bytes], None], on_end: Callable[[], None]) -> None:
        load = f"import sys; exec(sys.stdin.buffer.read({len(_SOURCE)}))"
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        try:
            command = [*start.command, "-I", "-S", "-X", "utf8", "-c", load]
            self.process = subprocess.Popen(command, cwd="/", env=start.environment, start_new_session=True, **pipes)
        except OSError as error:
            raise Refused(f"{start.command[0]} cannot be run: {error.strerror}") from None
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self.stdin: IO[bytes] = self.process.stdin
        self.on_event, self.on_end = on_event, on_end
        self.answers: queue.Queue[tuple[Said, bytes] | None] = queue.Queue()
        self.errors = b""
        self.ended = threading.Event()
        self.listener = threading.Thread(target=self._keep_errors, args=[self.process.stderr], daemon=True)
        self.listener.start()
        threading.Thread(target=self._read, args=[self.process.stdout], daemon=True).start()

    def load(self) -> None:
        try:
            self._exchange(_SOURCE, _START_S)
        except Unavailable:
            self.listener.join(1)
            said = " ".join(self.errors.decode(errors="replace").split())[-600:]
            raise Refused(said or "its first process ended without any output") from None

    def ask(self, do: str, data: bytes = b"", **asked: Any) -> tuple[Said, bytes]:
        """Send a request and wait for its answer. Call it from one thread at a time."""
        answer, data = self._exchange(helper.frame({"do": do, **asked}, data), _ANSWER_S)
        if "error" in answer:
            raise (NotFound if answer.get("is_missing") else Refused)(str(answer["error"])[:300])
        return answer, data

    def _kill_after(self, seconds: float) -> threading.Timer:
        timer = threading.Timer(seconds, self.process.kill)
        timer.daemon = True
        timer.start()
        return timer

    def _exchange(self, request: bytes, patience_s: float) -> tuple[Said, bytes]:
        timer = self._kill_after(patience_s)
        try:
            with suppress(OSError, ValueError, queue.Empty):
                self.stdin.write(request)
                self.stdin.flush()
                if answer := self.answers.get(timeout=patience_s):
                    return answer
        finally:
            timer.cancel()
        self.ended.set()
        raise Unavailable("the workspace's helper process has ended, or does not answer")

    def _read(self, stream: IO[bytes]) -> None:
        with stream, suppress(Exception):
            while len(head := stream.read(helper.HEADER.size)) == helper.HEADER.size:
                sizes = helper.HEADER.unpack(head)
                if max(sizes) > helper_files.PIECE:
                    break
                said, data = json.loads(stream.read(sizes[0])), stream.read(sizes[1])
                if "answer" not in said and "ready" not in said:
                    self.on_event(said, data)
                elif self.answers.empty():
                    self.answers.put((dict(said.get("answer", {})), data))
        self.ended.set()
        self.answers.put(None)
        self.on_end()

    def _keep_errors(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(_MOST_ERRORS):
                self.errors = (self.errors + line)[-_MOST_ERRORS:]

    def close(self) -> bool:
        """End the helper. Returns whether it ended in good order, and so has ended all that it started."""
        timer = self._kill_after(_LEAVE_S)
        with suppress(OSError, ValueError):
            self.stdin.close()
        self.process.wait()
        timer.cancel()
        return self.process.returncode == 0
