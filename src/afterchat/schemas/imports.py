"""The one shape into which every importer turns its source."""

import re
import secrets
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from afterchat.domain import limits
from afterchat.domain.vocabulary import RecordType, quoted
from afterchat.errors import Invalid
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words

YEARS = range(1900, 3000)
_SOURCE = r"^[a-z][a-z0-9-]{0,29}$"
Source = Annotated[str, Field(pattern=_SOURCE, description="The format's name, such as beads.")]
SourceId = Annotated[str, Field(max_length=200)]
ImportId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


def source_named(source_format: str, name: str) -> str:
    """Name a source as a person asks. The format's name comes first, so that later imports are compared with it."""
    source = name.lower() if name.lower().startswith(source_format) else f"{source_format}-{name.lower()}"
    if not re.fullmatch(_SOURCE, source):
        most = 29 - len(source_format)
        raise Invalid(f"{quoted(name)} cannot name a source. Use up to {most} letters, digits and hyphens: sales-2025.")
    return source


def new_import_id() -> str:
    return secrets.token_hex(16)


def _plausible(time: datetime) -> datetime:
    # At the ends of the calendar, a change of time zone leaves the years that Python can read back.
    if time.year not in YEARS:
        raise ValueError(f"the year {time.year} is not between 1900 and 2999.")
    return time


