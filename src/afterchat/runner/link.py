"""The runner's calls to its server. Each may be made again, so a broken one simply is."""

import logging
import threading
from collections.abc import Iterator
from contextlib import suppress

import httpx2
from pydantic import BaseModel

from afterchat import errors
from afterchat.errors import Unavailable
from afterchat.schemas.runners import PATH, POLL_S, Report, Taken

logger = logging.getLogger(__name__)
_LONGEST_WAIT_S = 5


class Link:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self.stopping = threading.Event()
        self.http = httpx2.Client(
            base_url=url + PATH,
            headers=headers,
            timeout=POLL_S + 40,
            verify=url.startswith("https:"),
            trust_env=False,
            limits=httpx2.Limits(max_connections=None),
        )

    def call(self, name: str, said: BaseModel) -> bytes | None:
        """None only if the runner stops first."""
        wait, body = 0.05, said.model_dump_json()
        while True:
            with suppress(httpx2.HTTPError):
                if (answer := self.http.post(name, content=body)).is_success:
                    return answer.content
                if wait >= _LONGEST_WAIT_S:
                    logger.warning("The server answers the runner's %s with %s", name, answer.status_code)
            if self.stopping.wait(wait):
                return None
            wait = min(2 * wait, _LONGEST_WAIT_S)

    def report(self, said: Report) -> bool:
        """Whether the server wants more of this job."""
        return bool((answer := self.call("report", said)) and Taken.model_validate_json(answer).is_wanted)

    def bytes_for(self, job: int, size: int) -> Iterator[bytes]:
        try:
            with self.http.stream("POST", f"bytes/{job}") as answer:
                if not answer.is_success:
                    answer.read()
                    raise errors.from_json(answer.json())
                yield from answer.iter_bytes(size)
        except (httpx2.HTTPError, ValueError):
            raise Unavailable("the connection to the server broke. Try again") from None
