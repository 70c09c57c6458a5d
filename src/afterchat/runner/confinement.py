"""What is put around a sandbox or a container once its helper runs, and before any command does."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from afterchat.errors import Refused
from afterchat.runner import cgroups, executors
from afterchat.runner.disk_use import DiskUse
from afterchat.runner.network import Network
from afterchat.runner.pipe import Pipe
from afterchat.runner.watchdog import Watchdog
from afterchat.schemas.runners import Spec

_OUT_OF_REACH = (
    "the runner cannot enter this engine's containers. Use podman on Linux, or allow the engine's own network, which "
    "may reach the machine's services, with AFTERCHAT_CONTAINER_OPTIONS='--network bridge'"
)
_UNLIMITED = "The container engine ignores the limits on {} here, as rootless ones do on cgroup v1."


class Confinement:
    def __init__(self, spec: Spec, pipe: Pipe) -> None:
        self.spec, self.pipe = spec, pipe
        self.pid, self.layers = executors.locate(spec, pipe.process.pid)
        self.network: Network | None = None
        self.notices: list[str] = []

    def connect(self, ports: list[int]) -> None:
        """Give the workspace a network of its own. Where that fails it has none, and never the machine's."""
        if not executors.has_own_network(self.spec):
            return
        try:
            if not self.pid:
                raise Refused(_OUT_OF_REACH)
            self.network = Network(self.pid)
            self.network.open_ports(ports)
            self.network.connect()
        except (Refused, OSError) as error:
            has_ports = self.network and self.network.ports
            self.notices.append(f"The workspace has no network{' but the opened ports' if has_ports else ''}: {error}.")

    def open_ports(self, ports: list[int]) -> None:
        """Open these ports of the machine. If that fails they are all closed, and commands still run."""
        with suppress(Refused, OSError):
            if self.network:
                self.network.open_ports(ports)

    def limit(self, on_kill: Callable[[str], None], stop_all: Callable[[str], None], *, has_cgroup: bool) -> None:
        if self.spec.executor == "container":
            if has_cgroup:
                return
            self.notices.append(_UNLIMITED.format("CPU" if self.pid else "memory, CPU and processes"))
        if not self.pid:
            return
        if os.geteuid() == 0:
            cgroups.limit_processes(self.spec, self.pid)
        # If the machine runs out all the same, the kernel is to kill these and not the server.
        with suppress(OSError):
            Path(f"/proc/{self.pid}/oom_score_adj").write_text("800")
        watchdog = Watchdog(self.spec, self.pid, on_kill, stop_all)
        threading.Thread(target=watchdog.watch, args=[self.pipe.ended], daemon=True).start()

    def limit_disk(self, disk: DiskUse, is_keeping: Callable[[], bool], stop_all: Callable[[str], None]) -> None:
        disk.pid, disk.layers = self.pid, self.layers
        threading.Thread(target=disk.watch, args=[self.pipe.ended, is_keeping, stop_all], daemon=True).start()

    def close(self) -> None:
        if self.network:
            self.network.close()
        cgroups.remove(self.spec)
