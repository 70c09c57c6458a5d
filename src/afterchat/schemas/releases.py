"""Assigning tasks, and releasing them to a dispatcher."""

from datetime import datetime

from pydantic import Field

from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out


class ListAssignees(Args):
    project: fields.Key | None = Field(None, description="Default: all that the caller may read.")


class Assignees(Out):
    names: list[str]


class ReleaseTask(Args):
    refs: fields.Refs = Field(min_length=1, description="Tasks. Their open subtasks are included.")
    through: fields.BigNumber | None = Field(
        None, description="From the preview that was read. If their orders have changed since, nothing is released."
    )

    aliases = {"ref": "refs", "task": "refs"}


class ReleasedTask(Out):
    ref: str
    title: str
    status: str
    unreleased: str | None = Field(description="Why it was not released before this call, if it was not.")
    is_retry: bool = Field(False, description="Whether its last run stopped unfinished, so that it is tried again.")


class ChangedOrders(Out):
    ref: str = Field(description="A task, an ancestor of one, or an entry.")
    change: str = Field(description="What was done, and by whom.")
    time: datetime
    diff: str = Field("", description="Of the task's fields, from before the first such edit until now.")
    is_new: bool = Field(False, description="Whether the diff adds the whole task.")
    text: str = Field("", description="Of a comment, instructions or an answer.")


class Release(Out):
    tasks: list[ReleasedTask]
    changes: list[ChangedOrders] = Field(description="In a preview: all that nobody has vouched for yet.")
    through: int = Field(description="The last event that was looked at.")
    changed_since: str | None = Field(None, description="In a preview with `through`: what was changed after that.")
    applied: bool

    @property
    def is_retry(self) -> bool:
        """Whether there is nothing new to vouch for, and the release only asks for another try."""
        return not self.changes and any(task.is_retry for task in self.tasks)
