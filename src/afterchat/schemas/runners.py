"""What a runner and its server say to one another. The runner always calls, and may call again."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

PATH = "/runner/"
ENROL = PATH + "enroll"
POLL_S = 5
# In base64 it is still under the 1 MB that proxies usually take.
REPORT_BYTES = 512 * 1024
# Raise it only for a change that an older runner cannot ignore.
PROTOCOL = "3"
# Each request says which protocol, and which of a runner's processes, it is from.
PROTOCOL_HEADER, PROCESS_HEADER = "Afterchat-Protocol", "Afterchat-Process"
# Where the server's guard leaves the `Calling` in a request's ASGI scope.
RUNNER = "afterchat.runner"
DISK_MB = 20 * 1024
Executor = Literal["sandbox", "container", "native"]
Kind = Literal["open", "run", "control", "read", "write", "edit", "close", "keep", "rescue", "rebind", "fetch"]
_Short = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]
_Number = Annotated[int, Field(ge=0, le=2**53)]


class Calling(NamedTuple):
    runner: int
    process: str
    # Of its token.
    digest: str


class Message(BaseModel):
    model_config = ConfigDict(
        defer_build=True, ser_json_bytes="base64", val_json_bytes="base64", hide_input_in_errors=True
    )


class Enrol(Message):
    token: _Short = Field(repr=False)
    digest: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] = Field(description="SHA-256 of the identity it has made.")


class Enrolled(Message):
    ref: str
    name: str


class Hello(Message):
    os: _Short
    architecture: _Short
    version: _Short
    faults: dict[Executor, _Short] = Field(description="Why each cannot be used. Empty where it can.")
    roots: Annotated[list[_Short], Field(max_length=100)] = []
    has_previews: bool = Field(False, description="An older runner could not read an order to fetch.")


class Welcome(Enrolled):
    version: str
    live: list[str] = Field(description="The ids of the workspaces whose folders it must leave alone.")


class Goodbye(Message):
    pass


class Poll(Message):
    in_hand: list[_Number]


class Binding(Message):
    """One with no `env`, `path` or `git` is only masked."""

    env: str = ""
    path: str = ""
    mode: int = 0o600
    git: str = ""
    git_user: str = ""
    hex: str = Field(repr=False)


class Spec(Message):
    id: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    ref: str
    creator: str
    executor: Executor
    network: bool
    image: str
    memory_mb: int
    cpus: float
    pids: int
    disk_mb: int = DISK_MB
    # What it may reach of its machine.
    host_ports: list[int] = []
    host_network: bool = False
    directory: str = ""
    env: dict[str, str] = {}
    seconds_left: float = 0
    bindings: list[Binding] = []


class Asked(Message):
    """What waits, encrypted, for a runner. Each kind of job uses a few of these."""

    name: str = Field("", description="Of the command to run or to control.")
    command: str = Field("", repr=False)
    cwd: str = "."
    env: dict[str, str] = Field({}, repr=False)
    secret_env: dict[str, str] = Field({}, repr=False)
    timeout_s: float = 0
    text: str = Field("", repr=False, description="For a command's input, or for a file.")
    close_stdin: bool = False
    tty: bool = False
    cancel: bool = False
    path: str = ""
    old_text: str = Field("", repr=False, description="The passage that `text` replaces.")
    source: str = Field("", description="The stored file to write, whose bytes are asked for by the job's number.")
    only_if_new: bool = False
    most_bytes: int = 0
    is_masked: bool = Field(True, description="False for the server's own commands, which print no secret.")


class Fetch(Message):
    """A preview's request. It travels as a job's `text`."""

    port: Annotated[int, Field(ge=1, le=65535)]
    request: bytes = Field(repr=False)


class ResponseHead(Message):
    status: Annotated[int, Field(ge=200, le=599)]
    headers: list[tuple[str, str]]


class Order(Asked):
    job: int
    kind: Kind
    workspace: Spec


class Orders(Message):
    orders: list[Order]


class Ending(Message):
    state: Literal["exited", "timed_out", "cancelled", "lost", "failed"] = "exited"
    exit_code: Annotated[int, Field(ge=0, le=255)] | None = None
    duration_ms: _Number = 0
    detail: str = ""
    facts: dict[str, Any] = {}


class Report(Message):
    """Output is appended at its offset, so one that is sent twice is kept once."""

    job: _Number
    offset: _Number = 0
    data: bytes = b""
    ending: Ending | None = None


class Taken(Message):
    is_wanted: bool
