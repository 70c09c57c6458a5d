"""The runner's calls to its server. Each may be made again, so a broken one simply is."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

import httpx2
from pydantic import ValidationError

from afterchat import errors
from afterchat.errors import AfterchatError, Dismissed, Forbidden, Unauthorized, Unavailable
from afterchat.schemas import runners
from afterchat.schemas.runners import PATH, POLL_S, REPORT_BYTES, Message, Report, Taken

T = TypeVar("T", bound=Message)
logger = logging.getLogger(__name__)
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.05, 3
# A poll that a sleep has cut off must be given up before the server takes the runner for offline.
_PATIENCE_S = {"poll": 2 * POLL_S, "goodbye": 3}
_FRESH_S, _SLOW_BYTES_A_SECOND = 2 * POLL_S, 100_000
_USUAL_PATIENCE_S, _CONNECT_S = 45, 5


class Link:
    def __init__(self, http: httpx2.Client, url: str, token: str) -> None:
        self.http, self.url = http, url
        http.headers.update({"Authorization": f"Bearer {token}", runners.PROTOCOL_HEADER: runners.PROTOCOL})
        http.headers[runners.PROCESS_HEADER] = secrets.token_hex(16)
        self.stopping = threading.Event()
        # Why the server has told it to stop.
        self.dismissal: AfterchatError | None = None
        self.is_down = False

    def once(self, name: str, said: Message, gives: type[T]) -> T:
        timeout = httpx2.Timeout(_PATIENCE_S.get(name, _USUAL_PATIENCE_S), connect=_CONNECT_S)
        began = time.time()
        try:
            answer = self.http.post(self.url + PATH + name, content=said.model_dump_json(), timeout=timeout)
        except httpx2.HTTPError as error:
            why = (str(error).partition("] ")[2] or str(error) or "it does not answer").rstrip(".")
            advice = " For a private certificate, name its file in SSL_CERT_FILE." if "certificate" in why else ""
            if "wrong version" in why.lower():
                advice += " It may speak plain HTTP."
            raise Unavailable(f"{self.url} cannot be reached: {why}.{advice}") from None
        # Orders that have lain here through a sleep may have been given up. The server repeats those that stand.
        if name == "poll" and time.time() - began > _FRESH_S + len(answer.content) / _SLOW_BYTES_A_SECOND:
            raise Unavailable(f"{self.url} answered too late.")
        with suppress(ValidationError):
            if answer.is_success:
                return gives.model_validate_json(answer.content)
        raise self._failure(answer)

    def _failure(self, answer: httpx2.Response) -> AfterchatError:
        with suppress(ValueError, KeyError, TypeError):
            return errors.from_json(answer.json())
        return Unavailable(f"{self.url} answers {answer.status_code}, and does not look like an Afterchat server.")

    def call(self, name: str, said: Message, gives: type[T]) -> T | None:
        """Call the server until it answers. Returns None only if the runner stops first."""
        wait = _FIRST_WAIT_S
        while True:
            try:
                answer = self.once(name, said, gives)
            except (Dismissed, Unauthorized, Forbidden) as error:
                self.dismissal = self.dismissal or error
                self.stopping.set()
            except AfterchatError as error:
                if wait > 1 and not self.is_down:
                    self.is_down = True
                    logger.warning("%s Commands keep running, and the runner keeps trying.", error)
            else:
                if self.is_down and name != "report":
                    self.is_down = False
                    logger.info("The server is reached again.")
                return answer
            if self.stopping.wait(wait):
                return None
            wait = min(2 * wait, _LONGEST_WAIT_S)

    def report(self, said: Report) -> bool:
        """Send a job's output or ending. Returns whether the server wants more of this job."""
        starts = range(0, len(said.data) or 1, REPORT_BYTES)
        for at in starts:
            piece = Report(job=said.job, offset=said.offset + at, data=said.data[at : at + REPORT_BYTES])
            piece.ending = said.ending if at == starts[-1] else None
            taken = self.call("report", piece, Taken)
            if not (taken and taken.is_wanted):
                return False
        return True

    def bytes_for(self, job: int, size: int) -> Iterator[bytes]:
        try:
            with self.http.stream("POST", f"{self.url}{PATH}bytes/{job}", timeout=_USUAL_PATIENCE_S) as answer:
                if not answer.is_success:
                    answer.read()
                    raise self._failure(answer)
                yield from answer.iter_bytes(size)
        except httpx2.HTTPError:
            raise Unavailable("the connection to the server broke. Try again") from None
