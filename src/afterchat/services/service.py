"""What a service is, whichever manager runs it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from afterchat import config

# By this a file is known as one that may be replaced or removed.
MARK = "Written by `afterchat service install`"
RESTART_S = 30


@dataclass(frozen=True)
class Service:
    command: list[str]
    folder: Path
    variables: dict[str, str]
    # Variables that may hold a password or a token.
    secrets: dict[str, str]
    # How long it may take to stop, before it is killed.
    stop_s: int


class File(NamedTuple):
    path: Path
    text: str
    is_private: bool


class Manager(Protocol):
    """A service manager, as it concerns the service of one name."""

    name: str
    is_system: bool

    def __init__(self, name: str, *, is_system: bool) -> None: ...

    @property
    def path(self) -> Path:
        """The service's main file."""

    def files(self, service: Service) -> list[File]:
        """Give the files to write. The main one comes first."""

    def other_paths(self) -> list[Path]:
        """List what is removed with the main file."""

    def command(self) -> str:
        """Read the command line from the main file."""

    def how_to_run(self) -> dict[str, str]:
        """Give shell commands, by what they do."""

    def how_to_stop(self) -> str: ...


def private_folder() -> Path:
    return config.settings_folder().with_name("services")


def night_file(manager: Manager) -> Path:
    """Give the file that says that a dispatcher has begun to spend its budget."""
    return private_folder() / f"{manager.name}.{'system' if manager.is_system else 'user'}.night"
