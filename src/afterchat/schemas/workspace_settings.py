"""What the owner decides for all workspaces."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out
from afterchat.schemas.runners import DISK_MB, Executor
from afterchat.schemas.workspaces import ExecutorName, Variables

MOST_RULES = 200
MOST_PORTS = 100


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(
            f"that is not a regular expression: {error}. Put \\ before a sign that stands for itself."
        ) from None
    return text


_Patterns = Annotated[
    list[Annotated[str, Field(max_length=500), AfterValidator(_pattern)]],
    Field(max_length=MOST_RULES),
    fields.listing(lambda text: [text]),
]
_Ports = Annotated[
    list[Annotated[int, Field(ge=1, le=65535)]],
    Field(max_length=MOST_PORTS),
    fields.listing(lambda text: text.replace(",", " ").split()),
]


class WorkspaceSettings(Out):
    native: bool = Field(False, description="Whether commands may run with no sandbox on the server's own machine.")
    executor: Executor | None = Field(None, description="The default. None: sandbox, or where that fails, container.")
    network: bool = True
    host_ports: list[int] = Field([], description="The TCP ports of the server's machine that sandboxes may reach.")
    host_network: bool = Field(False, description="Whether they share its network, with all that listens there.")
    quota: int = Field(5, description="Live workspaces for each actor.")
    image: str = "python:3.13-bookworm"
    memory_mb: int = 4096
    cpus: float = 2
    pids: int = 1024
    disk_mb: int = DISK_MB
    rules: dict[str, Literal["ask", "refuse"]] = {}
    classifier: str = ""
    env: dict[str, str] = {}


class ConfigureWorkspaces(Args):
    """With no argument, it only shows the settings."""

    native: bool | None = Field(None, description="Allow commands without any isolation on the server's machine.")
    executor: ExecutorName | None = Field(None, description="The default executor.")
    network: bool | None = Field(None, description="Whether workspaces may have a network.")
    open_port: _Ports = Field(
        [], description="TCP ports of the server's machine that workspaces can reach on their own localhost."
    )
    close_port: _Ports = Field([], description="Open ports to close again.")
    host_network: bool | None = Field(
        None,
        description="Share the machine's network, with every service on it. Sandboxes and containers then have no "
        "previews.",
    )
    quota: Annotated[int, Field(ge=0, le=1000)] | None = Field(
        None, description="How many workspaces each person or agent may have at a time."
    )
    image: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_./:@-]{0,300}$")] | None = Field(
        None, description="The image for containers, which needs python3. By default `python:3.13-bookworm`."
    )
    memory_mb: Annotated[int, Field(ge=32, le=2**24)] | None = Field(
        None,
        description="Memory for each sandbox or container. Above it, the largest process is killed, with exit code "
        "137.",
    )
    cpus: Annotated[float, Field(ge=0.05, le=4096)] | None = Field(None, description="CPUs for each container.")
    pids: Annotated[int, Field(ge=8, le=2**22)] | None = Field(
        None, description="Processes and threads for each sandbox or container."
    )
    disk_mb: Annotated[int, Field(ge=16, le=2**30)] | None = Field(
        None,
        description="Disk for each sandbox or container, not counting your own `directory`. Above it, the processes "
        "are ended and the files stay.",
    )
    ask: _Patterns = Field(
        [],
        description="Regular expressions. If one matches a command, its variables or its input, the command waits "
        "for approval.",
    )
    refuse: _Patterns = Field([], description="Regular expressions. If one matches, the command is refused.")
    env: Variables = Field(
        {}, description="Variables for every new workspace on the server's machine, as NAME=value. NAME= removes one."
    )
    drop_rule: _Patterns = Field([], description="Patterns of `ask` or `refuse` to remove.")
    classifier: Annotated[str, Field(max_length=2000)] | None = Field(
        None,
        description="A program that judges each command, or `off`. It reads one line of JSON with `command`, `env`, "
        "`stdin`, `actor`, `project`, `workspace`, `runner`, `executor` and `credentials` (names only). "
        "It prints `allow`, `ask` or `refuse`, and optionally a reason. If it fails or times out, a "
        "person is asked. The strictest answer of the rules and the classifier wins.",
    )
