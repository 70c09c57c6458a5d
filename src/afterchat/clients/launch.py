"""How a client starts Afterchat, and how such a command is known again."""

import sys
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from afterchat.local.connections import HOOKS, is_wanted
from afterchat.system import shell


def program() -> list[str]:
    """The command that runs Afterchat, by absolute path, as a client's PATH is seldom the shell's."""
    script = Path(sys.argv[0]).absolute()
    if script.stem != "afterchat":
        return [sys.executable, "-P", "-m", "afterchat"]
    return [shell.which(str(script)) or str(script)]  # On Windows it is told its name without the .exe.


def event_of(command: object) -> str | None:
    """The event of a command that is one of our hooks. One that a user has joined to their own commands is theirs."""
    if not isinstance(command, str) or "\n" in command:
        return None
    try:
        words = shell.words(command, operators=True)
    except ValueError:
        return None
    arguments = arguments_of(words) or []
    is_alone = not any(set(word) <= set("();<>|&") for word in words)
    return arguments[1] if is_alone and any(arguments[:2] == ["hook", event] for event in HOOKS) else None


def arguments_of(command: list[str]) -> list[str] | None:
    """What follows the program, if that is Afterchat."""
    if command and Path(command[0]).stem == "afterchat":
        return command[1:]
    for start in (["-m", "afterchat"], ["-P", "-m", "afterchat"]):
        if command[1 : len(start) + 1] == start and Path(command[0]).name.startswith("python"):
            return command[len(start) + 1 :]
    return None


def option(command: list[str], flag: str) -> str:
    return next((value for word, value in pairwise(command) if word == flag), "")


class Launch(NamedTuple):
    agent: str
    # The private file that says which store is meant, and holds any secret.
    settings: Path
    stop_hook: bool = False
    trust: bool = False
    # With this list, the commands look the agent and the private file up by the folder that they are started in.
    connections: Path | None = None
    turned_off: tuple[str, ...] = ()

    def wants(self, event: str) -> bool:
        return is_wanted(event, self.stop_hook, self.turned_off)

    def mcp(self) -> list[str]:
        return [*program(), "mcp", *self._options()]

    def hook(self, event: str, client: str) -> list[str]:
        return [*program(), "hook", event, "--client", client, *self._options()]

    def _options(self) -> list[str]:
        if self.connections:
            return ["--connections", str(self.connections)]
        return ["--agent", self.agent, "--settings", str(self.settings)]

    def shell(self) -> dict[str, str]:
        return {"AFTERCHAT_AGENT": self.agent, "AFTERCHAT_SETTINGS": str(self.settings)}
