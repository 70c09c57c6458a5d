"""Asking for jobs, and handing each to its workspace. Nothing is scheduled, and nothing is ever run twice."""

import logging
import platform
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from afterchat import __version__
from afterchat.errors import Refused
from afterchat.runner import executors
from afterchat.runner.link import Link
from afterchat.runner.workspace import Workspace, recorded
from afterchat.schemas.runners import Goodbye, Hello, Orders, Poll, Welcome

logger = logging.getLogger(__name__)
_STOPPED = "Its runner was stopped. The workspace's files are kept, and its processes are not."


class Runner:
    def __init__(self, link: Link, folder: Path) -> None:
        self.link, self.folder = link, folder
        self.workspaces: dict[str, Workspace] = {}
        # The server offers a job until it hears of it, so it must be told which are in hand.
        self.in_hand: set[int] = set()
        self.lock = threading.Lock()

    def run(self) -> None:
        about = {"os": platform.system(), "architecture": platform.machine(), "version": __version__}
        if not (welcome := self.link.call("hello", Hello(**about, faults=executors.faults()))):
            return
        self._clear_up(Welcome.model_validate_json(welcome).live)
        while not self.link.stopping.is_set() and (answer := self.link.call("poll", Poll(in_hand=list(self.in_hand)))):
            with self.lock:
                for order in () if self.link.stopping.is_set() else Orders.model_validate_json(answer).orders:
                    self.in_hand.add(order.job)
                    if (spec := order.workspace).id not in self.workspaces:
                        self.workspaces[spec.id] = Workspace(
                            spec, self.folder / spec.id, self.link, self.in_hand.discard
                        )
                    (self.workspaces.pop if order.kind == "close" else self.workspaces.__getitem__)(spec.id).take(order)

    def _clear_up(self, live: list[str]) -> None:
        """After a crash, and of what has ended while the runner was away."""
        for folder in (one for one in self.folder.iterdir() if one.is_dir()):
            if spec := recorded(folder):
                executors.end_processes(spec)
            try:
                if folder.name not in live:
                    executors.remove(spec, folder)
            except Refused as error:
                logger.warning("%s.", error)

    def stop(self) -> None:
        with self.lock, ThreadPoolExecutor(8) as threads:
            self.link.stopping.set()
            for workspace in self.workspaces.values():
                threads.submit(workspace.stop, _STOPPED)
        with suppress(RuntimeError):
            self.link.call("goodbye", Goodbye())
