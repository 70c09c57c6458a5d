"""Arguments and results of the operations on workspaces."""

import json
import re
import shlex
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from afterchat.domain import limits, refs
from afterchat.domain.vocabulary import synonyms
from afterchat.messages import Arg, Op, PerFace, say
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words
from afterchat.schemas.credentials import VARIABLE, BoundCredential
from afterchat.schemas.runners import Executor
from afterchat.schemas.work import Runbook
from afterchat.text.controls import UNSTORABLE

CommandState = Literal["held", "queued", "running", "exited", "timed_out", "cancelled", "lost", "failed", "refused"]
OPEN_STATES = ("held", "queued", "running")
NO_SANDBOX = "no sandbox: commands have all the rights of the runner's account"
_EXECUTORS = synonyms(sandbox="bwrap bubblewrap", container="docker podman", native="host local")


def _variables(value: object) -> dict[str, str]:
    # No message repeats what was given, which may be a secret.
    too_many = f"at most {limits.VARIABLES} variables of {limits.COMMAND_BYTES:,} bytes in all fit. Use a file."
    # Before it is split, which takes quadratic time for one long word. This leaves room for names and quotes.
    if isinstance(value, str | dict) and len(value) > 2 * limits.COMMAND_BYTES:
        raise ValueError(too_many)
    if isinstance(value, str):
        try:
            value = json.loads(value) if value.lstrip()[:1] in "{[" else shlex.split(value)  # noqa: TID251
        except (ValueError, RecursionError):
            value = None
    if isinstance(value, list) and all(isinstance(one, str) and "=" in one for one in value):
        value = dict(one.split("=", 1) for one in value)
    if not isinstance(value, dict) or not all(isinstance(one, str | int | float) for one in value.values()):
        raise ValueError('write a list such as ["NAME=value"], or an object.')
    found = {str(name): one if isinstance(one, str) else json.dumps(one) for name, one in value.items()}
    if not all(re.fullmatch(VARIABLE, name) for name in found) or any(map(UNSTORABLE.search, found.values())):
        raise ValueError("a name may have letters, digits and _, and a value no NUL.")
    if len(found) > limits.VARIABLES or len("".join(found.values()).encode()) > limits.COMMAND_BYTES:
        raise ValueError(too_many)
    return found


def _command(value: object) -> object:
    text = shlex.join(map(str, value)) if isinstance(value, list) else value
    if isinstance(text, str) and len(text.encode()) > limits.COMMAND_BYTES:
        raise ValueError(
            say("it is over {:,} bytes. Put it in a file with {}.", limits.COMMAND_BYTES, Op("write_workspace_file"))
        )
    return text


def _ttl(minutes: float) -> float:
    if minutes > limits.MOST_WORKSPACE_MINUTES:
        raise ValueError(f"a workspace lasts at most 7 days, or {limits.MOST_WORKSPACE_MINUTES}. Save what must last.")
    return minutes


class InAWorkspace(Args):
    # Models bring the names of other shells' tools, and each of ours takes `ref` for its workspace, or the reverse.
    aliases = {"cmd": "command", "timeout": "timeout_s", "wait": "wait_s", "workdir": "cwd", "content": "text"}
    aliases |= {"ref": "workspace", "workspace": "ref", "pty": "tty"}
    aliases |= {"old_string": "old_text", "new_string": "new_text", "old_str": "old_text", "new_str": "new_text"}


class Seed(InAWorkspace):
    path: fields.Ref | None = Field(
        None,
        description="Such as src/a.py. Default: the source's name.",
        json_schema_extra=fields.details(
            "`a.txt` and `/workspace/a.txt` are the same file. A path or link that leads out of the workspace is "
            "refused."
        ),
    )
    text: Annotated[str, Field(max_length=limits.INLINE_BYTES)] | None = Field(
        None, json_schema_extra=fields.details("The file's whole content.")
    )
    source: fields.Ref | None = Field(None, description="A stored file, such as SHOP-F4.")

    may_be_empty: ClassVar[tuple[str, ...]] = ("text",)

    @classmethod
    def reread(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = super().reread(given)
        return {name: one for name, one in given.items() if not (name == "text" and one == "" and "source" in given)}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.text is None) == (self.source is None):
            raise ValueError("Pass exactly one of text and source.")
        if not (self.path or self.source):
            raise ValueError("path is required: where to write it, such as src/a.py.")
        return self


