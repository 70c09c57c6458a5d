import re
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from afterchat.domain import events
from afterchat.domain.times import age
from afterchat.domain.vocabulary import synonyms
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out
from afterchat.schemas.dispatch import Account
from afterchat.schemas.reading import READ_PROJECT
from afterchat.schemas.records import Item
from afterchat.schemas.runs import RunOut
from afterchat.text.plurals import counted

MOST_COUNTED = 1000
DAMAGED = "The numbers of the damaged events that were met. What rests on them is left out."
_KIND_SYNONYMS = synonyms(
    task_updated="task_closed task_done status_changed",
    commented="comment",
    task_started="start started",
    task_finished="finish finished",
    finish_refused="refused refusal",
    question_opened="question",
    question_resolved="answer",
    task_merged="merged merge landed landing land",
    task_unmerged="unmerged reverted revert",
    land_refused="sent_back",
    linked="link",
    moved="move",
    deleted="delete",
    purged="purge",
)


class History(Args):
    project: fields.Key | None = Field(None, description=READ_PROJECT)
    ref: fields.Ref | None = Field(None, description="One record's story.")
    event: Annotated[list[Annotated[str, fields.word(tuple(events.KINDS), _KIND_SYNONYMS)]], fields.BY_SPACES] = Field(
        [], description="Kinds, such as handover."
    )
    actor: fields.ActorName | None = Field(
        None, json_schema_extra=fields.details("Only events by this person or agent.")
    )
    since: fields.Since | None = Field(None, description="12h or an ISO time.")
    until: fields.Since | None = Field(None, description="Only the events before this time.")
    summary: bool = Field(False, description="One story per task, with its commit.")
    after: fields.BigNumber = Field(0, description="Only the events after this number.")
    limit: fields.PageSize = Field(50, json_schema_extra=fields.details("The most items to return."))
    cursor: str | None = Field(
        None, json_schema_extra=fields.details("From the previous answer, to get the next page.")
    )

    aliases = {"task": "ref"}


class GitOut(Out):
    project: str | None = Field(description="The project that the checkout was bound to.")
    branch: str | None
    head: str | None
    dirty: bool
    changed: list[str]
    changed_count: int
    reported: bool = Field(False, description="Whether a client only said so. Otherwise Afterchat ran git itself.")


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
    next_action: str | None = None
    scope: list[str] = []
    worktree: str | None = None
    main: str | None = Field(None, description="Of a landing: the main branch's name.")
    question: str | None = Field(None, description="Of an answer: its question's title.")


class Story(Out):
    task: Item
    events: list[EventOut] = Field(description="The latest twelve that tell how the work went.")
    counts: dict[str, int]
    open_questions: list[str]


class Events(Out):
    project: str | None
    events: list[EventOut] = Field(description="The latest that match, oldest first.")
    earlier: int = Field(description=f"Counted up to {MOST_COUNTED:,}. With summary, the tasks that are left out.")
    next_cursor: str | None = Field(description="Pass it to get the earlier ones.")
    unfinished: list[RunOut] = Field([], description="The claims on these events' tasks that have not ended.")
    stories: list[Story] | None = Field(None, description="With summary, in place of the events.")
    accounts: list[Account] = Field([], description="With summary: what dispatchers have done, for each project.")
    since: datetime | None = None
    damaged: list[int] = Field([], description=DAMAGED)


def _kept_head(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,18}:[0-9a-f]{16,64}", head := text.strip().lower()):
        raise ValueError("give it as it was printed, NUMBER:HASH.")
    return head


class ValidateLedger(Args):
    head: Annotated[str, AfterValidator(_kept_head)] | None = Field(None, description="One that was kept: NUMBER:HASH.")
    after: fields.BigNumber = Field(0, description="Check only the events after this number.")
    through: fields.BigNumber | None = None
    routine: bool = Field(False, description="In a long ledger, continue from the head that was last found valid.")


class Validation(Out):
    valid: bool
    events: int
    head: str
    fault: str | None
    earlier_fault: str | None = Field(
        None, description="Of a check of some events: what an earlier check found, unless a whole one has passed since."
    )
    known_through: int = Field(0, description="Of a routine check: the events up to this one were found valid before.")
    rechecked: int = Field(0, description="How many of those it has read again.")
    all_read_at: datetime | None = Field(None, description="Each of those has been read at this time or later.")

    def extent(self) -> str:
        """Say what a routine check has read, if that was not everything."""
        if not self.all_read_at:
            return ""
        new = counted(self.events - self.known_through, "event")
        read = f"{new} after event {self.known_through} and {self.rechecked:,} older ones"
        return f"{read}; all {self.events:,} were last read {age(self.all_read_at)}"
