"""What needs tidying among the notes, and how it is settled."""

from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import Field

from afterchat.domain import limits
from afterchat.domain.vocabulary import synonyms
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words

How = Literal["replace", "merge", "keep", "reopen"]
_OTHER_HOWS = synonyms(replace="supersede", keep="keep_both keep_all both", reopen="undo")


class Tidy(Args):
    project: fields.Key | None = Field(None, description="A key, or all.")
    limit: fields.PageSize = Field(50, description="How many findings to list.")
    recent_only: bool = Field(False, description="Compare fewer notes, which is quicker in a large store.")


class Settle(Args):
    how: Annotated[How, fields.word(get_args(How), _OTHER_HOWS)] = Field(
        description="replace or merge: the first note stays. keep: all hold. reopen: undo any of those."
    )
    notes: fields.Refs = Field(
        min_length=1, max_length=limits.TIDY_GROUP, description="To keep a note whose files are gone, only that one."
    )
    if_revisions: Annotated[list[fields.RevisionNumber], fields.BY_SPACES] = Field(
        [], description="The revision that you read of each note."
    )

    aliases = {"refs": "notes", "ref": "notes", "action": "how"}


class Newer(Out):
    """A newer decision, rule or constraint that seems to be on a note's subject."""

    ref: str
    kind: str
    title: str


class TidyNote(Out):
    ref: str
    kind: str
    title: str
    excerpt: str = Field(description="The start of its body.")
    revision: int
    created_at: datetime
    created_by: str
    pinned: bool
    paths: list[str]


class GonePath(Out):
    path: str
    commit: str | None = Field(description="The one that removed it. None if that is not committed.")
    moved_to: str | None = Field(description="Where git says that it went.")


class TidyFinding(Out):
    kind: Literal["same_subject", "duplicate", "files_gone"]
    project: str
    writable: bool
    notes: list[TidyNote] = Field(description="The newest first.")
    gone: list[GonePath] = []
    paths_now: list[str] = Field([], description="The note's paths without those that are gone, and with the moved.")


class AboutCode(Out):
    """A project's notes that name paths."""

    project: str
    writable: bool
    main_branch: str | None
    is_this_repository: bool
    notes: list[TidyNote]


class Untidy(Out):
    project: str | None
    findings: list[TidyFinding]
    total: int = Field(description="With those that are not listed.")
    limit: int
    compared: int = Field(description="How many notes were compared.")
    not_compared: int = Field(description="How many older ones were not.")
    by_meaning: bool
    unchecked: list[AboutCode] = Field(description="Only a checkout of their project shows if their files are gone.")
    notices: list[Words]


class Settled(Out):
    how: How
    notes: list[str]
    changed: bool = Field(description="False if it was settled in this way already.")
    notices: list[Words]