def _seeds(value: object) -> object:
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = [one.strip() for one in value.split(",") if one.strip()]
    if isinstance(value, dict):
        is_one = "source" in value or {"path", "text"} <= value.keys()
        value = [value] if is_one else [{"path": path, "text": text} for path, text in value.items()]
    return [{"source": one} if isinstance(one, str) else one for one in value] if isinstance(value, list) else value


_STRINGS = WithJsonSchema({"type": "array", "items": {"type": "string"}})
Variables = Annotated[dict[str, str], BeforeValidator(_variables), _STRINGS]
_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Wait = Annotated[_Seconds, fields.up_to(limits.MOST_EXEC_WAIT_S)]
ExecutorName = Annotated[Executor, fields.word(get_args(Executor), _EXECUTORS)]


class CreateWorkspace(InAWorkspace):
    task: fields.Ref | None = Field(None, json_schema_extra=fields.details("The task to claim and check out."))
    takeover: bool = Field(
        False, description="With task: take it from whoever has claimed it, or from another workspace."
    )
    project: fields.Key | None = Field(None, description="As in create_task.")
    runner: fields.Ref | None = Field(None, description="From list_items type=runner. Default: the server's.")
    executor: ExecutorName | None = Field(None, description="Default: the runner's. native is no sandbox.")
    directory: fields.Title | None = Field(
        None,
        description="An existing folder within that runner's roots.",
        json_schema_extra=fields.details(
            "Absolute, starting with `~`, or relative to a root. A sandbox or container sees it as `/workspace`. "
            "Nothing is cloned or set up, and only the credentials that you name are bound."
        ),
    )
    credentials: Annotated[list[fields.Ref], Field(max_length=limits.BOUND_CREDENTIALS), fields.BY_SPACES] = Field(
        [], description="Names from list_items type=credential. Commands get them; you never see them."
    )
    files: Annotated[list[Seed], Field(max_length=limits.LOOSE_ENDS), BeforeValidator(_seeds), _STRINGS] = Field(
        [],
        description="Stored files to copy in, such as SHOP-F4.",
        json_schema_extra=fields.details("They never overwrite a file in `directory`."),
    )
    ttl_minutes: Annotated[_Seconds, AfterValidator(_ttl)] = Field(0, description="Default 1440, at most 10080.")
    network: bool | None = Field(None, description="false turns it off.")


_WHICH_TASK = "The task that this is for, if that is unclear. The workspace switches to it."


