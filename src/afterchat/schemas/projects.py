from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from afterchat.domain import limits, repositories
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words
from afterchat.schemas.credentials import credential_name

_BRANCH = r"^[^\s~^:?*\[\\-][^\s~^:?*\[\\]*$"
CLEARABLE = ("description", "verify", "setup", "main_branch", "repository", "credentials")


def _address(text: str) -> str:
    # The message does not repeat it, as it may hold a password.
    if len(text) > limits.REF_CHARS or not (address := repositories.clone_address(text)):
        raise ValueError(
            "give an address that another machine can clone, such as https://HOST/shop.git or git@HOST:shop.git. "
            "A folder is none."
        )
    return address


_Address = Annotated[str, AfterValidator(_address)]
_Names = Annotated[
    list[Annotated[str, AfterValidator(credential_name)]], Field(max_length=limits.BOUND_CREDENTIALS), fields.BY_SPACES
]


class CreateProject(Args):
    key: fields.NewKey = Field(description="A short word: SHOP.")
    name: fields.Title | None = Field(None, json_schema_extra=fields.details("A longer name."))
    description: fields.Text = Field("", json_schema_extra=fields.details("What the project is."))


class UpdateProject(Args):
    key: fields.Key = Field(description="The project's key.")
    name: fields.Title | None = Field(None, description="A longer name.")
    description: fields.Text | None = Field(None, description="What the project is.")
    verify: Annotated[str, Field(max_length=10_000)] | None = Field(
        None, description="The shell command that must pass before a task is completed."
    )
    verify_minutes: Annotated[float, Field(gt=0, le=24 * 60)] | None = Field(
        None, description="The timeout of the verify and setup commands."
    )
    setup: Annotated[str, Field(max_length=10_000)] | None = Field(
        None, description="The shell command that prepares a new checkout, such as `npm ci`."
    )
    require_proof: bool | None = Field(None, description="Never close a task whose work was not verified.")
    require_review: bool | None = Field(None, description="Send every finished task to review.")
    idle_hours: Annotated[float, Field(gt=0, le=24 * 365)] | None = Field(
        None, description="Hours of silence after which a claim lapses."
    )
    main_branch: Annotated[str, Field(max_length=200, pattern=_BRANCH)] | None = Field(
        None, description="The branch into which work is merged."
    )
    repository: _Address | None = Field(
        None,
        description="The URL that workspaces clone, not a folder. Any password in it is dropped. `afterchat init` "
        "sets it once, from `origin`, and merging an export never does.",
    )
    credentials: _Names = Field(
        [], description="The names of the credentials that a task's workspace needs. They replace the list."
    )
    clear: Annotated[list[Annotated[str, fields.word(CLEARABLE)]], fields.BY_SPACES] = Field(
        [], description="Settings to remove, such as `repository`."
    )


class BindProject(Args):
    key: fields.NewKey | None = Field(None, description="The project to bind to; it is created if there is none.")
    name: fields.Title | None = None
    suggested_key: fields.NewKey | None = Field(None, description="Without `key`: the key for a new project.")
    rebind: bool = Field(False, description="Take the repository from the project that has it.")
    repository: _Address | None = Field(None, description="Its origin, for a project that has never had an address.")


class Policy(Out):
    """What a project demands of work."""

    verify: str | None
    verify_minutes: float
    require_proof: bool
    require_review: bool
    idle_hours: float
    main_branch: str | None = Field(None, description="None where git is asked.")
    setup: str | None = Field(None, description="The command that prepares a new worktree.")
    repository: str | None = Field(None, description="The address that a workspace clones.")
    credentials: list[str] = Field([], description="The names of those that a workspace for a task is given.")


class ProjectOut(Out):
    ref: str
    type: Literal["project"] = "project"
    name: str
    description: str
    created_at: datetime
    writable: bool
    open_tasks: int
    notes: int
    files: int = 0
    policy: Policy | None = None


class Bound(ProjectOut):
    outcome: Literal["created", "bound", "unchanged"]
    notices: list[Words] = []
