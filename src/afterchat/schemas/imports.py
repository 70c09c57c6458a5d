"""The one shape into which every importer turns its source."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from afterchat.schemas import fields, limits
from afterchat.schemas.base import Args, Out
from afterchat.schemas.vocabulary import RecordType

YEARS = range(1900, 3000)
Source = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,29}$", description="The format's name, such as beads.")]
SourceId = Annotated[str, Field(max_length=200)]


def _plausible(time: datetime) -> datetime:
    # At the ends of the calendar, a change of time zone leaves the years that Python can read back.
    if time.year not in YEARS:
        raise ValueError(f"the year {time.year} is not between 1900 and 2999.")
    return time


Time = Annotated[AwareDatetime, AfterValidator(_plausible)]


class ImportedComment(Args):
    id: SourceId
    line: int
    number: int = Field(ge=1, le=10**9, description="Its place among the record's comments. Send them in order.")
    text: fields.Text
    author: fields.Title = ""
    created_at: Time | None = None


class ImportedRecord(Args):
    id: SourceId
    line: int = Field(description="Where it stands in the source, for the report.")
    type: RecordType = "task"
    title: fields.Title
    text: fields.Text = Field("", description="A task's context, or a note's body.")
    direction: fields.Text = ""
    acceptance: fields.Criteria = []
    status: fields.Status = "todo"
    reason: fields.Text = ""
    priority: fields.Priority = "normal"
    tags: fields.Tags = []
    author: fields.Title = ""
    created_at: Time | None = None
    updated_at: Time | None = None
    closed_at: Time | None = None
    version: str = Field("", max_length=64, description="Differs once the record has changed in the source.")

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "note" and (self.direction or self.acceptance or self.reason):
            raise ValueError("Only a task has a direction, acceptance or a reason. Put them in the note's text.")
        return self


class ImportedLink(Args):
    id: SourceId
    line: int
    relation: Literal["parent", "blocked_by", "related"]
    target: SourceId


class ImportBatch(Args):
    project: fields.NewKey | None = Field(None, description="Created if there is none.")
    source: Source
    records: list[ImportedRecord] = Field([], max_length=limits.IMPORT_BATCH)
    comments: list[ImportedComment] = Field([], max_length=limits.IMPORT_BATCH)
    links: list[ImportedLink] = Field(
        [], max_length=limits.IMPORT_BATCH, description="Between records imported so far."
    )


class Remark(Out):
    line: int
    id: str | None
    reason: str


class ImportReport(Out):
    project: str
    project_created: bool = False
    tasks: int = 0
    notes: int = 0
    comments: int = 0
    links: int = 0
    unchanged: int = Field(0, description="Records that an earlier import brought in.")
    skipped: list[Remark] = Field([], description="Records, comments and links that were left out.")
    adjusted: list[Remark] = Field([], description="What was brought in, but not quite as it was.")

    def absorb(self, batch: "ImportReport") -> None:
        self.project = batch.project
        self.project_created |= batch.project_created
        for name in ("tasks", "notes", "comments", "links", "unchanged", "skipped", "adjusted"):
            setattr(self, name, getattr(self, name) + getattr(batch, name))
