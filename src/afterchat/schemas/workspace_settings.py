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

    native: bool | None = None
    executor: ExecutorName | None = None
    network: bool | None = None
    open_port: _Ports = Field([], description="TCP ports of the server's machine, for sandboxes to reach.")
    close_port: _Ports = []
    host_network: bool | None = None
    quota: Annotated[int, Field(ge=0, le=1000)] | None = None
    image: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_./:@-]{0,300}$")] | None = None
    memory_mb: Annotated[int, Field(ge=32, le=2**24)] | None = None
    cpus: Annotated[float, Field(ge=0.05, le=4096)] | None = None
    pids: Annotated[int, Field(ge=8, le=2**22)] | None = None
    disk_mb: Annotated[int, Field(ge=16, le=2**30)] | None = None
    ask: _Patterns = Field([], description="Regular expressions. A command that has one waits for a person.")
    refuse: _Patterns = []
    env: Variables = Field({}, description="For every new workspace on the server's machine. NAME= removes one.")
    drop_rule: _Patterns = []
    classifier: Annotated[str, Field(max_length=2000)] | None = Field(None, description="A command, or off.")