Time = Annotated[AwareDatetime, AfterValidator(_plausible)]
Version = Annotated[str, Field(max_length=64, description="Differs once the record has changed in the source.")]
Marks = Annotated[
    list[Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")]],
    Field(max_length=3, description="Digests of what seldom changes, by which `match_import` knows it after an edit."),
]
Lacking = Literal[
    "text", "direction", "acceptance", "status", "reason", "priority", "tags", "milestone", "type", "assignee",
    "not_before", "parent", "blocked_by", "related",
]  # fmt: skip
Standing = Literal["accepted", "proposed", "rejected", "deprecated", "superseded", "replaced"]


class Placed(Args):
    id: SourceId
    line: int = Field(description="Where it stands in the source, for the report.")
    file: str | None = Field(None, max_length=limits.REF_CHARS, description="Where the source is a folder.")

    is_imported = True

    def remark(self, reason: str) -> "Remark":
        return Remark(file=self.file, line=self.line, id=self.id, reason=reason)


class CommentOutline(Placed):
    number: int = Field(ge=1, le=10**9, description="Its place among the record's comments. Send them in order.")
    created_at: Time | None = None


class ImportedComment(CommentOutline):
    text: fields.Text
    author: fields.Title = ""


class RecordOutline(Placed):
    """All that decides whether a record is brought in."""

    type: RecordType = "task"
    version: Version = ""
    marks: Marks = []
    updated_at: Time | None = Field(None, description="A state older than the one last imported is not followed.")
    archived: bool = Field(False, description="It is history, and stays off the desk until someone changes it.")
    standing: Standing | None = Field(
        None, description="Of a decision. `replaced` is superseded by a record whose link is sent too."
    )

    @model_validator(mode="after")
    def _leaves_room_for_marks(self) -> Self:
        if self.marks and not (0 < len(self.version) <= 32 and self.version.isalnum()):
            raise ValueError("With marks, give a version of 1 to 32 letters or digits.")
        return self


class ImportedRecord(RecordOutline):
    title: fields.Title
    text: fields.Text = Field("", description="A task's context, or a note's body.")
    kind: fields.NoteKind = "note"
    direction: fields.Text = ""
    acceptance: fields.Criteria = []
    status: fields.Status = "todo"
    reason: fields.Text = ""
    priority: fields.Priority = "normal"
    tags: fields.Tags = []
    assignee: fields.Assignee | None = Field(None, description="A name, taken as it is: me is not the caller.")
    not_before: Time | None = Field(None, description="The task is not ready until then.")
    author: fields.Title = ""
    created_at: Time | None = None
    closed_at: Time | None = None

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.standing and self.type != "note":
            raise ValueError("Only a note has a standing. Give a task a status.")
        if self.type == "note" and (self.direction or self.acceptance or self.reason):
            raise ValueError("Only a task has a direction, acceptance or a reason. Put them in the note's text.")
        return self


class ImportedLink(Placed):
    relation: Literal["parent", "blocked_by", "related", "supersedes"]
    target: SourceId


class SourceInProject(Args):
    project: fields.NewKey | None = Field(None, description="Created if there is none.")
    source: Source
    overlaps: list[Source] = Field([], fail_fast=True, description="Earlier sources that hold some of these records.")


class Destination(SourceInProject):
    saved_at: Time | None = Field(None, description="Of the file. It stands in where a record has no `updated_at`.")
    lacks: list[Lacking] = Field([], max_length=20, description="Fields that this file has no place for. They stay.")
    is_read_anew: bool = Field(False, description="Compare the fields even of records whose version is the same.")
    is_outdated: bool = Field(False, description="As `match_import` says. Such a file changes no record.")
    prefer: Literal["source", "here"] | None = Field(None, description="The side that wins a clash.")
    import_id: ImportId | None = Field(None, description="Batches that share it are one import, and are undone as one.")


class ImportBatch(Destination):
    records: list[ImportedRecord] = Field([], max_length=limits.IMPORT_BATCH)
    comments: list[ImportedComment] = Field([], max_length=limits.IMPORT_BATCH)
    links: list[ImportedLink] = Field(
        [], max_length=limits.IMPORT_BATCH, description="Between records imported so far."
    )
    unlinks: list[ImportedLink] = Field([], max_length=limits.IMPORT_BATCH, description="Links that the source lost.")
    missing: list[Placed] = Field([], max_length=limits.IMPORT_BATCH, description="Tasks that it lost, to be dropped.")


class PreviewImport(Destination):
    """A whole source, without its texts."""

    # An error for each of so many items would take hundreds of megabytes.
    records: list[RecordOutline] = Field([], fail_fast=True)
    comments: list[CommentOutline] = Field([], fail_fast=True)
    links: list[ImportedLink] = Field([], fail_fast=True)
    unlinks: list[ImportedLink] = Field([], fail_fast=True)
    missing: list[Placed] = Field([], fail_fast=True)
    whole_records: list[ImportedRecord] = Field(
        [], max_length=limits.IMPORT_BATCH, description="Imported before, and so to be compared field by field."
    )


class ListImported(SourceInProject):
    in_force: bool = Field(False, description="Only open tasks and decisions, but of every source of this format.")


class KnownRecord(Out):
    id: str
    ref: str
    source: str
    title: str = ""
    marks: list[str] = []
    is_open: bool
    is_current_note: bool = Field(False, description="It is a note that is neither deleted nor replaced.")
    links: list[list[str]] = Field(description="Those that the source had, each as a relation and a target's id.")


class KnownRecords(Out):
    project: str
    main_branch: str | None = None
    records: list[KnownRecord] = []


class MatchImport(Args):
    project: fields.NewKey | None = None
    format: Source = Field(max_length=20)
    source: Source | None = Field(None, description="Compare with this source only, and take it for the same.")
    records: list[RecordOutline] = Field([], max_length=limits.IMPORT_RECORDS, fail_fast=True)


class ImportMatch(Out):
    source: str = Field(description="The one to import under: the format's name, numbered from the second on.")
    overlaps: list[str] = []
    ids: dict[str, str] = Field({}, description="Records to send under another id, such as a file that has moved.")
    rivals: list[str] = Field([], description="Earlier sources that have some of these ids for other records.")
    lookalikes: dict[str, str] = Field({}, description="Earlier TODO lists with most of these items: source by path.")
    reverted: list[str] = Field([], description="Ids of records that are as they were before a later import.")
    is_outdated: bool = Field(False, description="Some are reverted and nothing is new, so it is an older export.")


# How the reason begins for a record that an earlier import brought in otherwise.
CHANGED = "it was imported before"


class Remark(Out):
    file: str | None = Field(None, description="Where the source is a folder: the path within it.")
    line: int = Field(description="0 for a whole file or folder.")
    id: str | None
    reason: Words


class ImportReport(Out):
    project: str
    project_created: bool = False
    dry_run: bool = Field(False, description="Nothing was written; the rest tells what would be.")
    source: str | None = Field(None, description="The name under which the project knows this source.")
    import_number: int | None = Field(None, description="For `undo_import`. None if nothing was written.")
    tasks: int = 0
    notes: int = 0
    files: int = 0
    comments: int = 0
    links: int = 0
    archived: int = Field(0, description="Those of the tasks and notes that went straight to the archive.")
    unchanged: int = Field(0, description="Records that an earlier import brought in.")
    updated: int = Field(0, description="Records of an earlier import that have followed their source.")
    unlinked: int = Field(0, description="Links that were removed, as the source has lost them.")
    followed: list[Remark] = Field([], description="What changed in each of the updated records.")
    clashes: list[Remark] = Field([], description="Changes of the source that were not taken. `prefer` settles them.")
    older: list[str] = Field([], description="Ids of which a later state was imported. Send no links for them.")
    missing: list[str] = Field([], description="Refs of the records that the source no longer has, and that stay.")
    skipped: list[Remark] = Field([], description="Records, comments and links that were left out.")
    adjusted: list[Remark] = Field([], description="What was brought in, but not quite as it was.")
    notices: list[Words] = Field([], description="What concerns the import as a whole.")

    def absorb(self, batch: "ImportReport") -> None:
        self.project = batch.project
        self.project_created |= batch.project_created
        self.import_number = self.import_number or batch.import_number
        for name in ("updated", "unlinked", "followed", "clashes", "older", "missing"):
            setattr(self, name, getattr(self, name) + getattr(batch, name))
        for name in ("tasks", "notes", "comments", "links", "archived", "unchanged", "skipped", "adjusted", "notices"):
            setattr(self, name, getattr(self, name) + getattr(batch, name))
