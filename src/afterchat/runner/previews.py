"""One request of a preview: passed to a server in the workspace, and its answer masked and reported."""

import io
import sys
import threading
from collections.abc import Callable
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from afterchat.content.masking import Masker
from afterchat.content.split_masking import SplitMasker
from afterchat.domain import limits
from afterchat.errors import Refused
from afterchat.runner import executors, preview_client
from afterchat.runner.pipe import Pipe
from afterchat.runner.spool import Spool
from afterchat.schemas.runners import Ending, Fetch, Order, Report, ResponseHead, Spec

_SOURCE = Path(preview_client.__file__).read_text()
# The shell's parent is the helper, whose Python is known to work.
_COMMAND = 'exec /proc/$PPID/exe -I -S -c "$AFTERCHAT_PREVIEW_CLIENT" {port}'
_GRACE_S = 5
_TOO_LARGE = f"its answer is over the limit of {limits.in_words(limits.PREVIEW_RESPONSE_BYTES)}"
_TOO_SLOW = f"its answer did not end within {limits.PREVIEW_S} s. A preview carries no streams"


class Fetching(Spool):
    """Keeps an answer whole, since it can be masked only once its chunks are joined."""

    def __init__(self, order: Order, secrets: list[bytes]) -> None:
        super().__init__(order.job, Masker([]))
        self.name = f"fetch-{order.job}"
        self.asked = Fetch.model_validate_json(order.text)
        self.secrets = secrets
        self.received = bytearray()

    def write(self, data: bytes) -> None:
        if len(self.received) <= limits.PREVIEW_RESPONSE_BYTES:
            self.received += data

    def start(self, spec: Spec, pipe: Pipe, report: Callable[[Report], bool], on_done: Callable[[], None]) -> None:
        """Start the request, and wait for it in a thread, so that the workspace's next job need not."""
        if sys.platform != "linux":
            raise Refused("only a runner on Linux can tell a workspace's servers from its machine's")
        # Cookies ignore ports. Its page could send the browser to a port of its own, beside the web app's.
        if executors.shares_machines_network(spec):
            raise Refused(
                "it shares its machine's network, where it could catch your sign-in cookie. "
                "Give workspaces a network of their own, and open the ports that they need"
            )
        unstarted, _ = pipe.ask(
            "run",
            self.asked.request,
            name=self.name,
            command=_COMMAND.format(port=self.asked.port),
            env={"AFTERCHAT_PREVIEW_CLIENT": _SOURCE},
            cwd=".",
            close_stdin=True,
            timeout_s=limits.PREVIEW_S,
            most_output=limits.PREVIEW_RESPONSE_BYTES,
        )
        if unstarted:
            raise Refused("the workspace can start no further process")
        threading.Thread(target=self._finish, args=[report, on_done], daemon=True).start()

    def _finish(self, report: Callable[[Report], bool], on_done: Callable[[], None]) -> None:
        self.has_ended.wait(limits.PREVIEW_S + _GRACE_S)
        try:
            said = Report(job=self.job, data=self._answer(), ending=Ending())
        except Refused as error:
            said = Report(job=self.job, ending=Ending(state="failed", detail=str(error)))
        report(said)
        on_done()

    def _answer(self) -> bytes:
        """A line with the `ResponseHead`, and then the body."""
        if len(self.received) > limits.PREVIEW_RESPONSE_BYTES:
            raise Refused(_TOO_LARGE)
        if not self.ending or self.ending.state == "timed_out":
            raise Refused(_TOO_SLOW)
        if self.ending.state != "exited" or self.ending.exit_code:
            last_line = self._masked(bytes(self.received)).rstrip().rpartition(b"\n")[2]
            raise Refused(last_line[-300:].decode(errors="replace") or self.ending.detail or "the request was killed")
        connection: Any = SimpleNamespace(makefile=lambda _: io.BytesIO(self.received))
        response = HTTPResponse(connection, method="HEAD" if self.asked.request.startswith(b"HEAD ") else None)
        try:
            response.begin()
            body = response.read()
            headers = [(name.lower(), self._masked_text(value)) for name, value in response.getheaders()]
            head = ResponseHead(status=response.status, headers=headers)
        except (HTTPException, ValueError, OverflowError, MemoryError):
            raise Refused("what listens there gave no whole answer in plain HTTP") from None
        if response.getheader("Content-Encoding", "identity").lower() != "identity":
            raise Refused("its answer is compressed, so no secret in it could be masked. Turn its compression off")
        return head.model_dump_json().encode() + b"\n" + self._masked(body)

    def _masked(self, data: bytes) -> bytes:
        masker = SplitMasker(self.secrets, wraps=False)
        return masker.feed(data) + masker.rest()

    def _masked_text(self, value: str) -> str:
        return " ".join(self._masked(value.encode("latin-1")).decode("latin-1").split())
