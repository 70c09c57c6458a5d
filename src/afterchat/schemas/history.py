from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from afterchat.schemas import events, fields, limits
from afterchat.schemas.base import Args, Out
from afterchat.schemas.reading import READ_PROJECT
from afterchat.schemas.vocabulary import synonyms

_KIND_SYNONYMS = synonyms(
    task_updated="task_closed task_done status_changed",
    commented="comment",
    linked="link",
    moved="move",
    deleted="delete",
    purged="purge",
)


class History(Args):
    project: fields.Key | None = Field(None, description=READ_PROJECT)
    ref: fields.Ref | None = Field(None, description="One record's story.")
    event: Annotated[list[Annotated[str, fields.word(tuple(events.KINDS), _KIND_SYNONYMS)]], fields.BY_SPACES] = Field(
        [], description="Kinds, such as task_created, task_updated, note_created, commented."
    )
    actor: fields.ActorName | None = Field(None, description="A person's or agent's name.")
    since: fields.Since | None = Field(None, description="12h, 7d, yesterday, or an ISO date or time.")
    limit: Annotated[int, Field(ge=1), fields.up_to(limits.PAGE_ITEMS)] = Field(50, description="Default 50.")
    cursor: str | None = None


class GitOut(Out):
    project: str | None = Field(description="The project that the checkout was bound to.")
    branch: str | None
    head: str | None
    dirty: bool
    changed: list[str]
    changed_count: int


class EventOut(Out):
    number: int
    time: datetime
    actor: str
    client: str
    as_owner: bool
    kind: str
    ref: str
    target: str | None = Field(description="The other end of a link, or a moved record's former ref.")
    facts: dict[str, Any]
    git: GitOut | None
    hash: str
    previous_hash: str
    words: str = Field(description="The record's title with any reason given, or the entry's first line.")


class Events(Out):
    project: str | None
    events: list[EventOut] = Field(description="The latest that match, oldest first.")
    earlier: int
    next_cursor: str | None = Field(description="Goes on with the earlier ones.")


class ValidateLedger(Args):
    pass


class Validation(Out):
    valid: bool
    events: int
    head: str
    fault: str | None
