"""A service as a launchd job: launchd.plist(5)."""

import getpass
import plistlib
import shlex
from pathlib import Path

from afterchat.errors import Refused
from afterchat.services.service import MARK, RESTART_S, File, Service


class Launchd:
    def __init__(self, name: str, *, is_system: bool) -> None:
        self.name = name
        self.is_system = is_system
        self._label = f"afterchat-{name}"
        self._log = Path.home() / "Library" / "Logs" / f"{self._label}.log"
        self._launchctl = "sudo launchctl" if is_system else "launchctl"
        self._domain = "system" if is_system else "gui/$(id -u)"

    @property
    def path(self) -> Path:
        folder = Path("/Library/LaunchDaemons") if self.is_system else Path.home() / "Library" / "LaunchAgents"
        return folder / f"{self._label}.plist"

    def files(self, service: Service) -> list[File]:
        job = {
            "Label": self._label,
            "ProgramArguments": service.command,
            "WorkingDirectory": str(service.folder),
            "EnvironmentVariables": service.variables | service.secrets,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": RESTART_S,
            "ExitTimeOut": service.stop_s,
            # Or launchd slows down its use of the processor and the disk.
            "ProcessType": "Interactive",
            "StandardOutPath": str(self._log),
            "StandardErrorPath": str(self._log),
        }
        if self.is_system:
            job["UserName"] = getpass.getuser()
        try:
            text = plistlib.dumps(job, sort_keys=False).decode()
        except ValueError:
            raise Refused("launchd takes no control character in an argument or a variable. Remove it.") from None
        return [File(self.path, text.replace("<plist", f"<!-- {MARK} -->\n<plist", 1), is_private=True)]

    def other_paths(self) -> list[Path]:
        return []

    def command(self) -> str:
        return shlex.join(plistlib.loads(self.path.read_bytes())["ProgramArguments"])

    def how_to_run(self) -> dict[str, str]:
        start = f"{self._launchctl} bootstrap {self._domain} {shlex.quote(str(self.path))}"
        commands = {
            "Start it, and enable it for later (if it is loaded already, stop it first)": start,
            "See its log": f"tail -f {shlex.quote(str(self._log))}",
        }
        if not self.is_system:
            commands["It ends when you log out. To keep it running, use this instead"] = (
                "afterchat service install --system ..."
            )
        return commands

    def how_to_stop(self) -> str:
        return f"{self._launchctl} bootout {self._domain}/{self._label}"
