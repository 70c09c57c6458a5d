"""What a person asks on coming back: what happened, what waits for them, and whether anything has changed since."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from afterchat.domain import limits
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out
from afterchat.schemas.dispatch import Account
from afterchat.schemas.history import DAMAGED, Story
from afterchat.schemas.records import Criterion, EntryOut, Item, MentionOut
from afterchat.schemas.workspaces import HeldCommand

_ALL = "Default: all that the caller may read."


class ListWaiting(Args):
    project: fields.Key | None = Field(None, description=_ALL)
    ref: fields.Ref | None = Field(None, description="Only this question or task, and the questions about it.")
    limit: Annotated[int, Field(ge=0), fields.up_to(limits.PAGE_ITEMS)] = Field(
        20, description="Of each kind. 0 only counts them."
    )


class OpenQuestion(Item):
    body: str
    task: str | None = Field(description="The task that it holds up, if there is one.")
    task_title: str


class AwaitedReview(Item):
    acceptance: list[Criterion]
    report: EntryOut | None = Field(description="The last finish's, or the last review's.")
    passed: list[int] = Field(description="The criteria that a review has passed already.")
    may_judge: bool = Field(description="False for one who worked on it.")


class StalledTask(Item):
    why: str = Field(description="Why no dispatcher takes it.")
    parked_run: int | None = Field(description="The run that has stopped. None for a task that was not begun.")


class Waiting(Out):
    questions: list[OpenQuestion]
    reviews: list[AwaitedReview]
    commands: list[HeldCommand]
    stalled: list[StalledTask] = Field([], description="Tasks that are parked, or that need a release.")
    damaged: list[int] = Field([], description=DAMAGED)
    total: int = Field(description="Of all four, with those that are left out.")


class CatchUp(Args):
    project: fields.Key | None = Field(None, description=_ALL)
    since: fields.Since | None = Field(None, description="In place of the last look.")
    peek: bool = Field(False, description="Do not count it as a look.")
    seen_through: fields.BigNumber | None = Field(
        None, description="From an earlier answer. What it told is then no longer news."
    )
    limit: fields.PageSize = Field(20, description="Default 20.")


class ChangedItem(Item):
    change: str = Field(description="What was last done to it, and by whom.")
    changed_at: datetime


class News(Out):
    since: datetime
    is_first_look: bool
    through: int = Field(description="The last event that was looked at.")
    accounts: list[Account] = Field([], description="What dispatchers have done, for each project.")
    stories: list[Story] = Field(description="Work that ended since, or that has not ended. The latest first.")
    more_stories: int
    changes: list[ChangedItem] = Field(description="The other records that somebody else has changed.")
    has_more_changes: bool
    damaged: list[int] = Field([], description=DAMAGED)
    mentions: list[MentionOut] = Field([], description="Of the caller. The newest first.")


class WaitForChange(Args):
    after: Annotated[str, Field(max_length=100)] = Field("", description="An earlier answer's mark.")
    activity: bool = Field(False, description="Also what is no event: commands, their output, runners and extraction.")
    wait_s: Annotated[float, Field(ge=0, allow_inf_nan=False), fields.up_to(limits.MOST_EXEC_WAIT_S)] = Field(
        15, description="Seconds to wait at most."
    )


class ChangeMark(Out):
    mark: str = Field(description="It differs once something that the caller may read has changed.")
