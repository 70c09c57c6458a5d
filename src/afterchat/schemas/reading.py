"""Arguments and results of `get`, `list_items` and `briefing`."""

from datetime import datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from afterchat.domain import vocabulary
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words
from afterchat.schemas.commits import CommitOut
from afterchat.schemas.credentials import CredentialOut
from afterchat.schemas.diffs import DiffOut
from afterchat.schemas.files import Excerpt
from afterchat.schemas.projects import ProjectOut
from afterchat.schemas.records import EntryOut, Item, MentionOut, RecordDetail
from afterchat.schemas.runs import Mark
from afterchat.schemas.tidy import Untidy
from afterchat.schemas.workspaces import CommandOut, RunnerOut, WorkspaceOut

READ_PROJECT = "A key, or all."
ItemType = Literal["task", "note", "file", "project", "workspace", "credential", "runner", "tidy"]
SectionName = Literal[
    "rules",
    "in_progress",
    "ready",
    "decisions",
    "questions",
    "latest",
    "pinned",
    "handover",
    "mine",
    "desk",
    "changes",
    "answers",
    "unmerged",
    "assigned",
    "assigned_to_person",
]


class Get(Args):
    refs: fields.Refs = Field(
        min_length=1,
        description="Or commit hashes.",
        json_schema_extra=fields.details("A ref looks like SHOP-12, SHOP-N3 or SHOP-F4."),
    )
    revision: fields.RevisionNumber | None = Field(None, description="Shows it, and what it changed.")
    cursor: str | None = Field(
        None, json_schema_extra=fields.details("From the previous answer, to get the next page.")
    )
    wait: fields.WaitSeconds = 0

    aliases = {"ref": "refs"}


Readable = (
    RecordDetail
    | DiffOut
    | CommitOut
    | EntryOut
    | ProjectOut
    | Excerpt
    | WorkspaceOut
    | CommandOut
    | CredentialOut
    | RunnerOut
)


class Got(Out):
    items: list[Annotated[Readable, Field(discriminator="type")]]
    missing: list[Words] = Field(description="Why each of the other refs could not be read.")
    cursor: str | None = Field(description="As it was given. It pages the text form only: JSON is always whole.")
    unanswered: list[str] = Field([], description="After a `wait`: the questions that are still open.")


class ListTags(Args):
    project: fields.Key | None = Field(None, description="Default: all that the caller may read.")
    type: vocabulary.RecordType | None = Field(None, description="Only the tags of tasks, of notes or of files.")
    like: str | None = Field(None, max_length=500, description="A part of a tag, or a misspelled one.")


class TagsInUse(Out):
    names: list[str]
    total: int = Field(description="How many there are. If that is more than are named, narrow them with like.")


class ListItems(Args):
    type: Annotated[ItemType, fields.word(get_args(ItemType), {"issue": "task", "secret": "credential"})] = Field(
        "task", json_schema_extra=fields.details("What to list.")
    )
    project: fields.Key | None = Field(None, description=READ_PROJECT)
    kind: fields.NoteKind | None = Field(None, json_schema_extra=fields.details("Only notes of this kind."))
    tier: fields.Tier | None = Field(None, json_schema_extra=fields.details("Only records in this tier."))
    status: fields.StatusFilter = Field(
        ["open"], description="open (default), all, closed, unmerged, superseded, deleted, or task statuses."
    )
    ready: bool | None = Field(None, description="false: the rest, with why.")
    merged: bool | None = Field(None, description="Finished tasks that are, or are not, in the main branch.")
    parent: fields.Ref | None = Field(None, description="Its subtasks.")
    tags: fields.Tags = Field(
        [], description="Has all.", json_schema_extra=fields.details("A record must have every one of these tags.")
    )
    priority: fields.Priority | None = Field(None, json_schema_extra=fields.details("Only tasks with this priority."))
    assignee: fields.Assignee | None = Field(None, description="A name, me, or none.")
    order: Annotated[Literal["usual", "recent"], fields.word(("usual", "recent"))] = Field(
        "usual", description="recent: the last changed first."
    )
    limit: fields.PageSize = Field(50, json_schema_extra=fields.details("The most items to return."))
    cursor: str | None = Field(
        None, json_schema_extra=fields.details("From the previous answer, to get the next page.")
    )

    @classmethod
    def reread(cls, given: dict[str, Any]) -> dict[str, Any]:
        named = str(given.get("type", "")).strip().lower().removesuffix("s")
        if named != "note" and named in vocabulary.NOTE_KINDS:
            return {"kind": named, **given, "type": "note"}
        if (status := str(given.get("status")).lower().strip("[]'\" ")) in ("ready", "blocked"):
            given |= {"ready": status == "ready", "status": "todo"}
        if status in ("merged", "unmerged"):
            given |= {"merged": status == "merged", "status": "all"}
        if "merged" in given:
            given = {"status": "all", **given}
        if "tier" in given:
            # What has left the desk, or stays on it for its loose ends, is mostly closed.
            return {"type": "note", "status": "all", **given}
        return {"type": "note", **given} if "kind" in given else given


class ListedRecord(Item):
    blocks: list[str] = Field([], description="The open tasks that wait on it.")
    cursor: str = Field(description="Continues after this item.")


class ListedProject(ProjectOut):
    cursor: str


Listed = ListedRecord | ListedProject | WorkspaceOut | CredentialOut | RunnerOut


class Listing(Out):
    type: ItemType
    project: str | None
    filters: list[str]
    items: list[Annotated[Listed, Field(discriminator="type")]]
    total: int = Field(description="All that match, on every page.")
    remaining: int = Field(description="Those after this page.")
    next_cursor: str | None
    tidy: Untidy | None = Field(None, description="For the type tidy, in place of the items.")
    notices: list[Words] = []


class Briefing(Args):
    project: fields.Key | None = Field(None, description=READ_PROJECT)
    peek: bool = Field(False, description="Do not count it as a visit, so that the next one has the same news.")


class PreviewBriefing(Args):
    agent: fields.ActorName = Field(description="The agent's name.")
    project: fields.Key | None = Field(None, description="Default: the briefing of a chat that has no folder.")


class BriefedItem(Item):
    excerpt: str = Field(description="The start of a note's body, or of a started task's last entry.")
    handover: Mark | None = Field(None, description="Of a started task's last handover.")
    handed_over_by: str | None = None
    state: str = ""
    next_action: str = ""
    change: str | None = Field(None, description="Among the changes: what was last done to it, and by whom.")
    changed_at: datetime | None = None


class Section(Out):
    name: SectionName
    items: list[BriefedItem]
    total: int
    has_more: bool = Field(False, description="Whether the count stopped early.")


class BriefingOut(Out):
    actor: str
    writes: list[str] | None = Field(None, description="The projects that it may write to. None stands for all.")
    last_here: datetime | None = None
    archived: int = 0
    ready_for_others: int = Field(0, description="How many ready tasks are left out, as they are assigned to others.")
    needs_a_workspace: bool = Field(False, description="It has no checkout, and may use workspaces.")
    project: ProjectOut | None
    projects: list[ProjectOut] = Field(description="Without a project: all that the caller may read.")
    sections: list[Section]
    mentions: list[MentionOut] = Field([], description="Of the caller, since its last briefing. The newest first.")
    notices: list[Words] = []
