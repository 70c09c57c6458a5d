from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out


class CreateProject(Args):
    key: fields.NewKey = Field(description="2-10 letters or digits, a letter first: SHOP.")
    name: fields.Title | None = None
    description: fields.Text = ""


class UpdateProject(Args):
    key: fields.Key
    name: fields.Title | None = None
    description: fields.Text | None = None
    clear: Annotated[list[Annotated[str, fields.word(("description",))]], fields.BY_SPACES] = []


class BindProject(Args):
    key: fields.NewKey | None = Field(None, description="The project to bind to; it is created if there is none.")
    name: fields.Title | None = None
    suggested_key: fields.NewKey | None = Field(None, description="Without `key`: the key for a new project.")
    rebind: bool = Field(False, description="Take the repository from the project that has it.")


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


class Bound(ProjectOut):
    outcome: Literal["created", "bound", "unchanged"]
