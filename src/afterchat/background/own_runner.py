"""The runner of the server's own machine. It is a thread that calls the server as any other runner would."""

import logging
import threading
import uuid
from contextlib import suppress
from pathlib import Path

import httpx2
from filelock import FileLock, Timeout

from afterchat import config
from afterchat.errors import AfterchatError
from afterchat.ops import gateway
from afterchat.ops.workspaces import enrolment
from afterchat.runner.link import Link
from afterchat.runner.machine import Machine
from afterchat.runner.main import Runner

logger = logging.getLogger(__name__)
_RETRY_S = 2
# Others take the lock for an instant, to see whether anybody holds it.
_A_LOOK_S = 0.2


class OwnRunner:
    """The server's own runner. Of several servers on one data folder one has it, and another takes over at its end."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.folder = config.workspaces_folder()
        self.claim = FileLock(self.folder / "runner.lock", mode=0o600, timeout=_A_LOOK_S, thread_local=False)
        self.stopping, self.lock = threading.Event(), threading.Lock()
        self.runner: Runner | None = None

    def start(self) -> None:
        # The first try is made before any call is taken, so that none hears that there is no runner.
        try:
            self._enrol()
        except (OSError, AfterchatError) as error:
            logger.warning("There are no workspaces, since their runner cannot start: %s", error)
        else:
            threading.Thread(target=self._run, name="afterchat-runner", daemon=True).start()

    def _enrol(self) -> None:
        config.home().mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with self.lock, suppress(Timeout):
            if not self.stopping.is_set():
                self.claim.acquire()
                try:
                    with gateway.using_store():
                        token = enrolment.enrol_own(_identity(self.folder / "runner.id"))
                finally:
                    gateway.let_go()
                http = httpx2.Client(headers={"Host": "localhost"}, verify=False, trust_env=False)
                self.runner = Runner(Link(http, self.url, token), Machine(self.folder))

    def _run(self) -> None:
        while not self.runner and not self.stopping.wait(_RETRY_S):
            with suppress(OSError, AfterchatError):
                self._enrol()
        if self.runner:
            self.runner.run()
            if dismissal := self.runner.link.dismissal:
                logger.warning("There are no workspaces, since their runner has stopped: %s", dismissal)
                self.runner.stop()

    def stop(self) -> None:
        with self.lock:
            self.stopping.set()
        if self.runner:
            self.runner.stop()


def _identity(file: Path) -> uuid.UUID:
    with suppress(FileNotFoundError, ValueError):
        return uuid.UUID(file.read_text().strip())
    new = uuid.uuid4()
    file.write_text(f"{new}\n")
    return new
