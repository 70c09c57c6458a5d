"""What records look like to a caller, and the arguments that their updates share."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import Field

from afterchat.domain.tiers import Tier
from afterchat.domain.vocabulary import NoteKind, Priority, RecordType, Source, Status
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words
from afterchat.schemas.diffs import DiffSummary
from afterchat.schemas.runs import NEXT, Mark, RunOut
from afterchat.schemas.standing import Merge, Standing

LinkName = Literal[
    "parent",
    "subtask",
    "blocked_by",
    "blocks",
    "supersedes",
    "superseded_by",
    "cites",
    "cited_by",
    "related",
    "mentions",
    "mentioned_by",
]

RESTORED = "It is restored."
HAS_LOOSE_ENDS = "The task stays in the briefing for its loose ends"


class CodeOut(Out):
    """The code that a note is about."""

    paths: list[str]
    digests: dict[str, str]
    written_at: datetime
    is_this_repository: bool
    changed: list[str] | None = Field(
        None, description="Those changed since. Filled in where the reader has a checkout."
    )
    is_a_rule: bool = Field(False, description="Whether the note is a rule or a constraint.")
    flagged: list[str] = Field([], description="Those of `changed` that cast doubt on it: for a rule, only lost ones.")


class Asked(Out):
    """The question that a note answers."""

    ref: str
    title: str
    by: str
    task: str | None = None


class Item(Out):
    """A task, a note or a file in brief, as lists show it. A file's title is its name."""

    ref: str
    type: RecordType
    project: str
    title: str
    tags: list[str]
    revision: int
    created_at: datetime
    created_by: str
    updated_at: datetime
    updated_by: str
    deleted: bool
    purged: bool
    status: Status | None = None
    priority: Priority | None = None
    assignee: str = Field("", description="Who is to do a task. Empty for none.")
    parent: str | None = None
    ready: bool = False
    not_ready: str | None = Field(None, description="Why a task is not ready.")
    blocked_by: list[str] = Field([], description="The open blockers.")
    waits: list[str] = Field([], description="What an open task waits for, besides its own status and claim.")
    answered_questions: list[str] = Field([], description="Those that were answered since a task was left blocked.")
    not_before: datetime | None = None
    run: RunOut | None = Field(None, description="The latest claim on a task.")
    merge: Merge | None = Field(None, description="Of a finished task, unless it has no code to merge.")
    standing: Standing | None = Field(None, description="What came of a task. Lists and searches leave it out.")
    damaged_event: int | None = Field(None, description="The event whose damage keeps `standing` from being told.")
    answers: Asked | None = None
    kind: NoteKind | None = None
    superseded: bool = False
    superseded_by: list[str] = []
    media_type: str | None = None
    size: int | None = None
    tier: Tier | None = Field(None, description="None for a file, and for a task that is not started.")
    loose_ends: list[str] = []
    code: CodeOut | None = None


class Criterion(Out):
    number: int
    text: str


class LinkOut(Out):
    relation: LinkName
    ref: str
    title: str
    state: str = Field(description="A task's status, a note's kind, or `file`.")
    superseded: bool
    citation: str | None = None
    passage: str | None = Field(None, description="The start of the words that it cites.")
    passage_is_whole: bool = False


class FileOut(Out):
    sha256: str
    source: Source
    source_detail: str = Field(description="The URL, the path, the member or the attachment's id.")
    text: Literal["ready", "pending", "none"]
    why_no_text: str | None
    encoding: str | None
    lines: int
    pages: int
    members: int
    cited: bool = Field(description="Whether it has ever been, which fixes its text for good.")
    text_size: int
    indexed_size: int = Field(description="How much of the text is in the keyword index so far.")
    meaning_size: int = Field(description="How much of the text semantic search will cover.")


class EntryOut(Out):
    ref: str
    type: Literal["entry"] = "entry"
    kind: str
    text: str
    created_at: datetime
    created_by: str
    source_author: str | None
    purged: bool
    withdrawn: bool = Field(False, description="Whether a person has undone the work of the agent that wrote it.")
    git: Mark | None = Field(None, description="Of a handover or a finish's report.")

    def state_and_next(self) -> tuple[str, str]:
        state, _, next_action = self.text.rpartition(NEXT)
        return state, next_action


class MentionOut(Out):
    """An entry or a question that has the reader's `@name` in it."""

    ref: str
    kind: str
    title: str = Field(description="Of its task, or of the question.")
    by: str
    time: datetime
    text: str


class RevisionOut(Out):
    number: int
    created_at: datetime
    created_by: str
    fields: list[str]


class OriginOut(Out):
    source: str
    id: str
    author: str | None
    clashes: list[str] = Field([], description="Fields in which a change of the source was not taken.")


class RecordOut(Item):
    """A whole record. The fields of the other types are empty."""

    uuid: UUID
    context: str
    direction: str
    acceptance: list[Criterion]
    scope: list[str] = Field([], description="The paths that work on a task is to change.")
    reason: str
    closed_at: datetime | None
    needs_review: bool = Field(False, description="Whether the task itself asks for one, whatever its project does.")
    body: str
    file: FileOut | None = None
    links: list[LinkOut]


class Similar(Item):
    reason: str = Field(description="Why it was dropped or closed, if that was said.")


class Saved(RecordOut):
    """A record after a write."""

    outcome: Literal["created", "repeated", "updated", "unchanged"]
    changed: list[str] = Field(description="The fields that an update changed, and `links` if it changed any.")
    similar: list[Similar] = Field([], description="On a create: other records that say nearly the same.")
    subtasks: list[Item] = Field([], description="Those that this call made.")
    notices: list[Words] = Field(description="What else the write did, or what the caller should know.")


class RecordDetail(RecordOut):
    former_refs: list[str]
    origin: OriginOut | None
    entries: list[EntryOut]
    revisions: list[RevisionOut] = Field(description="The latest ten, up to the one shown.")
    current_revision: int
    unreleased: str | None = Field(
        None, description="Why a dispatcher will not take it. Only for an open task that is assigned or was dispatched."
    )
    changes: DiffSummary | None = Field(None, description="The diff of a task's last finish.")
    diff: str | None = Field(description="What the revision that was asked for changed.")


class UpdateRecord(Args):
    ref: fields.Ref = Field(json_schema_extra=fields.details("The record's ref."))
    if_revision: fields.RevisionNumber | None = Field(None, description="The revision you read.")
    title: fields.Title | None = Field(None, json_schema_extra=fields.details("The new title."))
    tags: fields.Tags = Field([], description="Adds.", json_schema_extra=fields.details("Existing tags stay."))
    untag: fields.Tags = Field([], json_schema_extra=fields.details("Tags to remove."))
    link: fields.Refs = Field([], description="Adds refs or citations.")
    unlink: fields.Refs = Field([], description="Refs, also blockers.")
    revert_to: fields.RevisionNumber | None = Field(
        None, json_schema_extra=fields.details("A revision whose content to restore, as a new revision.")
    )
    move_to: fields.Key | None = Field(
        None,
        description="A project.",
        json_schema_extra=fields.details("The record moves there and gets a new ref. Its old ref keeps working."),
    )
    deleted: bool | None = Field(None, description="false restores it.")


class Purge(Args):
    ref: fields.Ref = Field(
        description="A task, a note, a file, or one entry of a task. With secrets: a project, or all."
    )
    secrets: bool = Field(False, description="Mask every recognised token in that project, and erase nothing else.")


class Purged(Out):
    ref: str
    masked: list[str] | None = Field(None, description="With secrets: where any was found.")
    out_of_reach: list[str] = Field(description="Where the text may live on.")
    notices: list[Words]
