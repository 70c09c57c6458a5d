from typing import Annotated

from pydantic import Field

from afterchat.domain import long_texts
from afterchat.schemas import fields
from afterchat.schemas.base import Args
from afterchat.schemas.records import UpdateRecord

CLEARABLE = (*long_texts.names_of("task"), "acceptance", "tags", "parent", "blocked_by", "link", "reason")


class CreateTask(Args):
    project: fields.Key | None = Field(None, description="Key. Optional where briefing names one project.")
    title: fields.Title = Field(description="The outcome, in one line.")
    context: fields.Text = Field("", description="Why it matters and what is known.")
    direction: fields.Text = Field("", description="The intended approach, and what to avoid.")
    acceptance: fields.Criteria = Field([], description="Checkable statements that make it done.")
    status: fields.Status = "todo"
    priority: fields.Priority = "normal"
    tags: fields.Tags = []
    parent: fields.Ref | None = Field(None, description="Makes it a subtask.")
    blocked_by: fields.Refs = Field([], description="Tasks that must close first.")
    link: fields.Refs = Field([], description="Refs or citations.")
    needs_review: bool = False


class UpdateTask(UpdateRecord):
    status: fields.Status | None = None
    reason: fields.Text | None = Field(None, description="For a new status. dropped needs one.")
    comment: fields.Text | None = Field(None, description="Adds to the timeline.")
    context: fields.Text | None = None
    direction: fields.Text | None = None
    acceptance: fields.Criteria = Field([], description="The whole new list.")
    priority: fields.Priority | None = None
    before: fields.Ref | None = Field(None, description="Queue it just ahead of this task.")
    after: fields.Ref | None = None
    parent: fields.Ref | None = None
    blocked_by: fields.Refs = Field([], description="Adds.")
    needs_review: bool | None = None
    blocks: fields.Refs = Field([], description="Adds.")
    clear: Annotated[list[Annotated[str, fields.word(CLEARABLE)]], fields.BY_SPACES] = Field(
        [], description="Names of fields to empty."
    )
