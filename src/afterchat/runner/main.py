"""Asking for jobs, and handing each to its workspace. Nothing is scheduled, and nothing is ever run twice."""

import logging
import platform
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from afterchat import __version__
from afterchat.errors import AfterchatError, Fault, Refused
from afterchat.runner import credential_files, executors, short_paths, unpushed_work
from afterchat.runner.link import Link
from afterchat.runner.machine import Machine
from afterchat.runner.workspace import Workspace, recorded
from afterchat.schemas.runners import Goodbye, Hello, Order, Orders, Poll, Spec, Welcome

logger = logging.getLogger(__name__)
_STOPPED = "Its runner was stopped. The workspace's files are kept, and its processes are not."


class Runner:
    def __init__(self, link: Link, machine: Machine) -> None:
        self.link, self.machine = link, machine
        self.workspaces: dict[str, Workspace] = {}
        # The server offers a job until it hears of it, so it must be told which are in hand.
        self.in_hand: set[int] = set()
        self.lock = threading.Lock()

    def run(self, once_welcome: Callable[[], object] | None = None) -> None:
        try:
            if welcome := self.link.call("hello", self._hello(), Welcome):
                if once_welcome:
                    once_welcome()
                    _announce(welcome, self.link.url, self.machine)
                self.clear_up(welcome.live)
                self._poll()
        except Exception:
            logger.exception("The runner failed")
            self.link.dismissal = Fault()
            self.link.stopping.set()

    def _hello(self) -> Hello:
        faults = executors.faults()
        faults |= {one: "its owner does not offer it" for one in faults if one not in self.machine.offered}
        return Hello(
            os=platform.system().replace("Darwin", "macOS"),
            architecture=platform.machine(),
            version=__version__,
            faults=faults,
            roots=list(map(str, self.machine.roots)),
            has_previews=True,
        )

    def _poll(self) -> None:
        while not self.link.stopping.is_set():
            got = self.link.call("poll", Poll(in_hand=[*self.in_hand]), Orders)
            with self.lock:
                if not got or self.link.stopping.is_set():
                    return
                for order in got.orders:
                    self._take(order)

    def _take(self, order: Order) -> None:
        self.in_hand.add(order.job)
        if order.kind == "rescue":
            self._rescue(order)
            return
        if not (workspace := self.workspaces.get(order.workspace.id)):
            workspace = self._workspace(order.workspace)
            self.workspaces[order.workspace.id] = workspace
        if order.kind == "close":
            del self.workspaces[order.workspace.id]
        if order.kind == "keep" and not workspace.closed.is_set():
            threading.Thread(target=unpushed_work.send, args=[workspace, order], daemon=True).start()
        else:
            workspace.take(order)

    def _workspace(self, spec: Spec) -> Workspace:
        return Workspace(spec, self.machine, self.link, self.in_hand.discard)

    def _rescue(self, order: Order) -> None:
        """Collect the work of a workspace that has ended, in another which has only the same files."""
        former = self.workspaces.get(order.workspace.id)
        bare = self._workspace(unpushed_work.bare(order.workspace))
        self.workspaces[order.workspace.id] = bare
        threading.Thread(target=unpushed_work.rescue, args=[former, bare, order], daemon=True).start()

    def tidy(self) -> None:
        """End the processes and remove the credentials that a crash has left. It needs no word from the server."""
        self.machine.take()
        for folder in self._folders():
            if spec := recorded(folder):
                executors.end_processes(spec)
            credential_files.clear(folder)

    def _folders(self) -> list[Path]:
        return [one for one in self.machine.folder.iterdir() if one.is_dir()]

    def clear_up(self, live: list[str]) -> None:
        """Remove the workspaces that the server does not know, or will not hear of, unless they hold work."""
        self.tidy()
        for folder in self._folders():
            if folder.name in live:
                continue
            if self._has_work(folder):
                short_paths.take_back(folder)
                logger.warning("%s was not deleted, as it may hold unpushed work. Remove it once that is safe.", folder)
                continue
            try:
                executors.remove(recorded(folder), folder)
            except Refused as error:
                logger.warning("%s.", error)

    def _has_work(self, folder: Path) -> bool:
        if spec := recorded(folder):
            return unpushed_work.has_work(self._workspace(unpushed_work.bare(spec)))
        return any(folder.glob("files/*"))

    def stop(self) -> None:
        with self.lock, ThreadPoolExecutor(8) as threads:
            self.link.stopping.set()
            for workspace in self.workspaces.values():
                threads.submit(workspace.stop, _STOPPED)
        if self.machine.is_ours():
            # Also of those that a killed runner has left, and that had no job since.
            with suppress(FileNotFoundError):
                for folder in self._folders():
                    short_paths.take_back(folder)
        with suppress(AfterchatError):
            self.link.once("goodbye", Goodbye(), Goodbye)


def _announce(welcome: Welcome, url: str, machine: Machine) -> None:
    logger.info("This is the runner %s (%s) of %s. Ctrl+C stops it.", welcome.name, welcome.ref, url)
    logger.info("Its roots: %s.", ", ".join(map(str, machine.roots)) or "none, since this start has no --root")
    if "native" in machine.offered:
        logger.info(
            "Its native commands have no sandbox: they have all the rights of this account, "
            "and --root does not confine them."
        )
    if welcome.version != __version__:
        logger.warning("The server is Afterchat %s, and this is %s. They work together.", welcome.version, __version__)