class Exec(InAWorkspace):
    workspace: fields.Ref = Field(description="Such as WS-2.")
    command: Annotated[str, BeforeValidator(_command)] = Field(json_schema_extra=fields.details("A line for bash."))
    cwd: fields.Ref = Field(".", description="Default /workspace; a cd does not last.")
    env: Variables = Field({}, description="NAME=value, for this command.")
    secret_env: Variables = Field(
        {},
        description="The same, masked in output and never kept.",
        json_schema_extra=fields.details(
            "It is stored, encrypted, only until the command starts. The runner keeps its first three bytes and a"
            " digest, to keep it out of bundles."
        ),
    )
    stdin: fields.Text | None = Field(
        None,
        description="Its whole input.",
        json_schema_extra=fields.details(
            "Without it, a command that reads input waits for `exec_control` to send some."
        ),
    )
    close_stdin: bool = Field(False, description="With no stdin: give it no input, instead of waiting for some.")
    tty: bool = Field(
        False,
        description="Use a terminal, for prompts and REPLs.",
        json_schema_extra=fields.details(
            "Output is still plain text, without colours or pagers. What you type appears in it, unless the "
            "program hides it."
        ),
    )
    wait_s: _Wait = Field(limits.EXEC_WAIT_S, description="Default 15, at most 40.")
    timeout_s: Annotated[_Seconds, fields.up_to(60 * limits.MOST_WORKSPACE_MINUTES)] = Field(
        0,
        description="When to kill it: default 1800.",
        json_schema_extra=fields.details(
            "In seconds, not counting time that the machine sleeps. The whole process group is killed."
        ),
    )
    task: fields.Ref | None = Field(None, description=_WHICH_TASK)

    is_secret = True

    @classmethod
    def reread(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.pop("background", False) or given.pop("run_in_background", False):
            given.setdefault("wait_s", 0)
        return super().reread(given)


class ExecControl(InAWorkspace):
    ref: fields.Ref = Field(description="A command, such as WS-2.5.")
    offset: Annotated[int, Field(ge=0, le=2**53)] | None = Field(None, description="Read output from this byte.")
    wait_s: _Wait = Field(limits.EXEC_WAIT_S, description="As in exec.")
    stdin: fields.Text = Field("", description="End a line with \\n. In a tty, \\u0003 is Ctrl+C.")
    close_stdin: bool = Field(False, json_schema_extra=fields.details("End its input. In a tty, this is Ctrl+D."))
    cancel: bool = Field(False, description="Kill it, or what it left running.")

    may_be_empty = ("stdin",)
    is_secret = True


class WriteWorkspaceFile(Seed):
    workspace: fields.Ref = Field(json_schema_extra=fields.details("Such as WS-2."))
    old_text: fields.Text | None = Field(None, description="Exact, and unique in the file.")
    new_text: fields.Text | None = Field(None, json_schema_extra=fields.details("What replaces `old_text`."))
    task: fields.Ref | None = Field(None, description=_WHICH_TASK)

    # Blank lines and indentation are passages too.
    may_be_empty = ("text", "old_text", "new_text", "old_string", "new_string", "old_str", "new_str")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        old, new, text = Arg("old_text"), Arg("new_text"), Arg("text")
        if self.old_text is not None and self.new_text is None:
            empty = PerFace('new_text=""', cli='--new-text ""')
            raise ValueError(say("{} needs {}. To remove the passage, pass {}.", old, new, empty))
        if self.old_text is None and self.new_text is not None:
            raise ValueError(say("{} needs {}, the passage to replace. For a whole file, pass {}.", new, old, text))
        if [self.text, self.source, self.old_text].count(None) != 2:
            raise ValueError(say("Pass exactly one of {}, {} and {} (with {}).", text, Arg("source"), old, new))
        if not (self.path or self.source):
            raise ValueError("path is required: where to write it, such as src/a.py.")
        return self

    @classmethod
    def reread(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = super().reread(given)
        # Clients fill in what a model left out.
        for name in ("text",) if given.get("old_text") else ("old_text", "new_text"):
            if given.get(name) == "":
                del given[name]
        if "workspace" not in given and re.match(r"(?i)WS-\d+:", str(given.get("path"))):
            given["workspace"] = given["path"].partition(":")[0]
        if "path" not in given and ":" in str(given.get("workspace")):
            given["path"] = str(given["workspace"]).partition(":")[2]
        return given


class DestroyWorkspace(InAWorkspace):
    ref: fields.Ref = Field(json_schema_extra=fields.details("Such as WS-2."))
    discard: bool = Field(False, description="Keep nothing: also delete the work that is not pushed or stored.")


class DecideCommand(InAWorkspace):
    ref: fields.Ref = Field(description="A command that is held, such as WS-2.5.")
    approve: bool = Field(description="true runs the command as it was given, and false refuses it.")
    reason: fields.Title = Field("", description="What the model is told.")


def _runner_name(text: str) -> str:
    name = text.strip().lower()
    if not re.fullmatch(refs.ACTOR_NAME, name) or re.fullmatch(r"server(-[0-9]+)?|rn-[0-9]+", name):
        raise ValueError("use up to 64 of a-z, 0-9, '.', '_' and '-', as in laptop, and neither a ref nor server.")
    return name


class EnrollRunner(Args):
    name: Annotated[str, AfterValidator(_runner_name)] = Field(description="A name for the machine, such as laptop.")


class RevokeRunner(Args):
    name: fields.Ref = Field(description="The runner's name or ref.")


class RenameRunner(Args):
    name: fields.Ref = Field(description="The runner's name or ref.")
    new_name: Annotated[str, AfterValidator(_runner_name)] = Field(description="The runner's new name.")


class ListHeld(Args):
    pass


class CommandOut(Out):
    ref: str
    type: Literal["command"] = "command"
    actor: str
    command: str
    cwd: str
    state: CommandState
    exit_code: int | None
    detail: Words = Field(description="Why it is held, refused, lost or failed.")
    created_at: datetime
    duration_ms: int
    size: int = Field(description="The bytes of output so far, stdout and stderr together.")
    offset: int = Field(0, description="Where `output` starts.")
    output: str = ""
    tail: str = Field("", description="The end of a long output.")
    omitted: tuple[int, int] | None = Field(None, description="The offsets between `output` and `tail`.")
    next_offset: int = 0
    takes_input: bool = False
    notices: list[Words] = []


class HeldCommand(CommandOut):
    env: dict[str, str]
    stdin: str
    runner: str


class HeldCommands(Out):
    commands: list[HeldCommand]


class WorkspaceOut(Out):
    ref: str
    type: Literal["workspace"] = "workspace"
    project: str
    creator: str
    runner: str
    executor: Executor
    image: str | None
    network: bool
    state: Literal["starting", "ready", "destroyed", "expired", "revoked", "failed"]
    created_at: datetime
    expires_at: datetime
    credentials: list[BoundCredential]
    folder: str | None = Field(description="Where a native workspace's files really are.")
    directory: str | None = Field(None, description="The user's own folder that it is opened in, and that outlasts it.")
    is_remote: bool = False
    runner_name: str = ""
    is_online: bool = True
    commands: list[CommandOut] = Field([], description="When it is read alone: the latest, without their output.")
    kept: list[str] = Field([], description="Once it has ended: each file with its work, and how that is applied.")
    files_remain: str | None = Field(None, description="Once it has ended: why its files are not yet removed.")
    notices: list[Words] = []
    cursor: str = ""


class NewWorkspace(WorkspaceOut):
    preparation: CommandOut | None = Field(None, description="With a task: the command that clones and sets up.")
    runbook: Runbook | None = None


class Written(Out):
    ref: str
    size: int
    replaced: bool
    lines: list[tuple[int, str]] | None = Field(None, description="Of an edit: those at and around it, by number.")
    encoding: str = Field("", description="Of an edited file, unless it is UTF-8.")
    notices: list[str] = []


class RunnerOut(Out):
    ref: str
    type: Literal["runner"] = "runner"
    name: str
    os: str
    architecture: str
    online: bool
    seen_at: datetime | None
    executors: list[Executor] = Field(
        description="Those that may be used. The first is the default, unless it is a server's native."
    )
    person: str | None = Field(None, description="Whose machine it is. None for a server's own.")
    allowed: list[str] = []
    roots: list[str] = Field([], description="The folders within which a workspace may be opened.")
    version: str = ""
    is_enrolled: bool = True
    is_invited: bool = Field(False, description="Whether a token to enrol it with is unused and has not expired.")
    revoked: bool = False
    files_remain: list[str] = Field([], description="As it is revoked: the workspaces whose work could not be kept.")
    unavailable: dict[str, str] = Field(description="Why each of the others may not.")
    cursor: str = ""


class Invitation(Out):
    ref: str
    name: str
    token: str = Field(description="It works once.")
    expires_at: datetime
    replaces: bool = Field(description="Whether a machine has this name, and stops working when the token is used.")
    url: str | None = Field(None, description="The server's address, as far as it is known.")

    is_secret = True
